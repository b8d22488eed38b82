"""OLR in W m-2, on its own grid, from a file or an xarray object."""

from collections.abc import Hashable
from contextlib import ExitStack
from math import isnan, prod
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tcdetect.errors import InputError, TooLargeError
from tcdetect.fields.coordinates import find_placement
from tcdetect.fields.formats import open_sources
from tcdetect.fields.grids.base import REACH_DEGREES
from tcdetect.fields.planes import (
    VERSION_DIM,
    Converter,
    Planes,
    StepReader,
    dask_olr,
    is_unchanged,
    lazy_olr,
)
from tcdetect.fields.source_variable import SourceVariable, sources_among
from tcdetect.fields.time import (
    ONLY_SELECTED,
    Steps,
    find_periods,
    find_records,
    plan_steps,
    time_dims,
    with_stated_times,
)
from tcdetect.fields.values import Quantity
from tcdetect.fields.variables import Choice, choose
from tcdetect.read_options import ReadOptions

MAX_CELLS = 200_000_000
MAX_STEPS = 5_000_000

# A step this small is checked on opening, so that most bad input fails at once.
_MOST_CELLS_CHECKED_AT_ONCE = 1_100_000
_CONVERSIONS = {
    Quantity.FLUX: "Flux in W m-2, negated if it is a net downward flux",
    Quantity.ENERGY: "Sums in J m-2, divided by their period and negated if they are net downward",
    Quantity.TEMPERATURE: "Brightness temperature, converted to OLR after Ohring et al. (1984)",
}


def open_field(
    path: str | Path,
    *,
    variable: str | None = None,
    units: str | None = None,
    accumulation: str | None = None,
    max_cells: int = MAX_CELLS,
    max_steps: int = MAX_STEPS,
) -> xr.DataArray:
    """Open the OLR in a NetCDF or GRIB file or a Zarr store. A step is read when its values are asked for.

    Args:
        path: A file, which gzip or bzip2 may have compressed, or a store's folder. It may hold a flux, sums
            of a flux over time, or 11 µm brightness temperature.
        variable: The variable to read. By default, the one that is known as OLR by its name or attributes.
        units: Its units, where the file's are absent or wrong: "W m-2", "J m-2", "K" or "degC".
        accumulation: The period that each value covers, where the file does not say: a length such as "3h",
            "since-start" for a forecast's running totals, or "instant".
        max_cells: The most cells that one step may have.
        max_steps: The most steps, counted as times by members.

    Returns:
        OLR as float32 in W m-2, NaN where missing, with the dimensions `time`, perhaps `member`, and the
        grid's own. Means are timed at their midpoint. The attributes `source_variable` and `conversion` say
        what was read, and how. Close it, or use it in a `with` block.

    Raises:
        InputError: The file cannot be read, or holds no plausible OLR with a known grid and times.
        TooLargeError: It is over `max_cells` or `max_steps`. No values have been loaded by then.

    Examples:
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> synthetic_field(spacing=0.5).rename("rlut").to_netcdf("olr.nc")
        >>> with open_field("olr.nc") as olr:
        ...     dict(olr.sizes), olr.attrs["source_variable"]
        ({'time': 4, 'lat': 72, 'lon': 108}, 'rlut')
    """
    path = Path(path).expanduser()
    sources, close = open_sources(path)
    with ExitStack() as on_failure:
        on_failure.callback(close)
        olr = _build(sources, ReadOptions(variable, units, accumulation), max_cells, max_steps)
        on_failure.pop_all()
    olr.attrs["source"] = path.name
    olr.set_close(close)
    return olr


def as_olr(
    data: xr.Dataset | xr.DataArray,
    *,
    variable: str | None = None,
    units: str | None = None,
    accumulation: str | None = None,
) -> xr.DataArray:
    """Give what `open_field` gives, from an xarray object. It can be applied to its own result.

    Args:
        data: A field with its coordinates. A Dataset is safer than a DataArray, which loses the time's bounds
            and the file's attributes. It is not changed, and Dask arrays stay lazy.
        variable: The variable of a Dataset to read. By default, the one that is known as OLR.
        units: Its units, where its own are absent or wrong: "W m-2", "J m-2", "K" or "degC".
        accumulation: The period that each value covers: a length such as "3h", "since-start" or "instant".

    Returns:
        OLR as float32 in W m-2, laid out as by `open_field`.

    Raises:
        InputError: It holds no plausible OLR with a known grid and times, or is too large.

    Examples:
        Hourly sums of the net downward flux, as ERA5 has them:

        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> flux = synthetic_field(spacing=0.5, steps=1)
        >>> olr = as_olr(-3600 * flux.drop_attrs(), units="J m-2", accumulation="1h")
        >>> np.allclose(olr, flux), olr.attrs["averaging_hours"]
        (True, 1.0)
    """
    if isinstance(data, xr.Dataset):
        sources = sources_among(data.variables, data.attrs)
    elif isinstance(data, xr.DataArray):
        if is_unchanged(data.variable) and units is None and accumulation is None and _is_placed(data):
            return _time_first(data)
        variable = "the field" if data.name is None else str(data.name)
        coords = {str(key): coord for key, coord in data.coords.variables.items()}
        sources = [SourceVariable(variable, data.variable, coords, {})]
    else:
        raise InputError(
            f"Got a {type(data).__name__}; expected an xarray Dataset or DataArray. Open a file with "
            "open_field."
        )
    olr = _build(sources, ReadOptions(variable, units, accumulation), MAX_CELLS, MAX_STEPS)
    olr.attrs.setdefault("source", Path(data.encoding.get("source", "")).name)
    return olr


def _is_placed(olr: xr.DataArray) -> bool:
    """Whether the user's own handling has left the dimensions and coordinates as `open_field` makes them."""
    names = ("y", "x") if "crs" in olr.coords else ("lat", "lon")
    if not all(name in olr.coords and olr[name].ndim for name in names):
        return False
    return set(olr.dims) <= {"time", "member"}.union(*(olr[name].dims for name in names))


def _time_first(olr: xr.DataArray) -> xr.DataArray:
    if "time" not in olr.dims:
        olr = olr.expand_dims("time")
    leading = ("time", "member") if "member" in olr.dims else ("time",)
    return olr if olr.dims[: len(leading)] == leading else olr.transpose(*leading, ...)


def _build(
    sources: list[SourceVariable], options: ReadOptions, max_cells: int, max_steps: int
) -> xr.DataArray:
    choice = choose(sources, options)
    choice = choice._replace(source=with_stated_times(choice.source))
    source, field = choice.source, choice.source.field
    placement = find_placement(source, time_dims(source))
    sizes = {dim: size for dim, size in field.sizes.items() if dim not in (*placement.dims, VERSION_DIM)}
    cells = prod(size for dim, size in field.sizes.items() if dim not in sizes)
    _check_size(source.name, cells, max_cells, "cells in a step", "Cut out a region, or coarsen it.")
    _check_size(source.name, prod(sizes.values()), max_steps, "steps", "Split it by time.")

    renamed, grid = placement.load()
    records = find_records(source, sizes)
    planes = Planes(choice, sizes, tuple(renamed))
    periods = find_periods(
        choice, records, options.accumulation, lambda record: planes.clearest(record) * choice.unit.scale
    )
    steps = plan_steps(source.name, records, periods, choice.unit.quantity is Quantity.ENERGY)

    leading: dict[Hashable, np.ndarray | None] = {"time": steps.dates}
    if records.member_labels is not None:
        leading["member"] = records.member_labels
    converter = Converter(choice, steps, planes.packing, _within_reach(grid, tuple(renamed.values())))
    make = dask_olr if field.chunks else lazy_olr
    values = make(planes, converter, steps.record.shape[: len(leading)])
    olr = xr.DataArray(
        xr.Variable((*leading, *renamed.values()), values),
        coords={**{dim: labels for dim, labels in leading.items() if labels is not None}, **grid},
        name="olr",
        attrs=_attrs(choice, steps, told=options.accumulation is not None, projected="crs" in grid),
    )
    olr.encoding[ONLY_SELECTED] = True
    if records.first_member is not None:
        olr.attrs["first_member"] = records.first_member
    if not field.chunks and cells <= _MOST_CELLS_CHECKED_AT_ONCE:
        StepReader(planes, converter).check()
    return olr


def _within_reach(grid: dict[str, xr.Variable], dims: tuple[Hashable, ...]) -> tuple[slice, ...]:
    """The rows that windows can cover. Beyond them a flat area does no harm, and a pole's row is one."""
    if "lat" not in grid or grid["lat"].dims != ("lat",):
        return ()
    rows = np.flatnonzero(abs(grid["lat"].values) <= REACH_DEGREES + 1)
    span = slice(rows[0], rows[-1] + 1) if rows.size else slice(0)
    return tuple(span if dim == "lat" else slice(None) for dim in dims)


def _check_size(name: str, count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise TooLargeError(f"{name} has {count:,} {what}; the limit is {limit:,}. {remedy}")
    if not count:
        raise InputError(f"{name} is empty: it has no {what}. Check the selection or download that made it.")


def _attrs(choice: Choice, steps: Steps, told: bool, projected: bool) -> dict[str, Any]:
    hours = steps.averaging_hours
    if isnan(hours):
        timing = "over an unstated period"
    else:
        timing = f"means over {'up to ' * steps.differenced}{hours:.4g} h" if hours else "taken as snapshots"
    undone = ", from the differences between running values" * steps.differenced
    attrs = {
        "standard_name": "toa_outgoing_longwave_flux",
        "units": "W m-2",
        "source_variable": choice.source.name,
        "conversion": f"{_CONVERSIONS[choice.unit.quantity]}; {timing}{undone}.",
        "source_units": choice.unit.name,
        "averaging_hours": hours,
        "period_stated": int(steps.period_stated),
        "step_hours": steps.step_hours,
        **({"grid_mapping": "crs"} if projected else {}),
    }
    given = choice.source.field.attrs
    if "source_variable" in given:
        kept = ["source_variable", "source_units", "source"]
        if not told and hours == given.get("averaging_hours"):
            kept += ["conversion", "period_stated", "step_hours"]
        elif "conversion" in given:
            attrs["conversion"] = f"{str(given['conversion']).partition(';')[0]}; {timing}."
        attrs |= {key: given[key] for key in kept if key in given}
    return attrs
