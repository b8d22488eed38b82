"""Whether a field is fine enough, in space and in time, for a model to find the right storms in it."""

from functools import lru_cache
from math import isnan

import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.grids import Grid, grid_of
from tcdetect.fields.regridder import region_of
from tcdetect.fields.time.steps import ASK_FOR_PERIOD

# Nominal spacings are rounded: a "0.5°" Gaussian or icosahedral grid is a little off it.
_TOLERANCE = 1.05


@lru_cache(4)
def _cached_spacing(grid: Grid) -> float:
    return grid.spacing_degrees()


def spacing_degrees(olr: xr.DataArray) -> float:
    """Measure how coarse a field's grid is.

    Args:
        olr: A field from `open_field` or `as_olr`.

    Returns:
        The typical distance between cells along the coarser axis, in degrees, or NaN for a single cell.

    Examples:
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> spacing_degrees(synthetic_field(spacing=0.5, steps=1))
        0.5
    """
    return _cached_spacing(grid_of(olr))


def check_scorable(olr: xr.DataArray, *, max_spacing_degrees: float, max_averaging_hours: float) -> None:
    """Check a field against a model's limits, without reading its values.

    Args:
        olr: A field from `open_field` or `as_olr`.
        max_spacing_degrees: The coarsest grid on which the model works.
        max_averaging_hours: The longest mean on which it works.

    Raises:
        InputError: With every cause for which the field cannot be scored.

    Examples:
        >>> from tcdetect.fields import as_olr
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> olr = as_olr(synthetic_field(spacing=1, steps=1))
        >>> check_scorable(olr, max_spacing_degrees=0.5, max_averaging_hours=6)  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        tcdetect.errors.InputError: The grid is too coarse: its spacing is 1°, and the model needs 0.5° ...
    """
    causes = limits_passed(
        olr, max_spacing_degrees=max_spacing_degrees, max_averaging_hours=max_averaging_hours
    )
    try:
        region_of(olr)
    except InputError as error:
        causes.append(error.marked)
    if causes:
        raise InputError(" ".join(causes))


def limits_passed(olr: xr.DataArray, *, max_spacing_degrees: float, max_averaging_hours: float) -> list[str]:
    """Say which of a model's limits a field is past.

    Args:
        olr: A field from `open_field` or `as_olr`.
        max_spacing_degrees: The coarsest grid on which the model works.
        max_averaging_hours: The longest mean on which it works.

    Returns:
        A message for each such limit.

    Examples:
        >>> from tcdetect.fields import as_olr
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> olr = as_olr(synthetic_field(spacing=1, steps=1))
        >>> limits_passed(olr, max_spacing_degrees=1, max_averaging_hours=24)
        []
    """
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
            "The values cover an unstated period: they are called means, or are at regular steps of a day or "
            f"more, as daily means are. Long means smear moving storms, and {needed} {ASK_FOR_PERIOD}"
        )
    elif is_too_long(hours, max_averaging_hours):
        causes.append(
            f"The values are {_means_over(hours)}, which smear moving storms, and {needed} Use more frequent "
            "output, or all the steps of a forecast together."
        )
    return causes


def is_too_long(hours: float, max_averaging_hours: float) -> bool:
    return hours > max_averaging_hours * _TOLERANCE


def _means_over(hours: float) -> str:
    name = "daily " if hours == 24 else "monthly " if 28 * 24 <= hours <= 31 * 24 else ""
    return f"{name}means over {hours:.4g} hours"
