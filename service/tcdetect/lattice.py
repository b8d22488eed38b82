"""The one global lattice of pixels and windows on which every field is scored."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, floor

import numpy as np

PIXEL_DEGREES = 0.140625
WINDOW = 64
STRIDE = 8
STRIDE_DEGREES = STRIDE * PIXEL_DEGREES
HALF_WINDOW_DEGREES = WINDOW / 2 * PIXEL_DEGREES
MAX_LATITUDE = 45.0
GLOBAL_COLUMNS = round(360 / STRIDE_DEGREES)
MAX_MISSING_SHARE = 0.1

OLR_OFFSET = 300.0
OLR_SCALE = 200.0

# Coordinates stored in single precision put an edge that lies on the lattice slightly off it.
_EDGE_TOLERANCE_DEGREES = 1e-3


def scale_olr(olr: np.ndarray) -> np.ndarray:
    """Turn W m-2 into the networks' input: near 0 for clear tropical sky, near 1 for deep cloud."""
    return (OLR_OFFSET - olr.astype(np.float32, copy=False)) / np.float32(OLR_SCALE)


def pixels_spanned(windows: int) -> int:
    """The length in pixels of a row of overlapping windows."""
    return (windows - 1) * STRIDE + WINDOW


def windows_within(pixels: int) -> int:
    """The number of windows in a row of pixels."""
    return (pixels - WINDOW) // STRIDE + 1


@dataclass(frozen=True)
class Region:
    """A rectangle of windows. Row 0 is centred on the equator and column 0 on the prime meridian.

    Its pixels run south to north and west to east. A periodic region repeats pixels across the seam.
    """

    first_row: int
    rows: int
    first_column: int
    columns: int

    @classmethod
    def inside(cls, south: float, north: float, west: float, east: float) -> "Region | None":
        """The windows that lie wholly within these edges (east > west), or None if there are none."""
        last_row = round(MAX_LATITUDE / STRIDE_DEGREES)
        first_row, stop_row = _window_range(south, north)
        first_row, stop_row = max(first_row, -last_row), min(stop_row, last_row + 1)
        half_globe = GLOBAL_COLUMNS // 2
        periodic = east - west >= 360 - _EDGE_TOLERANCE_DEGREES
        first_column, stop_column = (-half_globe, half_globe) if periodic else _window_range(west, east)
        if stop_row <= first_row or stop_column <= first_column:
            return None
        wrapped = (first_column + half_globe) % GLOBAL_COLUMNS - half_globe
        return cls(first_row, stop_row - first_row, wrapped, stop_column - first_column)

    @classmethod
    def of(cls, lat: np.ndarray, lon: np.ndarray) -> "Region":
        """From its `lat` and `lon`."""
        return cls(round(lat[0] / STRIDE_DEGREES), len(lat), round(lon[0] / STRIDE_DEGREES), len(lon))

    @classmethod
    def around(cls, regions: Iterable["Region"]) -> "Region":
        """The smallest that holds them all."""
        regions, half = set(regions), GLOBAL_COLUMNS // 2
        south = min(each.first_row for each in regions)
        north = max(each.first_row + each.rows for each in regions)
        held = np.concatenate([each.first_column + np.arange(each.columns) for each in regions])
        columns = np.unique((held + half) % GLOBAL_COLUMNS - half)
        gaps = np.diff(columns, prepend=columns[-1] - GLOBAL_COLUMNS)
        return cls(south, north - south, int(columns[gaps.argmax()]), int(GLOBAL_COLUMNS - gaps.max()) + 1)

    def placed(self, values: np.ndarray, source: "Region") -> np.ndarray:
        """The last two axes, of `source`'s windows or pixels, as this region's. The rest is NaN or False."""
        if source == self:
            return values
        are_pixels = values.shape[-2:] == source.pixel_shape
        step, (height, width) = (STRIDE, self.pixel_shape) if are_pixels else (1, (self.rows, self.columns))
        rows = (self.first_row - source.first_row) * step + np.arange(height)
        columns = ((self.first_column - source.first_column) * step + np.arange(width)) % (
            GLOBAL_COLUMNS * step
        )
        held = ((rows >= 0) & (rows < values.shape[-2]))[:, None] & (columns < values.shape[-1])
        taken = values.take(rows, -2, mode="clip").take(columns, -1, mode="clip")
        return np.where(held, taken, values.dtype.kind == "f" and np.nan)

    @property
    def periodic(self) -> bool:
        return self.columns == GLOBAL_COLUMNS

    @property
    def pixel_shape(self) -> tuple[int, int]:
        return pixels_spanned(self.rows), pixels_spanned(self.columns)

    @property
    def lat(self) -> np.ndarray:
        """Window centres."""
        return (self.first_row + np.arange(self.rows)) * STRIDE_DEGREES

    @property
    def lon(self) -> np.ndarray:
        """Window centres, ascending from a start in [-180, 180)."""
        return (self.first_column + np.arange(self.columns)) * STRIDE_DEGREES

    @property
    def pixel_lat(self) -> np.ndarray:
        return _pixel_centres(self.first_row, self.rows)

    @property
    def pixel_lon(self) -> np.ndarray:
        return _pixel_centres(self.first_column, self.columns)


def _window_range(low: float, high: float) -> tuple[int, int]:
    reach = HALF_WINDOW_DEGREES - _EDGE_TOLERANCE_DEGREES
    return ceil((low + reach) / STRIDE_DEGREES), floor((high - reach) / STRIDE_DEGREES) + 1


def _pixel_centres(first_window: int, windows: int) -> np.ndarray:
    first_pixel = first_window * STRIDE - WINDOW // 2
    return (first_pixel + np.arange(pixels_spanned(windows)) + 0.5) * PIXEL_DEGREES
