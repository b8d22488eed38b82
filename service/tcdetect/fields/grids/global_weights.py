"""Weights onto all the lattice's pixels at once, for grids whose outline is not known beforehand."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tcdetect.fields.grids.base import LEAST_COVER, Fit, Operator, Preparation, no_window, whole_windows
from tcdetect.lattice import (
    GLOBAL_COLUMNS,
    MAX_LATITUDE,
    PIXEL_DEGREES,
    STRIDE,
    STRIDE_DEGREES,
    WINDOW,
    Region,
)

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

    def __call__(self, plane: np.ndarray, prepared: Preparation) -> np.ndarray:
        cells = self.first(plane, prepared) if self.first else prepared(plane)
        return (self.matrix @ cells.ravel()).reshape(self.shape)


def crop(weights: sparse.csr_array, lat: np.ndarray, first: Operator | None = None) -> Fit:
    """Keep the smallest region around the windows that `weights`, a row for each belt pixel, cover whole."""
    cover = weights @ np.ones(weights.shape[1], np.float32)
    region, rows, columns, edges = covered_region(cover.reshape(SHAPE), lat)
    pixels = rows[:, None] * LON.size + columns
    return Fit(region, Sparse(weights[pixels.ravel()], region.pixel_shape, first), cover[pixels], edges)


def covered_region(
    cover: np.ndarray, lat: np.ndarray
) -> tuple[Region, np.ndarray, np.ndarray, tuple[float, float, float, float]]:
    """That region, the belt's rows and columns of its pixels, and the edges of what is covered."""
    covered = cover > LEAST_COVER
    whole = whole_windows(np.pad(covered, ((0, 0), (0, WINDOW - STRIDE)), "wrap"))
    if not whole.any():
        raise no_window(lat)
    (first_row, rows), (first_column, columns) = _span(whole), _arc(whole)
    region = Region(_GLOBE.first_row + first_row, rows, _GLOBE.first_column + first_column, columns)
    height, width = region.pixel_shape
    pixel_rows = first_row * STRIDE + np.arange(height)
    pixel_columns = first_column * STRIDE + np.arange(width)
    return region, pixel_rows, pixel_columns % LON.size, _edges(covered)


def _edges(covered: np.ndarray) -> tuple[float, float, float, float]:
    (row, height), (column, width) = _span(covered), _arc(covered)
    south, west = LAT[row] - PIXEL_DEGREES / 2, LON[column] - PIXEL_DEGREES / 2
    return south, south + height * PIXEL_DEGREES, west, west + width * PIXEL_DEGREES


def _span(mask: np.ndarray) -> tuple[int, int]:
    """The start and length of the shortest run of rows that holds every true entry."""
    true = np.flatnonzero(mask.any(axis=1))
    return int(true[0]), int(true[-1] - true[0]) + 1


def _arc(mask: np.ndarray) -> tuple[int, int]:
    """The same for columns, which go round in a circle."""
    true = np.flatnonzero(mask.any(axis=0))
    gaps = np.diff(true, prepend=true[-1] - mask.shape[1])
    return int(true[gaps.argmax()]), mask.shape[1] - int(gaps.max()) + 1


def rows_at(pixels: np.ndarray, rows: sparse.csr_array) -> sparse.csr_array:
    """A matrix with a row for each belt pixel, from the rows of some of them."""
    ones = np.ones(pixels.size, np.float32)
    entries = ones, (pixels.astype(np.int32), np.arange(pixels.size, dtype=np.int32))
    return sparse.csr_array(entries, shape=(LAT.size * LON.size, pixels.size)) @ rows
