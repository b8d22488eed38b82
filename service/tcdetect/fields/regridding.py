"""From a field's own grid to the lattice's pixels."""

from functools import lru_cache

import numpy as np
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.rectilinear import Axis
from tcdetect.lattice import PIXEL_DEGREES, Region


class Regridder:
    """Puts one step on the pixels of `region`."""

    dims = ("lat", "lon")

    def __init__(self, lat: np.ndarray, lon: np.ndarray) -> None:
        rows = Axis.of_latitudes(lat)
        order = np.argsort(lon)
        columns = Axis(lon[order], order, lon.size)
        south, north, west, east = *rows.edges[[0, -1]], *columns.edges[[0, -1]]
        margin = max(rows.widths.max() - PIXEL_DEGREES, 0) / 2
        if east - west < 359.99:
            west, east = west + margin, east - margin
        region = Region.inside(south + margin, north - margin, west, east)
        if region is None:
            raise InputError("No window fits in this field between 45°S and 45°N.")
        self.region = region
        turns = [-360, 0, 360, 720] if region.periodic else [0]
        columns = Axis(np.concatenate([lon[order] + t for t in turns]), np.tile(order, len(turns)), lon.size)
        shift = 0 if region.periodic else 360 * round(((west + east) / 2 - region.lon.mean()) / 360)
        self._rows, self._columns = rows.weights(region.pixel_lat), columns.weights(region.pixel_lon + shift)

    def _apply(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((self._columns @ (self._rows @ values).T).T)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32, copy=False)
        valid = np.isfinite(values)
        if valid.all():
            return self._apply(values)
        share = self._apply(valid.astype(np.float32))
        return self._apply(np.where(valid, values, 0)) / np.where(share > 0.499, share, np.float32("nan"))


@lru_cache(maxsize=8)
def _cached(lat: bytes, lon: bytes) -> Regridder:
    return Regridder(np.frombuffer(lat), np.frombuffer(lon))


def regridder_for(olr: xr.DataArray) -> Regridder:
    """The regridder for this field's grid."""
    return _cached(*(olr[name].values.astype(float).tobytes() for name in Regridder.dims))
