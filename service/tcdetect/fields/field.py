"""OLR in W m-2, on its own grid, from a file or an xarray object."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from functools import partial
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tcdetect.calendars import from_seconds
from tcdetect.errors import InputError
from tcdetect.fields.formats import open_sources
from tcdetect.fields.grids.base import REACH_DEGREES
from tcdetect.fields.healpix_cells import is_healpix
from tcdetect.fields.imagers import FROM_RADIANCES
from tcdetect.fields.nests import SWEPT, is_moving, moving_coordinates, swept_edges
from tcdetect.fields.planes import (
    Converter,
    StepReader,
    dask_olr,
    is_unchanged,
)
from tcdetect.fields.source_variable import SourceVariable, sources_among
from tcdetect.fields.stored_field import StoredField
from tcdetect.fields.time import (
    ONLY_SELECTED,
    RUNNING,
    Steps,
    plan_steps,
    running_periods,
)
from tcdetect.fields.values import Quantity
from tcdetect.fields.variables import Choice
from tcdetect.notices import collected_warnings
from tcdetect.outputs import FORECAST_START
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
    grid: str | Path | None = None,
    previous: Sequence[str | Path] = (),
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
        grid: A file with the cells' positions, for ICON or MPAS output that lacks them.
        previous: The files with a forecast's step before this one's, from which running totals and means are
            differenced. Their own steps are not given.
        max_cells: The most cells that one step may have.
        max_steps: The most steps, counted as times by members.

    Returns:
        OLR as float32 in W m-2, NaN where missing, with the dimensions `time`, perhaps `member`, and the
        grid's own. Means are timed at their midpoint. The attributes `source_variable` and `conversion` say
        what was read, and how. A forecast has its start in the coordinate `forecast_reference_time`. Close
        it, or use it in a `with` block.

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
    options = ReadOptions(variable, units, accumulation, grid)
    closers: list[Callable[[], None]] = []

    def stored_in(name: str | Path) -> StoredField:
        sources, close = open_sources(Path(name).expanduser())
        closers.append(close)
        return StoredField.among(sources, options, max_cells, max_steps)

    with ExitStack() as on_failure:
        on_failure.callback(_close_all, closers)
        stored = stored_in(path)
        # What is wrong with those files is told when they are opened for their own steps.
        with collected_warnings():
            earlier = [stored_in(name) for name in previous]
        olr = _build(stored, options, earlier)
        on_failure.pop_all()
    olr.attrs["source"] = Path(path).name
    olr.set_close(partial(_close_all, closers))
    return olr


def _close_all(closers: list[Callable[[], None]]) -> None:
    for close in closers:
        close()


def as_olr(
    data: xr.Dataset | xr.DataArray,
    *,
    variable: str | None = None,
    units: str | None = None,
    accumulation: str | None = None,
    grid: str | Path | None = None,
) -> xr.DataArray:
    """Give what `open_field` gives, from an xarray object. It can be applied to its own result.

    Args:
        data: A field with its coordinates. A Dataset is safer than a DataArray, which loses the time's bounds
            and the file's attributes. It is not changed, and Dask arrays stay lazy.
        variable: The variable of a Dataset to read. By default, the one that is known as OLR.
        units: Its units, where its own are absent or wrong: "W m-2", "J m-2", "K" or "degC".
        accumulation: The period that each value covers: a length such as "3h", "since-start" or "instant".
        grid: A file with the cells' positions, as for `open_field`.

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
        if is_unchanged(data.variable) and (units, accumulation, grid) == (None,) * 3 and _is_placed(data):
            return _time_first(data)
        variable = "the field" if data.name is None else str(data.name)
        coords = {str(key): coord for key, coord in data.coords.variables.items()}
        sources = [SourceVariable(variable, data.variable, coords, {})]
    else:
        raise InputError(
            f"Got a {type(data).__name__}; expected an xarray Dataset or DataArray. Open a file with "
            "open_field."
        )
    options = ReadOptions(variable, units, accumulation, grid)
    olr = _build(StoredField.among(sources, options, MAX_CELLS, MAX_STEPS), options)
    olr.attrs.setdefault("source", Path(data.encoding.get("source", "")).name)
    return olr


def _is_placed(olr: xr.DataArray) -> bool:
    """Whether the user's own handling has left the dimensions and coordinates as `open_field` makes them."""
    if "crs" in olr.coords and is_healpix(olr["crs"].variable):
        is_whole = olr.sizes.get("cell") == 12 * olr["crs"].attrs.get("healpix_nside", 0) ** 2
        return (is_whole or "cell" in olr.indexes) and set(olr.dims) <= {"time", "member", "cell"}
    names = ("y", "x") if "crs" in olr.coords else ("lat", "lon")
    if not all(name in olr.coords and olr[name].ndim for name in names):
        return False
    if is_moving(olr) and SWEPT not in olr.attrs:
        return False
    return set(olr.dims) <= {"time", "member"}.union(*(olr[name].dims for name in names))


def _time_first(olr: xr.DataArray) -> xr.DataArray:
    if "time" not in olr.dims:
        olr = olr.expand_dims("time")
    leading = ("time", "member") if "member" in olr.dims else ("time",)
    return olr if olr.dims[: len(leading)] == leading else olr.transpose(*leading, ...)


def _build(stored: StoredField, options: ReadOptions, previous: Sequence[StoredField] = ()) -> xr.DataArray:
    choice, records, planes, grid = stored.choice, stored.records, stored.planes, stored.grid
    baselines, others = stored.baselines_in(previous)
    are_sums, is_dask = choice.unit.quantity is Quantity.ENERGY, bool(choice.source.field.chunks)
    steps = plan_steps(choice.source.name, records, stored.periods, are_sums, baselines)

    leading: dict[Hashable, np.ndarray | None] = {"time": steps.dates}
    if records.member_labels is not None:
        leading["member"] = records.member_labels
    converter = Converter(choice, steps, planes.packing, _within_reach(grid, stored.dims), others)
    reader, shape = StepReader(planes, converter, others), steps.record.shape[: len(leading)]
    values = dask_olr(planes, converter, shape) if is_dask else reader.lazy_olr(shape)
    olr = xr.DataArray(
        xr.Variable((*leading, *stored.dims), values),
        coords={**{dim: labels for dim, labels in leading.items() if labels is not None}, **grid},
        name="olr",
        attrs=_attrs(choice, steps, told=options.accumulation is not None, projected="crs" in grid),
    )
    if records.clock and stored.starts is not None and (starts := steps.by_time(stored.starts)) is not None:
        olr.coords[FORECAST_START] = "time", from_seconds(starts, records.clock.calendar)
    if stored.nest:
        places = planes.places_along(stored.nest.moves_along, steps.record.max(axis=1))
        olr = olr.assign_coords(moving_coordinates(stored.nest, places))
        olr.attrs[SWEPT] = swept_edges(olr)
    olr.encoding[ONLY_SELECTED] = True
    if records.clock and (running := running_periods(stored.periods, stored.starts)):
        olr.encoding[RUNNING] = running
    if records.first_member is not None:
        olr.attrs["first_member"] = records.first_member
    if not is_dask and stored.cells <= _MOST_CELLS_CHECKED_AT_ONCE:
        reader.check()
    return olr


def _within_reach(grid: dict[str, xr.Variable], dims: tuple[Hashable, ...]) -> tuple[slice, ...]:
    """The rows that windows can cover. Beyond them a flat area does no harm, and a pole's row is one."""
    if "lat" not in grid or grid["lat"].dims != ("lat",):
        return ()
    rows = np.flatnonzero(abs(grid["lat"].values) <= REACH_DEGREES + 1)
    span = slice(rows[0], rows[-1] + 1) if rows.size else slice(0)
    return tuple(span if dim == "lat" else slice(None) for dim in dims)


def _attrs(choice: Choice, steps: Steps, told: bool, projected: bool) -> dict[str, Any]:
    hours = steps.averaging_hours
    if isnan(hours):
        timing = "over an unstated period"
    else:
        timing = f"means over {'up to ' * steps.differenced}{hours:.4g} h" if hours else "taken as snapshots"
    undone = ", from the differences between running values" * steps.differenced
    calibration = "Radiances, by the file's Planck constants. " * (
        FROM_RADIANCES in choice.source.field.attrs
    )
    attrs = {
        "standard_name": "toa_outgoing_longwave_flux",
        "units": "W m-2",
        "source_variable": choice.source.name,
        "conversion": f"{calibration}{_CONVERSIONS[choice.unit.quantity]}; {timing}{undone}.",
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
