"""PyramidNet, WideResNet and the Shake-Shake ResNet."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tcdetect_training.published.layers import STAGES, blocks, conv, doubling_widths, normalised, pooled_heads
from tcdetect_training.recipe import Recipe

_STEM = 16


def _shrink(stride: int) -> nn.Module:
    return nn.AvgPool2d(stride) if stride > 1 else nn.Identity()


def _projection(inputs: int, outputs: int, stride: int) -> nn.Module:
    """Pooled first, since torch on a CPU can crash on the gradient of a narrow, strided 1×1 convolution."""
    return nn.Sequential(_shrink(stride), normalised(inputs, outputs, 1))


class _RReLU(nn.RReLU):
    """Torch's own operator does not export to ONNX."""

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            slopes = torch.empty_like(features).uniform_(self.lower, self.upper)
            return torch.where(features < 0, features * slopes, features)
        return functional.leaky_relu(features, (self.lower + self.upper) / 2)


class _PyramidBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.BatchNorm2d(inputs),
            normalised(inputs, outputs, stride=stride),
            nn.ReLU(),
            normalised(outputs, outputs),
        )
        self.shrink = _shrink(stride)
        self.new_channels = outputs - inputs

    def forward(self, features: Tensor) -> Tensor:
        return self.branch(features) + functional.pad(
            self.shrink(features), (0, 0, 0, 0, 0, self.new_channels)
        )


class _WideBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU())
        self.branch = nn.Sequential(
            normalised(inputs, outputs, stride=stride), nn.ReLU(), conv(outputs, outputs)
        )
        self.project = _projection(inputs, outputs, stride) if inputs != outputs else None

    def forward(self, features: Tensor) -> Tensor:
        activated = self.activate(features)
        return self.branch(activated) + (features if self.project is None else self.project(activated))


def shake(first: Tensor, second: Tensor) -> Tensor:
    """Blend each image's two branches at random, and pass their gradients back in another random blend."""
    forward, backward = torch.rand(2, len(first), 1, 1, 1, device=first.device, dtype=first.dtype)
    difference = first - second
    return second + backward * difference + (forward - backward) * difference.detach()


class _ShakeBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(
                _RReLU(),
                normalised(inputs, outputs, stride=stride),
                _RReLU(),
                normalised(outputs, outputs),
            )
            for _ in range(2)
        )
        self.skip = _projection(inputs, outputs, stride) if inputs != outputs else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        first, second = (branch(features) for branch in self.branches)
        return self.skip(features) + (shake(first, second) if self.training else (first + second) / 2)


def _network(block: type[nn.Module], widths: list[int], activation: nn.Module) -> nn.Module:
    return nn.Sequential(
        normalised(1, _STEM),
        *(block(*shape) for shape in blocks(_STEM, widths)),
        nn.BatchNorm2d(widths[-1]),
        activation,
        pooled_heads(widths[-1]),
    )


def pyramid_net(recipe: Recipe) -> nn.Module:
    count = STAGES * recipe.blocks_per_stage
    widths = [_STEM + round((recipe.max_filters - _STEM) * (index + 1) / count) for index in range(count)]
    return _network(_PyramidBlock, widths, nn.ReLU())


def wide_resnet(recipe: Recipe) -> nn.Module:
    return _network(_WideBlock, doubling_widths(recipe.blocks_per_stage, recipe.max_filters), nn.ReLU())


def shake_shake(recipe: Recipe) -> nn.Module:
    return _network(_ShakeBlock, doubling_widths(recipe.blocks_per_stage, recipe.max_filters), _RReLU())
