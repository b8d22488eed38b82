"""The kinds of horizontal grid, each with its spacing and its weights onto the lattice."""

import xarray as xr

from tcdetect.fields.grids.base import Grid
from tcdetect.fields.grids.healpix import Healpix
from tcdetect.fields.grids.projected import Projected
from tcdetect.fields.grids.rectilinear import Rectilinear
from tcdetect.fields.grids.scattered import Scattered

__all__ = ["Grid", "grid_of"]


def grid_of(olr: xr.DataArray) -> Grid:
    """The grid of a field from `open_field` or `as_olr`. Of one that moves, its first step's."""
    if "crs" in olr.coords and "healpix_nside" in olr["crs"].attrs:
        return Healpix("cell", olr["cell"].values if "cell" in olr.coords else None, olr["crs"].attrs)
    if "lat" not in olr.coords:
        return Projected(("y", "x"), olr["y"].values, olr["x"].values, olr["crs"].attrs)
    lat, lon = (olr[name].variable.isel(time=0, missing_dims="ignore") for name in ("lat", "lon"))
    if set(lat.dims) == set(lon.dims):
        return Scattered(lat.dims, lat.values, lon.transpose(*lat.dims).values)
    return Rectilinear((*lat.dims, *lon.dims), lat.values, lon.values)
