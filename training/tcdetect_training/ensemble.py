"""Members, test-time views and weights as one network."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tcdetect_training.networks import split_heads


class View(NamedTuple):
    """A mirror image of a window. Each is its own inverse."""

    flips: tuple[int, ...] = ()
    transposed: bool = False

    def apply(self, images: Tensor) -> Tensor:
        if self.transposed:
            return images.transpose(2, 3)
        return images.flip(self.flips) if self.flips else images

    def restore(self, opinion: Tensor) -> Tensor:
        """Undo the view, for the cells and for the offsets in the last two channels."""
        opinion = self.apply(opinion)
        rest, north, east = opinion[:, :-2], opinion[:, -2:-1], opinion[:, -1:]
        if self.transposed:
            north, east = east, north
        return torch.cat([rest, -north if 2 in self.flips else north, -east if 3 in self.flips else east], 1)


VIEWS = {
    "identity": View(),
    "vertical_flip": View(flips=(2,)),
    "horizontal_flip": View(flips=(3,)),
    "half_turn": View(flips=(2, 3)),
    "transpose": View(transposed=True),
}


def opinion_of(member: nn.Module, images: Tensor) -> Tensor:
    """Channels that can be averaged: the probability, each grade's probability, and the offset."""
    heads = split_heads(member(images))
    return torch.cat([heads.system_logit.sigmoid(), heads.grade_logits.softmax(dim=1), heads.offset], dim=1)


def scores_of(opinion: Tensor) -> Tensor:
    """The graph's output channels, as `tcdetect.inference.session` lists them."""
    # Rounding can carry a weighted mean of ones past 1.
    probability, grades = opinion[:, :1].clamp(max=1), opinion[:, 1:-2].clamp(max=1)
    # Simulated patches have no winds, so a head of its own would learn that their texture means "no".
    cyclone = probability * (1 - grades[:, :1])
    return torch.cat([probability, cyclone, grades, opinion[:, -2:]], dim=1)


class Ensemble(nn.Module):
    def __init__(self, members: Sequence[nn.Module], weights: Sequence[float], views: Sequence[str]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.weights = [weight / sum(weights) for weight in weights]
        self.views = list(views)

    def forward(self, images: Tensor) -> Tensor:
        opinions = []
        for view in (VIEWS[name] for name in self.views):
            viewed = view.apply(images)
            votes = [
                opinion_of(member, viewed) * (weight / len(self.views))
                for member, weight in zip(self.members, self.weights, strict=True)
            ]
            opinions.append(view.restore(sum(votes[1:], votes[0])))
        return scores_of(sum(opinions[1:], opinions[0]))
