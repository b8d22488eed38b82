"""Cells with their own latitude and longitude: curvilinear, reduced Gaussian and unstructured grids.

The cells in each pixel are averaged. Where a pixel has too few for that, those averages are placed at
their centroids and interpolated linearly on a triangulation. One method so serves fine, coarse and
stretched grids.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from tcdetect.fields.grids import global_weights
from tcdetect.fields.grids.axis import weight_matrix
from tcdetect.fields.grids.base import (
    REACH_DEGREES,
    Fit,
    Grid,
    Operator,
    Preparation,
    no_window,
    typical_spacing,
)
from tcdetect.fields.grids.rectilinear import Rectilinear
from tcdetect.lattice import PIXEL_DEGREES
from tcdetect.sphere import unit_vectors, wrap_longitude

_ENOUGH_CELLS_TO_AVERAGE = 6
# Triangulating in tiles bounds the memory. A tile's margin, in pixels, holds its border triangles whole.
_TILE, _MARGIN = 352, 20
# A triangle this many times longer than those around its corners bridges a hole or a bay in the outline.
_BRIDGE_RATIO = 3.0
_SAMPLES = 2000


@dataclass(frozen=True)
class _Reordered:
    order: np.ndarray
    then: Operator

    def __call__(self, plane: np.ndarray, prepared: Preparation) -> np.ndarray:
        return self.then(plane.ravel()[self.order], prepared)


class Scattered(Grid):
    @property
    def shape(self) -> tuple[int, ...]:
        return self.north.shape

    def spacing_degrees(self) -> float:
        if self._disguised_rectilinear:
            return self._disguised_rectilinear[0].spacing_degrees()
        has_rows = min(self.shape[-2:]) > 1 < len(self.shape)
        lat, across, along = self._spacings_by_index() if has_rows else self._spacings_by_density()
        return typical_spacing(np.maximum(across, along), lat, across * along)

    def onto_lattice(self) -> Fit:
        if self._disguised_rectilinear:
            grid, order = self._disguised_rectilinear
            fit = grid.onto_lattice()
            return fit._replace(operator=_Reordered(order, fit.operator))
        lat, lon = self.north.ravel(), self.east.ravel()
        cells = np.flatnonzero((np.abs(lat) < REACH_DEGREES + _MARGIN * PIXEL_DEGREES) & np.isfinite(lon))
        if not cells.size:
            raise no_window(lat)
        y = (lat[cells] - global_weights.LAT[0]) / PIXEL_DEGREES
        x = (lon[cells] - global_weights.LON[0] + PIXEL_DEGREES / 2) % 360 / PIXEL_DEGREES - 0.5
        height, width = global_weights.SHAPE
        bins = (np.rint(y).astype(np.int32) + _MARGIN + 1) * width
        bins += np.rint(x).astype(np.int32).clip(0, width - 1)
        counts = np.bincount(bins)
        occupied = np.flatnonzero(counts)
        group, counts = (np.cumsum(counts > 0, dtype=np.int32) - 1)[bins], counts[occupied]
        entries = (1 / counts).astype(np.float32)[group], (group, cells.astype(np.int32))
        averages = sparse.csr_array(entries, shape=(occupied.size, lat.size))
        centroids = np.stack([np.bincount(group, y) / counts, np.bincount(group, x) / counts], axis=1)

        pixels = occupied - (_MARGIN + 1) * width
        in_belt = (pixels >= 0) & (pixels < height * width)
        full = np.flatnonzero(in_belt & (counts >= _ENOUGH_CELLS_TO_AVERAGE))
        wanted = np.ones(global_weights.SHAPE, bool)
        wanted.flat[pixels[full]] = False
        weights = global_weights.rows_at(
            pixels[full], weight_matrix(full[:, None], np.ones((full.size, 1)), occupied.size)
        )
        return global_weights.crop((weights + _interpolation(centroids, wanted)) @ averages, lat)

    @cached_property
    def _disguised_rectilinear(self) -> tuple[Rectilinear, np.ndarray] | None:
        """Two axes and each crossing's cell, if the cells are all the crossings of two axes."""
        lat, lon = np.unique(self.north), np.unique(self.east)
        if lat.size * lon.size > self.north.size or np.isnan(lat[-1] + lon[-1]):
            return None
        order = np.full((lat.size, lon.size), -1)
        rows, columns = lat.searchsorted(self.north.ravel()), lon.searchsorted(self.east.ravel())
        order[rows, columns] = np.arange(self.north.size)
        return (Rectilinear(("lat", "lon"), lat, lon), order) if order.min() >= 0 else None

    def _spacings_by_index(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        stride = max(max(self.shape) // 200, 1)
        first, second = slice(0, -1, stride), slice(1, None, stride)
        lat, lon = self.north[..., first, first], self.east[..., first, first]

        def arc(rows: slice, columns: slice) -> np.ndarray:
            eastward = wrap_longitude(self.east[..., rows, columns] - lon) * np.cos(np.radians(lat))
            return np.hypot(self.north[..., rows, columns] - lat, eastward)

        return lat, arc(second, first), arc(first, second)

    def _spacings_by_density(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The side of a square with a cell's area, from a circle that holds some dozens of cells."""
        from scipy.spatial import KDTree

        known = np.isfinite(self.north + self.east)
        lat = self.north[known]
        points = unit_vectors(lat, self.east[known])
        neighbours = min(60, lat.size - 1)
        if neighbours < 2:
            return np.zeros(1), np.full(1, np.nan), np.full(1, np.nan)
        sample = np.random.default_rng(0).integers(lat.size, size=_SAMPLES)
        tree = KDTree(points, leafsize=256, balanced_tree=False, compact_nodes=False)
        # In a disc of even density, the mean squared distance from the centre is half the squared radius.
        squared_radius = 2 * (tree.query(points[sample], neighbours + 1)[0] ** 2).mean(axis=1)
        side = np.degrees(np.sqrt(np.pi * squared_radius / (neighbours + 1)))
        return lat[sample], side, side


def _interpolation(points: np.ndarray, wanted: np.ndarray) -> sparse.csr_array:
    """Weights from points, given as (row, column) in belt pixels, to the wanted pixels."""
    from scipy import ndimage

    height, width = global_weights.SHAPE
    near_wanted = ndimage.maximum_filter(wanted, 5, mode=("nearest", "wrap"))
    row, column = np.rint(points).astype(int).T
    needed = np.flatnonzero(near_wanted[row.clip(0, height - 1), column % width])
    pixels, parts = [np.empty(0, int)], [sparse.csr_array((0, len(points)), dtype=np.float32)]
    for left in range(0, width, _TILE):
        shifted = points[needed] - (0, left)
        shifted[:, 1] = (shifted[:, 1] + _MARGIN) % width - _MARGIN
        for top in range(0, height, _TILE):
            near = np.flatnonzero(
                (shifted[:, 1] < _TILE + _MARGIN)
                & (np.abs(shifted[:, 0] - top - _TILE / 2) < _TILE / 2 + _MARGIN)
            )
            targets = np.argwhere(wanted[top : top + _TILE, left : left + _TILE]) + np.array([top, 0])
            found, corners, weights = _barycentric(shifted[near], targets)
            pixels.append(targets[found, 0] * width + targets[found, 1] + left)
            parts.append(weight_matrix(needed[near][corners], weights, len(points)))
    return global_weights.rows_at(np.concatenate(pixels), sparse.vstack(parts, "csr"))


def _barycentric(points: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The targets that lie within the points' outline, with the corners and weights of their triangles."""
    from scipy.spatial import Delaunay, QhullError

    try:
        mesh = Delaunay(points)
    except (QhullError, ValueError):
        # There are fewer than three points, or they lie on one line.
        return np.empty(0, int), np.empty((0, 3), int), np.empty((0, 3))
    corners = points[mesh.simplices]
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    local = np.full(len(points), np.inf)
    np.minimum.at(local, mesh.simplices.ravel(), longest.repeat(3))
    bridges = longest > _BRIDGE_RATIO * local[mesh.simplices].max(axis=1).clip(min=1)

    in_box = np.flatnonzero(((targets >= mesh.min_bound) & (targets <= mesh.max_bound)).all(axis=1))
    triangle = mesh.find_simplex(targets[in_box].astype(float))
    inside = (triangle >= 0) & ~bridges[triangle]
    found, triangle = in_box[inside], triangle[inside]
    transform = mesh.transform[triangle]
    first_two = np.einsum("tij,tj->ti", transform[:, :2], targets[found] - transform[:, 2])
    return found, mesh.simplices[triangle], np.c_[first_two, 1 - first_two.sum(axis=1)]
