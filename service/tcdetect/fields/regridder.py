"""From a field's own grid to the lattice's pixels."""

from functools import lru_cache

import numpy as np
import xarray as xr

from tcdetect.bands import in_bands
from tcdetect.errors import InputError
from tcdetect.fields.grids import Grid, grid_of
from tcdetect.fields.grids.base import LEAST_COVER, whole_windows
from tcdetect.fields.nests import is_moving, swept_region
from tcdetect.lattice import Region

_GRIDS_KEPT = 4


class Regridder:
    """Puts one step, with its axes in the order of `dims`, on the pixels of `region`.

    It averages by area from finer grids and interpolates linearly from coarser ones. A pixel is NaN
    if less than half of it has valid cells. It can be pickled, and shared between threads.
    `bounds` are the south, north, west and east edges of the field's own cells. `inside` tells,
    by row and column, the windows that do not cross the grid's outline.
    """

    def __init__(self, grid: Grid) -> None:
        self.dims, self._shape = grid.dims, grid.shape
        self.region, self._operator, cover, edges = grid.onto_lattice()
        self.bounds = tuple(map(float, edges))
        self.inside = whole_windows(cover > LEAST_COVER)
        self._cover = None if np.abs(cover - 1).max() < 1e-5 else _nan_where_thin(cover)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if values.shape != self._shape:
            raise ValueError(
                f"expected one step of shape {self._shape} along {self.dims}, got {values.shape}"
            )
        values = np.ascontiguousarray(values, np.float32)
        if all(in_bands(lambda band: np.isfinite(values[band]).all(), values)):
            pixels, cover = self._operator(values, np.asarray), self._cover
        else:
            pixels = self._operator(values, lambda cells: np.where(np.isfinite(cells), cells, 0))
            valid = self._operator(values, lambda cells: np.isfinite(cells).astype(np.float32))
            cover = _nan_where_thin(valid)
        if cover is not None:
            pixels /= cover
        return pixels


def _nan_where_thin(cover: np.ndarray) -> np.ndarray:
    cover[cover <= LEAST_COVER] = np.nan
    return cover


_cached_regridder = lru_cache(_GRIDS_KEPT)(Regridder)


def regridder_for(olr: xr.DataArray) -> Regridder:
    """Make what puts a field's steps on the model's pixels. The last four grids' weights are kept.

    Args:
        olr: A field from `open_field` or `as_olr`. Only its coordinates are read.

    Returns:
        A function from one step's values to float32 pixels of 0.14°, in the same units and NaN where missing.
        Its `region` gives their latitudes and longitudes.

    Raises:
        InputError: No window fits in the field, or its grid moves and it has several times.

    Examples:
        >>> from tcdetect.fields import as_olr
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> olr = as_olr(synthetic_field(spacing=0.5, steps=1))
        >>> regrid = regridder_for(olr)
        >>> regrid(olr[0].to_numpy()).shape == (regrid.region.pixel_lat.size, regrid.region.pixel_lon.size)
        True
    """
    if is_moving(olr) and olr.sizes["time"] > 1:
        raise InputError("The grid moves with time; expected one grid here. Give one step at a time.")
    return _cached_regridder(grid_of(olr))


def regridder_at(olr: xr.DataArray, time: int) -> Regridder | None:
    """For one time of any field. None if a nest has moved to where no window fits."""
    if not is_moving(olr):
        return regridder_for(olr)
    grid = grid_of(olr.isel(time=time))
    try:
        return _cached_regridder(grid)
    except InputError:
        return None


def region_of(olr: xr.DataArray) -> Region:
    """That of the field's maps. Raises InputError if no window fits."""
    return swept_region(olr) if is_moving(olr) else regridder_for(olr).region
