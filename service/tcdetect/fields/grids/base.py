"""What every kind of grid offers."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tcdetect.errors import InputError
from tcdetect.lattice import HALF_WINDOW_DEGREES, MAX_LATITUDE, STRIDE, WINDOW, Region

# Makes finite float32 cells of any part of a plane, each from its own value alone.
Preparation = Callable[[np.ndarray], np.ndarray]
# A linear map from a plane's prepared cells to a region's pixels. Its weights sum to 1 inside the grid.
Operator = Callable[[np.ndarray, Preparation], np.ndarray]

REACH_DEGREES = MAX_LATITUDE + HALF_WINDOW_DEGREES
# A pixel is missing unless valid cells cover this share of it. Just under a half, so that ties are stable.
LEAST_COVER = 0.499


class Fit(NamedTuple):
    """The windows that a grid covers, the map onto their pixels, and the grid's own outer edges."""

    region: Region
    operator: Operator
    # The share of each pixel that the grid covers.
    cover: np.ndarray
    south_north_west_east: tuple[float, float, float, float]


class Grid(ABC):
    """Two grids are equal if their coordinates are, so that weights can be cached by grid."""

    def __init__(
        self,
        dims: tuple[Hashable, ...],
        north: np.ndarray,
        east: np.ndarray,
        mapping: Mapping[Any, Any] | None = None,
    ) -> None:
        self.dims, self.mapping = tuple(map(str, dims)), dict(mapping or {})
        self.north, self.east = np.ascontiguousarray(north, float), np.ascontiguousarray(east, float)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.north.size, self.east.size

    @abstractmethod
    def spacing_degrees(self) -> float:
        """The typical distance between cells along the coarser axis, where windows can lie."""

    @abstractmethod
    def onto_lattice(self) -> Fit:
        """Raises InputError if no window fits."""

    @cached_property
    def _digest(self) -> bytes:
        digest = hashlib.sha256(repr((type(self), self.dims, self.shape, self.mapping)).encode())
        digest.update(self.north.data)
        digest.update(self.east.data)
        return digest.digest()

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self._digest == other._digest


def typical_spacing(spacings: np.ndarray, lat: np.ndarray, weights: np.ndarray) -> float:
    """The median by area, since a stretched grid has most of its cells in a small part of it."""
    known = np.isfinite(spacings) & np.isfinite(weights) & (weights > 0)
    within_reach = known & (np.abs(lat) <= REACH_DEGREES)
    chosen = within_reach if within_reach.any() else known
    if not chosen.any():
        return np.nan
    return float(np.quantile(spacings[chosen], 0.5, weights=weights[chosen], method="inverted_cdf"))


def whole_windows(pixels: np.ndarray) -> np.ndarray:
    """For each window of a region, whether all its pixels are true."""
    height, width = pixels.shape
    rows = pixels.reshape(height // STRIDE, STRIDE, -1).all(axis=1)
    blocks = rows.reshape(-1, width // STRIDE, STRIDE).all(axis=2)
    side = WINDOW // STRIDE
    return np.asarray(np.lib.stride_tricks.sliding_window_view(blocks, (side, side)).all(axis=(2, 3)))


def no_window(lat: np.ndarray, width: float | None = None) -> InputError:
    """The refusal of a grid with these latitudes, and this width in degrees if it has one."""
    lat = lat[np.isfinite(lat)]
    side = 2 * HALF_WINDOW_DEGREES
    found = "has no cells on the Earth"
    if lat.size:
        south, north = (f"{abs(end):.1f}°{'S' if end < 0 else 'N'}" for end in (lat.min(), lat.max()))
        found = f"covers {south} to {north}" + ("" if width is None else f" and {width:.1f}° of longitude")
        if min(np.ptp(lat), side if width is None else width) < side:
            found += ", which is smaller than a window"
    return InputError(
        f"No window fits: the field {found}. A window is {side:g}° by {side:g}°, centred on a fixed lattice "
        f"between {MAX_LATITUDE:g}°S and {MAX_LATITUDE:g}°N. "
        "Use a region of at least 11° by 11° within those latitudes."
    )
