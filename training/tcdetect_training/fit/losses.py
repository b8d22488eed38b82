"""What a member is trained to minimise. Each of `LOSSES` takes (sample, class) logits and gives a mean."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tcdetect.grades import GRADE_FLOORS_KNOTS
from tcdetect.lattice import STRIDE
from tcdetect_training.networks.ensemble import CHANNELS, WIND_OUTPUTS
from tcdetect_training.networks.member import Heads
from tcdetect_training.recipes import LossName, Recipe


class Truth(NamedTuple):
    """The classes of a batch, and the weight of each class."""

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


# The shares of true winds that lie below `wind_low` and below `wind_high`.
WIND_QUANTILES = (0.1, 0.9)
_USUAL_ERROR_KNOTS = 15


def grade_shares(wind: Tensor, uncertainty_knots: float) -> Tensor:
    """The chance of each grade, given that a best-track wind is itself an estimate."""
    floors = torch.tensor(GRADE_FLOORS_KNOTS, device=wind.device)
    # Winds come in steps of 5 kt, so the boundary between 80 and 85 kt lies at 82.5.
    boundaries = torch.ceil(floors / 5) * 5 - 2.5
    if uncertainty_knots:
        above = torch.special.ndtr((wind[:, None] - boundaries) / uncertainty_knots)
    else:
        above = (wind[:, None] >= floors).float()
    return functional.pad(above, (1, 0), value=1.0) - functional.pad(above, (0, 1))


def _system_loss(logit: Tensor, label: Tensor, recipe: Recipe) -> Tensor:
    if recipe.system_loss == "ce":
        # Equal to the two-class form but for rounding, on which a run's exact weights depend.
        return functional.binary_cross_entropy_with_logits(logit, label)
    truth = Truth(label.round().long(), torch.stack([1 - label, label], dim=1), recipe.system_class_weights)
    return LOSSES[recipe.system_loss](torch.stack([-logit, logit], dim=1) / 2, truth, recipe)


def member_loss(heads: Heads, label: Tensor, wind: Tensor, offset: Tensor, recipe: Recipe) -> Tensor:
    """`label`, the 10-minute `wind` and `offset` are NaN where they are not known."""
    known = label.isfinite()
    loss = heads.system_logit.sum() * 0
    if known.any() and not recipe.grades_only:
        loss = _system_loss(heads.system_logit.flatten()[known], label[known], recipe)
    graded = wind.isfinite()
    if graded.any():
        grades = torch.bucketize(wind[graded], wind.new_tensor(GRADE_FLOORS_KNOTS), right=True)
        shares = grade_shares(wind[graded], recipe.wind_uncertainty_knots)
        logits = heads.grade_logits.flatten(1)[graded]
        # FMCE lowers all logits together without bound, until bfloat16 cannot tell them apart.
        logits = logits - logits.mean(dim=1, keepdim=True)
        truth = Truth(grades, shares, recipe.grade_class_weights)
        loss = loss + recipe.grade_weight * LOSSES[recipe.grade_loss](logits, truth, recipe)
    placed = offset.isfinite().all(dim=1)
    if placed.any():
        error = functional.smooth_l1_loss(heads.offset.flatten(1)[placed], offset[placed], beta=2.0)
        loss = loss + recipe.offset_weight * error / STRIDE
    return loss


def wind_loss(heads: Heads, knots: Tensor) -> Tensor:
    """Squared error for the wind, and the pinball loss for its interval. `knots` is NaN where not known."""
    known = knots.isfinite()
    errors = (knots[known, None] - heads.winds.flatten(1)[known]) / _USUAL_ERROR_KNOTS
    quantiles = errors.new_tensor(WIND_QUANTILES)
    pinball = errors[:, 1:] * (quantiles - (errors[:, 1:] < 0).float())
    return (_robust_square(errors[:, 0]).sum() + pinball.sum()) / max(len(errors), 1)


def _robust_square(errors: Tensor) -> Tensor:
    return functional.huber_loss(errors, torch.zeros_like(errors), reduction="none", delta=2)


def worst_window_loss(heads: Heads, safe: Tensor, recipe: Recipe) -> Tensor:
    """Each wide crop counts as one negative: its most alarming safe window."""
    logits = heads.system_logit.flatten(1).masked_fill(~safe.flatten(1), -torch.inf).amax(dim=1)
    worst = logits[safe.any(dim=(1, 2))]
    if not len(worst):
        return worst.sum()
    return _system_loss(worst, torch.zeros_like(worst), recipe) * len(worst) / len(safe)


def distillation_loss(heads: Heads, taught: Tensor, recipe: Recipe) -> Tensor:
    """`taught` has the graph's channels. All but the probability matter as far as there is a system."""
    probability = taught[:, CHANNELS["probability"]].clamp(0, 1)
    system = functional.binary_cross_entropy_with_logits(heads.system_logit[:, 0], probability)
    shares = taught[:, CHANNELS["grade_probability"]]
    grades = functional.cross_entropy(heads.grade_logits, shares, reduction="none")
    offset = taught[:, [CHANNELS["center_lat_offset"], CHANNELS["center_lon_offset"]]]
    error = functional.smooth_l1_loss(heads.offset, offset, reduction="none", beta=2.0).mean(dim=1)
    details = recipe.grade_weight * grades + recipe.offset_weight * error / STRIDE
    if heads.winds.shape[1]:
        errors = (heads.winds - taught[:, [CHANNELS[name] for name in WIND_OUTPUTS]]) / _USUAL_ERROR_KNOTS
        details = details + recipe.wind_weight * _robust_square(errors).sum(dim=1)
    # Half of a batch is positive.
    return system + 2 * (probability * details).mean()
