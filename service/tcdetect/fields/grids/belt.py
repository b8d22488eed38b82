"""Weights onto all the lattice's pixels at once, for grids whose outline is not known beforehand."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tcdetect.fields.grids.base import LEAST_COVER, Operator, no_window
from tcdetect.lattice import GLOBAL_COLUMNS, MAX_LATITUDE, STRIDE, STRIDE_DEGREES, WINDOW, Region

_LAST_ROW = round(MAX_LATITUDE / STRIDE_DEGREES)
_GLOBE = Region(-_LAST_ROW, 2 * _LAST_ROW + 1, -GLOBAL_COLUMNS // 2, GLOBAL_COLUMNS)
# Every pixel once: the globe without the columns that it repeats across the seam.
LAT, LON = _GLOBE.pixel_lat, _GLOBE.pixel_lon[: GLOBAL_COLUMNS * STRIDE]
SHAPE = LAT.size, LON.size


@dataclass(frozen=True)
class Sparse:
    """One matrix from all cells to all pixels, perhaps after another operator."""

    matrix: sparse.csr_array
    shape: tuple[int, int]
    first: Operator | None = None

    def __call__(self, plane: np.ndarray) -> np.ndarray:
        return (self.matrix @ (self.first(plane) if self.first else plane).ravel()).reshape(self.shape)


def crop(
    weights: sparse.csr_array, lat: np.ndarray, first: Operator | None = None
) -> tuple[Region, Operator]:
    """Keep the smallest region around the windows that `weights`, a row for each belt pixel, cover whole."""
    covered = (weights @ np.ones(weights.shape[1], np.float32)).reshape(SHAPE) > LEAST_COVER
    blocks = covered.reshape(-1, STRIDE, GLOBAL_COLUMNS, STRIDE).all(axis=(1, 3))
    side = WINDOW // STRIDE
    blocks = np.pad(blocks, ((0, 0), (0, side - 1)), "wrap")
    whole = np.lib.stride_tricks.sliding_window_view(blocks, (side, side)).all(axis=(2, 3))
    if not whole.any():
        raise no_window(lat)
    rows, columns = np.flatnonzero(whole.any(axis=1)), np.flatnonzero(whole.any(axis=0))
    gaps = np.diff(columns, prepend=columns[-1] - GLOBAL_COLUMNS)
    first_row, first_column = int(rows[0]), int(columns[gaps.argmax()])
    region = Region(
        _GLOBE.first_row + first_row,
        int(rows[-1]) - first_row + 1,
        _GLOBE.first_column + first_column,
        GLOBAL_COLUMNS - int(gaps.max()) + 1,
    )
    height, width = region.pixel_shape
    pixel_rows, pixel_columns = (
        first_row * STRIDE + np.arange(height),
        first_column * STRIDE + np.arange(width),
    )
    pixels = pixel_rows[:, None] * LON.size + pixel_columns % LON.size
    return region, Sparse(weights[pixels.ravel()], region.pixel_shape, first)


def rows_at(pixels: np.ndarray, rows: sparse.csr_array) -> sparse.csr_array:
    """A matrix with a row for each belt pixel, from the rows of some of them."""
    ones = np.ones(pixels.size, np.float32)
    entries = ones, (pixels.astype(np.int32), np.arange(pixels.size, dtype=np.int32))
    return sparse.csr_array(entries, shape=(LAT.size * LON.size, pixels.size)) @ rows
