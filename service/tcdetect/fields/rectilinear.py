"""Regridding from grids with one latitude axis and one longitude axis, an axis at a time."""

import numpy as np
from scipy import sparse

from tcdetect.lattice import PIXEL_DEGREES


class Axis:
    """Cell centres along one axis in ascending order, each with its index in the source."""

    def __init__(self, centres: np.ndarray, indices: np.ndarray, size: int) -> None:
        self.centres, self.indices, self.size = centres, indices, size
        self.widths = np.gradient(centres)
        inner = (centres[1:] + centres[:-1]) / 2
        self.edges = np.r_[centres[0] - self.widths[0] / 2, inner, centres[-1] + self.widths[-1] / 2]

    @classmethod
    def of_latitudes(cls, lat: np.ndarray) -> "Axis":
        order = np.argsort(lat)
        return cls(lat[order], order, lat.size)

    @classmethod
    def of_longitudes(cls, lon: np.ndarray) -> "Axis":
        order = np.argsort(lon % 360)
        return cls((lon % 360)[order], order, lon.size)

    def weights(self, pixels: np.ndarray) -> sparse.csr_array:
        """Each cell's share of a box around each pixel.

        The box is as wide as the pixel or the cell, whichever is wider. That averages by area from
        finer cells and interpolates linearly between coarser ones.
        """
        half = np.maximum(np.interp(pixels, self.centres, self.widths), PIXEL_DEGREES)[:, None] / 2
        low, high = pixels[:, None] - half, pixels[:, None] + half
        first = np.searchsorted(self.edges, low, "right") - 1
        cells = first + np.arange((np.searchsorted(self.edges, high) - first).max())
        edge = lambda index: self.edges[index.clip(0, self.centres.size)].clip(low, high)
        overlap = edge(cells + 1) - edge(cells)
        overlap /= overlap.sum(axis=1, keepdims=True)
        row, tap = np.nonzero(overlap > 0)
        entries = overlap[row, tap].astype(np.float32), (row, self.indices[cells[row, tap]])
        return sparse.csr_array(entries, shape=(pixels.size, self.size))
