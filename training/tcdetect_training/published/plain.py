"""The two small networks of 2018: Matsuoka et al.'s detector and Zheng et al.'s grader."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tcdetect.lattice import WINDOW
from tcdetect_training.published.layers import heads, normalised
from tcdetect_training.recipe import Recipe

_DENSE = 128
_GRADER_PIXELS = 24


def four_convolutions(recipe: Recipe) -> nn.Module:
    widths = [1, *(recipe.max_filters // part for part in (2, 2, 1, 1))]
    layers = [
        nn.Sequential(normalised(*widths[index : index + 2]), nn.ReLU(), nn.MaxPool2d(2))
        for index in range(4)
    ]
    return nn.Sequential(*layers, _dense(widths[-1], WINDOW // 2 ** len(layers)))


def zheng_grader(recipe: Recipe) -> nn.Module:
    width = recipe.max_filters
    return nn.Sequential(
        MedianFilter(),
        nn.Upsample(_GRADER_PIXELS, mode="bilinear"),
        nn.Sequential(normalised(1, width, 5), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Sequential(normalised(width, width, 5), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Sequential(normalised(width, width, 2), nn.ReLU()),
        _dense(width, _GRADER_PIXELS // 4 - 1),
    )


def _dense(channels: int, side: int) -> nn.Module:
    """Two dense layers, as convolutions that cover the whole map."""
    return nn.Sequential(nn.Conv2d(channels, _DENSE, side), nn.ReLU(), nn.Dropout(), heads(_DENSE))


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
