"""Muon for the hidden convolutions and AdamW for the rest, on one schedule."""

from typing import Any

import torch
from torch import Tensor, nn

from tcdetect_training.recipes import Recipe

_WARM_UP_SHARE = 0.02


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view of a channels-last kernel: Muon takes only matrices."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


class Optimiser:
    """The rate rises over the first 2% of the recipe's steps, and then falls straight to zero."""

    def __init__(self, network: nn.Module, recipe: Recipe, member: int) -> None:
        self._peak_rate = recipe.learning_rate_of(member)
        self._recipe = recipe
        self._first, *self._kernels, _ = (weight for weight in network.parameters() if weight.ndim == 4)
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        hidden = set(self._kernels)
        rest = [weight for weight in network.parameters() if weight not in hidden]
        self._parts = (
            torch.optim.Muon(
                self._matrices, weight_decay=recipe.weight_decay, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(rest, weight_decay=0, fused=True),
        )

    def step(self, step: int) -> None:
        """Apply the gradients, at the rate of this step, counted from 0."""
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        self._blind(self._first.grad)
        done = (step + 0.5) / self._recipe.steps
        for part in self._parts:
            part.param_groups[0]["lr"] = self._peak_rate * min(done / _WARM_UP_SHARE, 1 - done)
            part.step()
        self._blind(self._first.detach())

    def _blind(self, kernels: Tensor | None) -> None:
        """No bias in OLR gets past first kernels that sum to zero."""
        if self._recipe.bias_blind and kernels is not None:
            kernels -= kernels.mean(dim=(2, 3), keepdim=True)

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
