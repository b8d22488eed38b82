"""Classification losses by name. Each takes (sample, class) logits and gives the batch's mean."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tcdetect_training.recipe import LossName, Recipe


class Truth(NamedTuple):
    labels: Tensor
    shares: Tensor  # (sample, class): one-hot, unless the label is uncertain or mixed
    class_weights: tuple[float, ...]


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    """The strongest wrong class's probability minus the true one's."""
    probabilities = logits.softmax(dim=1)
    true = probabilities.gather(1, labels[:, None])[:, 0]
    return probabilities.scatter(1, labels[:, None], -1.0).amax(dim=1) - true


def fmce(logits: Tensor, labels: Tensor) -> Tensor:
    """Zheng et al.'s flexible minimum classification error, for each sample."""
    lead = margin(logits, labels)
    return lead + torch.where(lead > 0, logits.logsumexp(dim=1), 0.0)


def _ce(logits: Tensor, truth: Truth, recipe: Recipe) -> Tensor:
    return functional.cross_entropy(logits, truth.shares)


def _weighted_ce(logits: Tensor, truth: Truth, recipe: Recipe) -> Tensor:
    return functional.cross_entropy(logits, truth.shares, logits.new_tensor(truth.class_weights))


def _focal(logits: Tensor, truth: Truth, recipe: Recipe) -> Tensor:
    # At 0, a power below 1 has no finite gradient.
    doubt = (1 - logits.softmax(dim=1)).clamp(min=1e-7)
    return functional.cross_entropy(logits, truth.shares * doubt**recipe.focal_exponent)


def _mse(logits: Tensor, truth: Truth, recipe: Recipe) -> Tensor:
    return functional.mse_loss(logits.softmax(dim=1), truth.shares)


def _mce(logits: Tensor, truth: Truth, recipe: Recipe) -> Tensor:
    return (recipe.mce_slope * margin(logits, truth.labels)).sigmoid().mean()


def _m3ce(logits: Tensor, truth: Truth, recipe: Recipe) -> Tensor:
    penalty = (1 + margin(logits, truth.labels)) ** recipe.m3ce_exponent
    return _ce(logits, truth, recipe) + recipe.m3ce_weight * penalty.mean()


def _ce_fmce(logits: Tensor, truth: Truth, recipe: Recipe) -> Tensor:
    return _ce(logits, truth, recipe) + fmce(logits, truth.labels).mean() / len(logits)


LOSSES: dict[LossName, Callable[[Tensor, Truth, Recipe], Tensor]] = {
    "ce": _ce,
    "weighted_ce": _weighted_ce,
    "focal": _focal,
    "mse": _mse,
    "mce": _mce,
    "m3ce": _m3ce,
    "ce_fmce": _ce_fmce,
}
