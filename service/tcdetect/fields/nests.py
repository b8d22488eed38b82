"""Grids that move with time, as WRF's storm-following nests do.

Such a field's `lat` and `lon` have a time axis. Each step is regridded on its own, and all are mapped on
the region that the nest sweeps.
"""

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
import xarray as xr

from tcdetect.area import Area
from tcdetect.fields.coordinates import Placement
from tcdetect.fields.grids.base import no_window
from tcdetect.fields.plane_array import PlaneArray
from tcdetect.lattice import Region
from tcdetect.sphere import wrap_longitude

# The attribute that holds the edges of all the steps together.
SWEPT = "swept_south_north_west_east"
# From the outer cells' centres to their edges, on the coarsest grid that is scored.
_HALF_CELL_DEGREES = 0.5


def is_moving(olr: xr.DataArray) -> bool:
    return "lat" in olr.coords and "time" in olr["lat"].dims


def moving_coordinates(placement: Placement, places: np.ndarray) -> dict[str, xr.Variable]:
    """Lazy `lat` and `lon` for the times at these places along the file's own time axis."""

    def lazily(name: str, first: xr.Variable) -> xr.Variable:
        read: Callable[[int], np.ndarray] = partial(_coordinate_at, placement, places, name)
        dims: tuple[Hashable, ...] = ("time", *first.dims)
        return xr.Variable(dims, PlaneArray(read, places.shape, first.shape, float).lazily(), first.attrs)

    return {name: lazily(name, first) for name, first in placement.load()[1].items()}


def _coordinate_at(placement: Placement, places: np.ndarray, name: str, time: int) -> np.ndarray:
    return placement.load(int(places[time]))[1][name].values


def swept_edges(olr: xr.DataArray) -> list[float]:
    """South, north, west and east. It reads every step's coordinates, one at a time."""
    edges, middle = [], None
    for time in range(olr.sizes["time"]):
        lat, lon = (olr[name].variable[time].values for name in ("lat", "lon"))
        if (known := np.isfinite(lat + lon)).any():
            middle = lon[known][0] if middle is None else middle
            lon = middle + wrap_longitude(lon[known] - middle)
            middle = lon.mean()
            edges.append([lat[known].min(), lat[known].max(), lon.min(), lon.max()])
    if not edges:
        raise no_window(np.empty(0))
    (south, _, west, _), (_, north, _, east) = np.min(edges, axis=0), np.max(edges, axis=0)
    return list(Area.around(np.array([south, north]), np.array([west, east]), _HALF_CELL_DEGREES))


def swept_region(olr: xr.DataArray) -> Region:
    """Raises InputError if no window fits at any time."""
    area = Area(*olr.attrs[SWEPT])
    if (region := Region.inside(*area)) is None:
        raise no_window(np.array([area.south, area.north]), area.width)
    return region
