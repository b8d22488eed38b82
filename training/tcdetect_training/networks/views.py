"""Test-time views: other looks at a window, over which a member's opinions are averaged."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tcdetect.lattice import STRIDE, WINDOW

# The papers give none of these sizes.
_SHIFT_PIXELS = STRIDE / 2
_CUTOUT = slice(8, 20)
_CROP_PIXELS = 56


class Mirror(NamedTuple):
    """A mirror image, which is its own inverse. It keeps a window's footprint, so it suits whole fields."""

    flips: tuple[int, ...] = ()
    transposed: bool = False

    def apply(self, images: Tensor) -> Tensor:
        if self.transposed:
            return images.transpose(2, 3)
        return images.flip(self.flips) if self.flips else images

    def restore(self, opinion: Tensor) -> Tensor:
        """Undo the view, for the cells and for the offsets in the last two channels."""
        opinion = self.apply(opinion)
        rest, north, east = opinion[:, :-2], opinion[:, -2:-1], opinion[:, -1:]
        if self.transposed:
            north, east = east, north
        return torch.cat([rest, -north if 2 in self.flips else north, -east if 3 in self.flips else east], 1)


class Warp(NamedTuple):
    """A view of one window. Its place p, in pixels north and east of centre, shows `p @ axes + centre`."""

    axes: Tensor
    centre: tuple[float, float] = (0, 0)
    cutout: slice = slice(0)

    @classmethod
    def of(cls, mirror: Mirror) -> "Warp":
        return cls(mirror.restore(torch.eye(2)[..., None, None])[..., 0, 0])


MIRRORS = {
    "identity": Mirror(),
    "vertical_flip": Mirror(flips=(2,)),
    "horizontal_flip": Mirror(flips=(3,)),
    "half_turn": Mirror(flips=(2, 3)),
    "transpose": Mirror(transposed=True),
}
_CROP_PLACES = {"centre": (0, 0), "sw": (-1, -1), "se": (-1, 1), "nw": (1, -1), "ne": (1, 1)}
_CROP_MARGIN = (WINDOW - _CROP_PIXELS) / 2
_QUARTER_TURN = torch.tensor([[0.0, 1], [-1, 0]])
_CROPS = {
    f"crop_{place}_{90 * turns}": Warp(
        _QUARTER_TURN.matrix_power(turns) * _CROP_PIXELS / WINDOW, (north * _CROP_MARGIN, east * _CROP_MARGIN)
    )
    for place, (north, east) in _CROP_PLACES.items()
    for turns in range(4)
}
WARPS = {
    **{name: Warp.of(mirror) for name, mirror in MIRRORS.items()},
    "shift": Warp(torch.eye(2), centre=(_SHIFT_PIXELS, _SHIFT_PIXELS)),
    "cutout": Warp(torch.eye(2), cutout=_CUTOUT),
    **_CROPS,
}
VIEW_SETS = {
    "single": ["identity"],
    "mirrors": list(MIRRORS),
    "winner": ["identity", "vertical_flip", "horizontal_flip", "shift", "cutout"],
    "crops": list(_CROPS),
}


class WindowViews(nn.Module):
    """Every view of some windows as one batch, so that the graph holds each network only once."""

    grid: Tensor
    kept: Tensor
    axes: Tensor
    centres: Tensor

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        warps = [WARPS[name] for name in names]
        axes = torch.stack([warp.axes for warp in warps])
        centres = torch.tensor([[warp.centre] for warp in warps], dtype=torch.float32)
        pixels = torch.arange(WINDOW) - (WINDOW - 1) / 2
        shown = torch.cartesian_prod(pixels, pixels) @ axes + centres
        kept = torch.ones(len(warps), WINDOW, WINDOW)
        for mask, warp in zip(kept, warps, strict=True):
            mask[warp.cutout, warp.cutout] = 0
        # grid_sample takes (x, y), from -1 to 1.
        self.register_buffer("grid", shown.flip(2).reshape(1, -1, WINDOW, 2) / (WINDOW / 2))
        self.register_buffer("kept", kept.reshape(-1, WINDOW))
        self.register_buffer("axes", axes)
        self.register_buffer("centres", centres)

    def forward(self, windows: Tensor) -> Tensor:
        grid = self.grid.expand(windows.shape[0], -1, -1, -1)
        views = functional.grid_sample(windows, grid, padding_mode="reflection", align_corners=False)
        return (views * self.kept).reshape(-1, 1, WINDOW, WINDOW)

    def mean(self, opinions: Tensor) -> Tensor:
        """One opinion for each window, with the offsets in the last two channels turned back."""
        opinions = opinions.reshape(-1, len(self.axes), 1, opinions.shape[1])
        offsets = opinions[..., -2:] @ self.axes + self.centres
        return torch.cat([opinions[..., :-2], offsets], dim=3).mean(dim=1).transpose(1, 2)[..., None]
