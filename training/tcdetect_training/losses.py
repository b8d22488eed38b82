"""What a member is trained to minimise."""

import torch
from torch import Tensor
from torch.nn import functional

from tcdetect.grades import GRADE_FLOORS_KNOTS
from tcdetect.lattice import STRIDE
from tcdetect_training.networks import Heads
from tcdetect_training.recipe import Recipe


def fmce(logits: Tensor, labels: Tensor) -> Tensor:
    """Zheng et al.'s flexible minimum classification error, for each sample."""
    probabilities = logits.softmax(dim=1)
    true = probabilities.gather(1, labels[:, None])[:, 0]
    strongest_wrong = probabilities.scatter(1, labels[:, None], -1.0).amax(dim=1)
    margin = strongest_wrong - true
    return margin + torch.where(margin > 0, logits.logsumexp(dim=1), 0.0)


def ce_fmce(logits: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy against `targets` (labels or shares), plus FMCE weighted by 1 / batch size."""
    return functional.cross_entropy(logits, targets) + fmce(logits, labels).mean() / len(labels)


def grade_shares(wind: Tensor, uncertainty_knots: float) -> Tensor:
    """The chance of each grade, given that a best-track wind is itself an estimate."""
    floors = torch.tensor(GRADE_FLOORS_KNOTS, device=wind.device)
    # Winds come in steps of 5 kt, so the boundary between 80 and 85 kt lies at 82.5.
    boundaries = torch.ceil(floors / 5) * 5 - 2.5
    above = torch.special.ndtr((wind[:, None] - boundaries) / uncertainty_knots)
    return functional.pad(above, (1, 0), value=1.0) - functional.pad(above, (0, 1))


def member_loss(heads: Heads, label: Tensor, wind: Tensor, offset: Tensor, recipe: Recipe) -> Tensor:
    """`wind` and `offset` are NaN where they are not known."""
    loss = functional.binary_cross_entropy_with_logits(heads.system_logit.flatten(), label)
    graded = wind.isfinite()
    if graded.any():
        grades = torch.bucketize(wind[graded], wind.new_tensor(GRADE_FLOORS_KNOTS), right=True)
        shares = grade_shares(wind[graded], recipe.wind_uncertainty_knots)
        logits = heads.grade_logits.flatten(1)[graded]
        # FMCE lowers all logits together without bound, until bfloat16 cannot tell them apart.
        logits = logits - logits.mean(dim=1, keepdim=True)
        loss = loss + recipe.grade_weight * ce_fmce(logits, grades, shares)
    placed = offset.isfinite().all(dim=1)
    if placed.any():
        error = functional.smooth_l1_loss(heads.offset.flatten(1)[placed], offset[placed], beta=2.0)
        loss = loss + recipe.offset_weight * error / STRIDE
    return loss
