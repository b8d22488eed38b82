"""Whether a field is fine enough, in space and in time, for a model to find the right storms in it."""

import logging
from functools import lru_cache
from math import isnan

import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.grids import Grid, grid_of
from tcdetect.fields.regridding import regridder_for

# Nominal spacings are rounded: a "0.5°" Gaussian or icosahedral grid is a little off it.
_TOLERANCE = 1.05

PERHAPS_MEANS = (
    " The steps are a day or more apart, as in daily means, on which storms are missed. Say what period each "
    "value covers, as in --accumulation 24h or --accumulation instant."
)


@lru_cache(4)
def _cached_spacing(grid: Grid) -> float:
    return grid.spacing_degrees()


def spacing_degrees(olr: xr.DataArray) -> float:
    """The typical distance between cells along the coarser axis, or NaN for a single cell."""
    return _cached_spacing(grid_of(olr))


def check_scorable(olr: xr.DataArray, *, max_spacing_degrees: float, max_averaging_hours: float) -> None:
    """Raise InputError with every cause for which the field cannot be scored."""
    causes = []
    if (spacing := spacing_degrees(olr)) > max_spacing_degrees * _TOLERANCE:
        causes.append(
            f"The grid is too coarse: its spacing is {spacing:.3g}°, and the model needs "
            f"{max_spacing_degrees:g}° or finer. Use finer output; interpolating this field would not bring "
            "the storms back."
        )
    hours = olr.attrs["averaging_hours"]
    needed = f"the model needs snapshots, or means over {max_averaging_hours:g} hours or less."
    if isnan(hours):
        causes.append(
            f"The values are means over an unstated period, and {needed} Give it, as in --accumulation 3h."
        )
    elif hours > max_averaging_hours * _TOLERANCE:
        causes.append(
            f"The values are {_means_over(hours)}, which smear moving storms, and {needed} Use more frequent "
            "output, or all the steps of a forecast in one file."
        )
    try:
        regridder_for(olr)
    except InputError as error:
        causes.append(str(error))
    if causes:
        raise InputError(" ".join(causes))
    if olr.attrs["conversion"].endswith(PERHAPS_MEANS):
        _warn_of_means(olr.attrs.get("source") or "The field")


# Cached, because a long file is checked again with each block of its steps.
@lru_cache(1024)
def _warn_of_means(source: str) -> None:
    logging.getLogger(__name__).warning("%s:%s", source, PERHAPS_MEANS)


def _means_over(hours: float) -> str:
    name = "daily " if hours == 24 else "monthly " if 28 * 24 <= hours <= 31 * 24 else ""
    return f"{name}means over {hours:.4g} hours"
