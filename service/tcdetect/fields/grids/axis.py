"""Weights along one axis, and their product along two."""

from collections.abc import Iterator
from math import ceil, gcd

import numpy as np
from scipy import sparse

from tcdetect.bands import on_cores
from tcdetect.fields.grids.base import Preparation

# Coordinates this close, as a share of the usual spacing, are the same place.
_SAME_SHARE = 0.05
# A step this many times its neighbour is a hole between cells, not a wide cell.
_HOLE_RATIO = 2.5
_NEGLIGIBLE_WEIGHT = 1e-6

# Some rows of a matrix, the columns that they use, and their weights there.
_Piece = tuple[slice, slice | np.ndarray, sparse.csr_array]


class Axis:
    """Cells in ascending order without repeats, each with its index in the stored array.

    Without a `width`, each reaches halfway to its neighbours.
    """

    def __init__(
        self, centres: np.ndarray, indices: np.ndarray, size: int, width: float | None = None
    ) -> None:
        self.centres, self.indices, self.size = centres, indices, size
        halves = _half_steps(centres) if width is None else np.full(centres.size + 1, width / 2)
        self.lower, self.upper = centres - halves[:-1], centres + halves[1:]
        self.widths = self.upper - self.lower

    @classmethod
    def of(cls, coordinates: np.ndarray) -> "Axis":
        order = np.argsort(coordinates, kind="stable")
        steps = np.diff(coordinates[order])
        order = order[np.r_[True, steps > _SAME_SHARE * np.median(steps)]] if steps.size else order
        return cls(coordinates[order], order, coordinates.size)

    def spans(self, positions: np.ndarray) -> np.ndarray:
        return np.asarray((positions >= self.centres[0]) & (positions <= self.centres[-1]))

    def box_widths(self, positions: np.ndarray, target_width: np.ndarray | float) -> np.ndarray:
        """The width of the target or of the cells there, whichever is more.

        Averaging over a box that wide is area-averaging from finer cells, and linear interpolation
        between coarser ones.
        """
        return np.maximum(np.interp(positions, self.centres, self.widths), target_width)

    def shares(
        self, positions: np.ndarray, target_width: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The stored indices of the cells under each target's box, and their shares of it."""
        width = self.box_widths(positions, target_width)[:, None]
        low, high = positions[:, None] - width / 2, positions[:, None] + width / 2
        first = np.searchsorted(self.upper, low, "right")
        cells = first + np.arange((np.searchsorted(self.lower, high) - first).max(initial=1))
        exists = cells < self.centres.size
        cells = cells.clip(max=self.centres.size - 1)
        shares = (np.minimum(self.upper[cells], high) - np.maximum(self.lower[cells], low)) / width
        used = exists & (shares > _NEGLIGIBLE_WEIGHT)
        return self.indices[cells], np.where(used, shares, 0).astype(np.float32)

    def matrix(self, positions: np.ndarray, target_width: float) -> sparse.csr_array:
        return weight_matrix(*self.shares(positions, target_width), self.size)


def _half_steps(centres: np.ndarray) -> np.ndarray:
    """Before each cell, and after the last."""
    steps = np.diff(centres) if centres.size > 1 else np.zeros(1)
    padded = np.pad(steps, 1, "edge")
    beside = np.minimum(padded[:-2], padded[2:])
    unbroken = np.where(steps > _HOLE_RATIO * beside, beside, steps)
    return np.pad(unbroken, 1, "edge")[: centres.size + 1] / 2


def weight_matrix(indices: np.ndarray, weights: np.ndarray, size: int) -> sparse.csr_array:
    """A matrix of `size` columns from an equal number of entries for each row, some of them zero."""
    used = weights != 0
    starts = np.r_[0, np.cumsum(used.sum(axis=1))].astype(np.int32)
    entries = weights[used].astype(np.float32), indices[used].astype(np.int32), starts
    return sparse.csr_array(entries, shape=(len(weights), size))


class Separable:
    """`rows @ plane @ columns.T`.

    SciPy would transpose the plane twice for the second product. Small dense blocks along the band
    of `columns` are several times faster.
    """

    _BLOCK, _ROWS, _BAND_CELLS = 32, 32, 500_000

    def __init__(self, rows: sparse.csr_array, columns: sparse.csr_array) -> None:
        self._shape = rows.shape[0], columns.shape[0]
        bands = ceil(rows.shape[1] * columns.shape[1] / self._BAND_CELLS)
        self._bands = list(_pieces(rows, ceil(rows.shape[0] / bands)))
        self._blocks = [
            (targets, cells, np.ascontiguousarray(weights.toarray().T))
            for targets, cells, weights in _pieces(columns, self._BLOCK)
        ]

    def __call__(self, plane: np.ndarray, prepared: Preparation) -> np.ndarray:
        """The product for `prepared(plane)`, which is made only a band at a time."""
        partial = np.empty((self._shape[0], plane.shape[1]), np.float32)

        def along_rows(band: _Piece) -> None:
            targets, cells, weights = band
            partial[targets] = weights @ prepared(plane[cells])

        on_cores(along_rows, self._bands, plane.size)
        result = np.empty(self._shape, np.float32)
        # In stacks of a few rows. On more, BLAS wakes threads that then spin on the cores of the model.
        stacks, out = (
            each.reshape(-1, gcd(len(each), self._ROWS), each.shape[1]) for each in (partial, result)
        )

        def along_columns(block: tuple[slice, slice | np.ndarray, np.ndarray]) -> None:
            targets, cells, weights = block
            np.matmul(stacks[..., cells], weights, out=out[..., targets])

        on_cores(along_columns, self._blocks, partial.size)
        return result


def _pieces(matrix: sparse.csr_array, height: int) -> Iterator[_Piece]:
    for start in range(0, matrix.shape[0], height):
        targets = slice(start, min(start + height, matrix.shape[0]))
        band = matrix[targets]
        used = np.unique(band.indices)
        adjacent = used.size and used[-1] - used[0] < used.size
        yield targets, slice(used[0], used[-1] + 1) if adjacent else used, band[:, used]
