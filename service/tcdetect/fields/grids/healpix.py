"""HEALPix, whole or in part. Its cells lie evenly on rings of latitude, so it is regridded axis by axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tcdetect.errors import InputError
from tcdetect.fields.grids import global_weights
from tcdetect.fields.grids.axis import Axis
from tcdetect.fields.grids.base import Fit, Grid, Preparation, no_window
from tcdetect.lattice import PIXEL_DEGREES

# Of the whole sphere, in square degrees.
_AREA = 360**2 / np.pi
# Rings this near the poles are beyond every window, even on the coarsest grid that is scored.
_HIGHEST_DEGREES = 52


@dataclass(frozen=True)
class _RingByRing:
    along: sparse.csr_array  # from the cells to every column of each ring
    across: sparse.csr_array  # from the rings to the region's rows
    columns: np.ndarray

    def __call__(self, plane: np.ndarray, prepared: Preparation) -> np.ndarray:
        rings = (self.along @ prepared(plane)).reshape(self.across.shape[1], -1)
        return (self.across @ rings).take(self.columns, axis=1)


class Healpix(Grid):
    """`cells` are the numbers of those that it holds, or None if it holds all in their order."""

    def __init__(self, dim: Any, cells: np.ndarray | None, mapping: dict[Any, Any]) -> None:
        super().__init__((dim,), np.empty(0) if cells is None else cells, np.empty(0), mapping)
        self._nside, self._is_nested = int(mapping["healpix_nside"]), mapping["healpix_order"] == "nest"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.north.size or 12 * self._nside**2,)

    def spacing_degrees(self) -> float:
        return float(np.sqrt(_AREA / 12) / self._nside)

    def onto_lattice(self) -> Fit:
        library, nside = _library(), self._nside
        from_pole = np.minimum(np.arange(1, 4 * nside), np.arange(4 * nside - 1, 0, -1))
        sizes = 4 * from_pole.clip(max=nside)
        firsts = np.cumsum(sizes) - sizes
        west, lat = library.pix2ang(nside, firsts, lonlat=True)

        held, places = self.north.astype(np.int64), None
        if held.size:
            held = library.nest2ring(nside, held) if self._is_nested else held
            places = np.argsort(held)
            held = held[places]
        starts, stops = (held.searchsorted(ends) if held.size else ends for ends in (firsts, firsts + sizes))
        rings = np.flatnonzero((stops > starts) & (np.abs(lat) < _HIGHEST_DEGREES))
        if not rings.size:
            raise no_window(lat[stops > starts])

        def along(ring: int) -> sparse.csr_array:
            numbers = stored = np.arange(starts[ring], stops[ring])
            if places is not None:
                numbers, stored = held[numbers], places[numbers]
            elif self._is_nested:
                stored = library.ring2nest(nside, numbers)
            width = 360 / sizes[ring]
            lon = west[ring] + (numbers - firsts[ring]) * width
            circle = Axis(np.r_[lon - 360, lon], np.tile(stored, 2), self.shape[0], width)
            return circle.matrix(global_weights.LON, PIXEL_DEGREES)

        along_rings = sparse.vstack([along(ring) for ring in rings.tolist()], "csr")
        across = Axis.of(lat).matrix(global_weights.LAT, PIXEL_DEGREES)[:, rings]
        cover = across @ along_rings.sum(axis=1).reshape(rings.size, -1)
        region, rows, columns, edges = global_weights.covered_region(cover, lat[stops > starts])
        return Fit(
            region, _RingByRing(along_rings, across[rows], columns), cover[np.ix_(rows, columns)], edges
        )


def _library() -> Any:
    try:
        import healpix
    except ImportError as error:
        raise InputError(
            "HEALPix needs the package healpix, which Linux on ARM must compile. Run: pip install healpix"
        ) from error
    return healpix
