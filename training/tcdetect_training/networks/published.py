"""The papers' networks. Each takes single windows, and gives a window-exact member's heads but the wind."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from tcdetect.errors import InputError
from tcdetect.lattice import WINDOW
from tcdetect_training.networks.member import HEAD_CHANNELS, Member
from tcdetect_training.recipes import NetworkName, Recipe

_STAGES = 3


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False)


def _normalised(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(_conv(inputs, outputs, kernel, stride), nn.BatchNorm2d(outputs))


def _heads(inputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, sum(HEAD_CHANNELS), 1)


def _pooled_heads(inputs: int) -> nn.Sequential:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), _heads(inputs))


def _blocks(first: int, widths: list[int]) -> Iterator[tuple[int, int, int]]:
    """The inputs, outputs and stride of each block. The second and third stages start by halving."""
    for index, (inputs, outputs) in enumerate(zip([first, *widths], widths, strict=False)):
        yield inputs, outputs, 2 if index and index % (len(widths) // _STAGES) == 0 else 1


def _doubling_widths(blocks_per_stage: int, max_filters: int) -> list[int]:
    return [max_filters // part for part in (4, 2, 1) for _ in range(blocks_per_stage)]


_STEM = 16


def _shrink(stride: int) -> nn.Module:
    return nn.AvgPool2d(stride) if stride > 1 else nn.Identity()


def _projection(inputs: int, outputs: int, stride: int) -> nn.Module:
    """Pooled first, since torch on a CPU can crash on the gradient of a narrow, strided 1×1 convolution."""
    return nn.Sequential(_shrink(stride), _normalised(inputs, outputs, 1))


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
            _normalised(inputs, outputs, stride=stride),
            nn.ReLU(),
            _normalised(outputs, outputs),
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
            _normalised(inputs, outputs, stride=stride), nn.ReLU(), _conv(outputs, outputs)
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
                _normalised(inputs, outputs, stride=stride),
                _RReLU(),
                _normalised(outputs, outputs),
            )
            for _ in range(2)
        )
        self.skip = _projection(inputs, outputs, stride) if inputs != outputs else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        first, second = (branch(features) for branch in self.branches)
        return self.skip(features) + (shake(first, second) if self.training else (first + second) / 2)


def _network(block: type[nn.Module], widths: list[int], activation: nn.Module) -> nn.Module:
    return nn.Sequential(
        _normalised(1, _STEM),
        *(block(*shape) for shape in _blocks(_STEM, widths)),
        nn.BatchNorm2d(widths[-1]),
        activation,
        _pooled_heads(widths[-1]),
    )


def pyramid_net(recipe: Recipe) -> nn.Module:
    """The winner's network, whose width grows with every block."""
    count = _STAGES * recipe.blocks_per_stage
    widths = [_STEM + round((recipe.max_filters - _STEM) * (index + 1) / count) for index in range(count)]
    return _network(_PyramidBlock, widths, nn.ReLU())


def wide_resnet(recipe: Recipe) -> nn.Module:
    """The runner-up's network."""
    return _network(_WideBlock, _doubling_widths(recipe.blocks_per_stage, recipe.max_filters), nn.ReLU())


def shake_shake(recipe: Recipe) -> nn.Module:
    """The third entrant's network."""
    return _network(_ShakeBlock, _doubling_widths(recipe.blocks_per_stage, recipe.max_filters), _RReLU())


_DENSE = 128
_GRADER_PIXELS = 24


def four_convolutions(recipe: Recipe) -> nn.Module:
    """The detector of Matsuoka et al. (2018)."""
    widths = [1, *(recipe.max_filters // part for part in (2, 2, 1, 1))]
    layers = [
        nn.Sequential(_normalised(*widths[index : index + 2]), nn.ReLU(), nn.MaxPool2d(2))
        for index in range(4)
    ]
    return nn.Sequential(*layers, _dense(widths[-1], WINDOW // 2 ** len(layers)))


def zheng_grader(recipe: Recipe) -> nn.Module:
    """The grader of Zheng et al. (2018)."""
    width = recipe.max_filters
    return nn.Sequential(
        MedianFilter(),
        nn.Upsample(_GRADER_PIXELS, mode="bilinear"),
        nn.Sequential(_normalised(1, width, 5), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Sequential(_normalised(width, width, 5), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Sequential(_normalised(width, width, 2), nn.ReLU()),
        _dense(width, _GRADER_PIXELS // 4 - 1),
    )


def _dense(channels: int, side: int) -> nn.Module:
    """Two dense layers, as convolutions that cover the whole map."""
    return nn.Sequential(nn.Conv2d(channels, _DENSE, side), nn.ReLU(), nn.Dropout(), _heads(_DENSE))


class MedianFilter(nn.Module):
    """3×3, from minima and maxima, since ONNX has no median."""

    def forward(self, images: Tensor) -> Tensor:
        padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
        low, middle, high = _sorted(*_neighbours(padded, 2))
        # With each column sorted, the median of nine is the median of these three.
        candidates = (
            _sorted(*_neighbours(part, 3))[rank] for part, rank in ((low, 2), (middle, 1), (high, 0))
        )
        return _sorted(*candidates)[1]


def _neighbours(images: Tensor, dim: int) -> list[Tensor]:
    return [images.narrow(dim, start, images.shape[dim] - 2) for start in range(3)]


def _sorted(first: Tensor, second: Tensor, third: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    return (
        torch.minimum(low, third),
        torch.maximum(low, torch.minimum(high, third)),
        torch.maximum(high, third),
    )


class MobileNet(nn.Module):
    """The fourth entrant's network, from the transformers library."""

    def __init__(self, recipe: Recipe) -> None:
        # Slow to import, and no other network needs it.
        from transformers import MobileNetV2Config, MobileNetV2Model

        super().__init__()
        self.backbone = MobileNetV2Model(MobileNetV2Config(), add_pooling_layer=False)
        norms = [layer for layer in self.backbone.modules() if isinstance(layer, nn.BatchNorm2d)]
        for norm in norms:
            # The library keeps TensorFlow's 0.997, with which torch would remember only the last batch.
            norm.momentum = 0.1
        self.heads = _pooled_heads(norms[-1].num_features)

    def load_pretrained(self, model: str) -> None:
        """`model` is a name on Hugging Face, or a folder."""
        try:
            self.backbone.load_state_dict(self.backbone.from_pretrained(model).state_dict())
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(
                f"Cannot load the weights '{model}'; expected a MobileNetV2 of width 1.0, as a Hugging Face "
                f'name or folder. Give another, or set pretrained = "" to go without. ({str(error)[:200]})'
            ) from error

    def forward(self, windows: Tensor) -> Tensor:
        # The pretrained weights expect three colours from -1 to 1.
        return self.heads(self.backbone((2 * windows - 1).expand(-1, 3, -1, -1)).last_hidden_state)


_PUBLISHED: dict[NetworkName, Callable[[Recipe], nn.Module]] = {
    "pyramid_net": pyramid_net,
    "wide_resnet": wide_resnet,
    "shake_shake": shake_shake,
    "mobilenet_v2": MobileNet,
    "four_convolutions": four_convolutions,
    "zheng_grader": zheng_grader,
}


def build_network(recipe: Recipe, wind: bool = False) -> nn.Module:
    """Only a window-exact member can have a head for the `wind`."""
    return _PUBLISHED[recipe.network](recipe) if recipe.network in _PUBLISHED else Member(recipe.widths, wind)
