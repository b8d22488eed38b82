"""Members, test-time views and weights as one network."""

import copy
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from tcdetect.grades import GRADES
from tcdetect.inference.backends.devices import CPU_TILE, DeviceInUse
from tcdetect.outputs import CORE_OUTPUTS, Channels
from tcdetect_training.networks.member import Member, split_heads
from tcdetect_training.networks.views import MIRRORS, WindowViews

MAJORITY = 0.5
WIND_OUTPUTS = ("wind", "wind_low", "wind_high")
# A graph without wind has the first of these.
CHANNELS = Channels(CORE_OUTPUTS + WIND_OUTPUTS)


def opinion_of(member: nn.Module, images: Tensor) -> Tensor:
    """Channels that can be averaged: the probability, each grade's probability, any winds, and the offset."""
    heads = split_heads(member(images).float())
    parts = heads.system_logit.sigmoid(), heads.grade_logits.softmax(dim=1), heads.winds, heads.offset
    return torch.cat([part for part in parts if part.shape[1]], dim=1)


def scores_of(opinion: Tensor) -> Tensor:
    """The graph's output channels, as `Ensemble.outputs` lists them."""
    # Rounding can carry a weighted mean of ones past 1.
    probability, grades = opinion[:, :1].clamp(max=1), opinion[:, 1 : 1 + GRADES].clamp(max=1)
    # Simulated patches have no winds, so a head of its own would learn that their texture means "no".
    cyclone = probability * (1 - grades[:, :1])
    parts = probability, cyclone, grades, opinion[:, -2:], opinion[:, 1 + GRADES : -2].clamp(min=0)
    return torch.cat([part for part in parts if part.shape[1]], dim=1)


class Ensemble(nn.Module):
    """Takes images of any size if it is `window_exact`, and otherwise only single windows."""

    def __init__(
        self,
        members: Sequence[nn.Module],
        weights: Sequence[float],
        views: Sequence[str],
        voting: str = "soft",
    ) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.weights = [weight / sum(weights) for weight in weights]
        self.views, self.voting = list(views), voting
        self.window_exact = set(views) <= set(MIRRORS) and all(isinstance(m, Member) for m in members)
        self.window_views = None if self.window_exact else WindowViews(views)
        self.wind = all(isinstance(member, Member) and member.wind for member in members)
        self.outputs = CORE_OUTPUTS + WIND_OUTPUTS * self.wind

    def forward(self, images: Tensor) -> Tensor:
        voters = list(zip(self.members, self.weights, strict=True))
        if self.voting == "soft":
            return scores_of(self._mean_opinion(voters, images))
        return scores_of(
            _total([_vote(self._mean_opinion([(m, 1)], images)) * weight for m, weight in voters])
        )

    def adjust_wind(self, knots: float, down: float, up: float) -> None:
        """As `Member.adjust_wind`, for every member."""
        for member in self.members:
            assert isinstance(member, Member)
            member.adjust_wind(knots, down, up)

    def folded(self) -> "Ensemble":
        """A copy for inference, with batch norm folded in. The exporter would do that once for every view."""
        ensemble = copy.deepcopy(self).eval()
        for block in [block for block in ensemble.modules() if isinstance(block, nn.Sequential)]:
            for index, (conv, norm) in enumerate(pairwise(list(block))):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    block[index], block[index + 1] = nn.utils.fuse_conv_bn_eval(conv, norm), nn.Identity()
        return ensemble

    def _mean_opinion(self, voters: list[tuple[nn.Module, float]], images: Tensor) -> Tensor:
        def weighted(viewed: Tensor, parts: int) -> Tensor:
            return _total([opinion_of(member, viewed) * (weight / parts) for member, weight in voters])

        if self.window_views is not None:
            return self.window_views.mean(weighted(self.window_views(images), 1))
        mirrors = [MIRRORS[name] for name in self.views]
        return _total([mirror.restore(weighted(mirror.apply(images), len(mirrors))) for mirror in mirrors])


class TorchBackend:
    """A back end that runs an ensemble in torch. `device` is torch's name, such as "cuda:1"."""

    tile = CPU_TILE

    def __init__(self, ensemble: Ensemble, device: str = "cpu", bfloat16: bool = False) -> None:
        self._ensemble = channels_last(ensemble.folded(), device)
        self.device, self._bfloat16 = DeviceInUse(device, "torch"), bfloat16

    @torch.inference_mode()
    def run(self, images: np.ndarray) -> np.ndarray:
        """Scaled (batch, height, width) images to (batch, channel, row, column) scores."""
        return run_on(self._ensemble, images, self._bfloat16).cpu().numpy()


def channels_last(network: nn.Module, device: torch.device | str) -> nn.Module:
    """The network, moved to the device in the layout that convolves fastest."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def run_on(network: nn.Module, images: np.ndarray, bfloat16: bool) -> Tensor:
    """The network's output for (batch, height, width) images, in single precision and on its own device."""
    device = next(network.parameters()).device
    with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
        return network(
            torch.tensor(np.ascontiguousarray(images), device=device)[..., None].permute(0, 3, 1, 2)
        ).float()


def _vote(opinion: Tensor) -> Tensor:
    """Yes or no in place of the probability."""
    return torch.cat([(opinion[:, :1] >= MAJORITY).float(), opinion[:, 1:]], dim=1)


def _total(parts: list[Tensor]) -> Tensor:
    return sum(parts[1:], parts[0])
