"""The part of the globe in which a run could have found a cyclone."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter

from tcdetect.errors import InputError
from tcdetect.lattice import GLOBAL_COLUMNS, STRIDE_DEGREES
from tcdetect.plots.area import Area

_POLE_ROW = round(90 / STRIDE_DEGREES)
# A storm this many cells outside a map still makes a peak at its edge.
_REACH_CELLS = 2
# Through Africa, which no track crosses.
_SEAM_DEGREES = 25


class Searched:
    def __init__(self, scored: xr.DataArray) -> None:
        """`scored` is true, by latitude and longitude, where a map has a value."""
        self._scored = np.zeros((2 * _POLE_ROW + 1, GLOBAL_COLUMNS), dtype=bool)
        self._scored[np.ix_(*_cells(scored["lat"], scored["lon"]))] = scored.to_numpy()
        if not self._scored.any():
            raise InputError("The maps are all missing; expected scored windows. Check the input's coverage.")

    def contains(self, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        return maximum_filter(self._scored, 2 * _REACH_CELLS + 1, mode=["constant", "wrap"])[_cells(lat, lon)]

    @property
    def area(self) -> Area:
        """The narrowest area that shows it all."""
        lat = (np.flatnonzero(self._scored.any(axis=1)) - _POLE_ROW) * STRIDE_DEGREES
        lon = np.flatnonzero(self._scored.any(axis=0)) * STRIDE_DEGREES
        gaps = np.diff(lon, prepend=lon[-1] - 360)
        west = lon[gaps.argmax()] if len(lon) < GLOBAL_COLUMNS else _SEAM_DEGREES
        return Area.seen_by(lat, west + np.array([0, 360 - gaps.max()]))


def _cells(lat: ArrayLike, lon: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (np.rint(np.asarray(angle) / STRIDE_DEGREES).astype(int) for angle in (lat, lon))
    return rows + _POLE_ROW, columns % GLOBAL_COLUMNS
