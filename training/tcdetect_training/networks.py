"""The window-exact member: one pass over a field equals a pass over each 64×64 window."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tcdetect.grades import GRADES
from tcdetect.lattice import STRIDE


class Heads(NamedTuple):
    """A member's outputs, each (batch, channels, rows, columns)."""

    system_logit: Tensor
    grade_logits: Tensor
    offset: Tensor  # pixels north and east from the window's centre to the storm's


HEAD_CHANNELS = (1, GRADES, 2)


def split_heads(output: Tensor) -> Heads:
    system, grades, offset = output.split(list(HEAD_CHANNELS), dim=1)
    return Heads(system, grades, offset * STRIDE)


def _normalised_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, bias=False), nn.BatchNorm2d(outputs))


def _layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return _normalised_conv(inputs, outputs, kernel, stride).append(nn.ReLU(inplace=True))


class CroppedResidual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(_layer(width, width, 3), _normalised_conv(width, width, 3))
        self.width = width
        # Unlike a slice, negative padding keeps the gradient channels-last, which halves the step time.
        self.crop: nn.Module = nn.ZeroPad2d(-2)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.branch(features) + self.crop(features))


class Member(nn.Sequential):
    """Unpadded convolutions with a stride of 8 and a receptive field of exactly 64."""

    def __init__(self, widths: tuple[int, int, int, int]) -> None:
        fine, middle, coarse, head = widths
        super().__init__(
            _layer(1, fine, 4, stride=2),
            CroppedResidual(fine),
            _layer(fine, middle, 3, stride=2),
            CroppedResidual(middle),
            _layer(middle, coarse, 3, stride=2),
            _layer(coarse, head, 2),
            _layer(head, head, 2),
            _layer(head, head, 2),
            nn.Conv2d(head, sum(HEAD_CHANNELS), 1),
        )
        self.widths = widths
