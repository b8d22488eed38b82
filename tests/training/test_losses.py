import pytest
import torch

from tcdetect_training.fit.losses import LOSSES, Truth, grade_shares, member_loss
from tcdetect_training.networks.member import split_heads
from tcdetect_training.recipes import Recipe

# For label 0 and the logits (1, 2, 0, -1): the softmax, and the gradients of CE and of the margin.
P = torch.tensor([0.236883, 0.643914, 0.087144, 0.032059])
TRUE, RIVAL = torch.eye(4)[:2]
CE, D = P - TRUE, P[1] - P[0]
MARGIN = P[1] * (RIVAL - P) - P[0] * (TRUE - P)
GRADIENTS = {
    "ce": CE,
    "weighted_ce": 3 * CE,
    "focal": ((1 - P[0]) ** 2 - 2 * P[0] * (1 - P[0]) * P[0].log()) * CE,
    "mse": P * (CE - P @ CE) / 2,
    "mce": D.sigmoid() * (1 - D.sigmoid()) * MARGIN,
    "m3ce": CE + 0.1 * 3 * (1 + D) ** 2 * MARGIN,
    "ce_fmce": CE + torch.tensor([-0.0964, 1.0257, 0.0517, 0.0190]) / 2,
}


@pytest.mark.parametrize("name", LOSSES)
def test_each_loss_has_its_worked_gradient(name):
    logits = torch.tensor([[1.0, 2, 0, -1]] * 2, requires_grad=True)
    LOSSES[name](logits, Truth(torch.tensor([0, 0]), TRUE.expand(2, 4), (3, 1, 1, 1)), Recipe()).backward()
    torch.testing.assert_close(logits.grad.sum(dim=0), GRADIENTS[name], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", LOSSES)
def test_each_loss_pulls_both_heads_towards_the_truth(name):
    output = torch.zeros(2, 7, 1, 1, requires_grad=True)
    label, wind = torch.tensor([1.0, 0]), torch.tensor([70, torch.nan])
    recipe = Recipe(system_loss=name, grade_loss=name)
    member_loss(split_heads(output), label, wind, torch.full((2, 2), torch.nan), recipe).backward()
    assert output.grad[0, 0] < 0 < output.grad[1, 0]
    assert output.grad[0, 1:5].argmin() == 2


def test_certain_winds_give_one_hot_grades():
    assert torch.equal(grade_shares(torch.tensor([33.0, 34, 64, 85]), 0), torch.eye(4))
