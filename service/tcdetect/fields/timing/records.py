"""The time and ensemble member of each stored plane."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.packing import unpacked
from tcdetect.fields.source import Source, text_of
from tcdetect.fields.timing.clock import YEAR, Clock, holds_dates, is_characters, seconds_in

# In order of preference. WRF's `Times` is exact where its `XTIME` is rounded.
_TIME_NAMES = ("valid_time", "times", "xtime", "time", "t", "htime", "time_counter", "date", "datetime")
_REFERENCE_NAMES = ("forecast_reference_time", "reftime", "init_time", "initial_time")
_LEAD_NAMES = ("forecast_period", "step", "lead_time", "leadtime", "lead", "prediction_timedelta")
_MEMBER_NAMES = ("realization", "member", "number", "ens", "ensemble", "ensemble_member", "member_id", "mem")


@dataclass(frozen=True)
class Records:
    """One entry for each plane, in storage order. Times are seconds on `clock`."""

    time: np.ndarray
    member: np.ndarray
    member_labels: np.ndarray | None = None
    clock: Clock | None = None
    time_name: str = "time"
    lead: np.ndarray | None = None
    bounds: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def spacing(self) -> float:
        """The usual time between steps, or NaN."""
        gaps = np.diff(np.unique(self.time))
        return float(np.median(gaps)) if self.clock and gaps.size else np.nan


def time_dims(source: Source) -> set[Hashable]:
    """The dimensions along which time passes, found from metadata alone."""
    dims = {dim for dim in source.field.dims if str(dim).lower() in _TIME_NAMES}
    for name in (_time_name(source), _lead_name(source)):
        dims |= set(_own_dims(source.variables[name])) if name else set()
    return dims


def find_records(source: Source, sizes: dict[Hashable, int]) -> Records:
    """Lay the times and members out over `sizes`, the dimensions that are not horizontal."""

    def spread(dims: tuple[Hashable, ...], values: np.ndarray) -> np.ndarray:
        return xr.Variable(dims, values).set_dims(sizes).values.ravel()

    member_dim, labels, numbers = _members(source, sizes)
    along_time = [dim for dim in sizes if dim in time_dims(source)]
    for dim, size in sizes.items():
        if size > 1 and dim != member_dim and dim not in along_time:
            raise InputError(
                f"{source.name} has a dimension {dim!r} of length {size}; expected only time, ensemble "
                f"members and the horizontal ones. Select one entry first: ncks -d {dim},0 IN OUT, or "
                f".isel({dim}=0)."
            )
    member = spread(() if member_dim is None else (member_dim,), numbers)

    name, lead_name = _time_name(source), _lead_name(source)
    if name is None:
        shape = [sizes[dim] for dim in along_time]
        order = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        return Records(spread(tuple(along_time), order * YEAR), member, labels)

    variable = source.variables[name]
    clock = Clock(
        name, variable, str(source.attrs.get("calendar", source.attrs.get("config_calendar_type", "")))
    )
    time, lead = spread(_own_dims(variable), clock.seconds(variable)), None
    if lead_name:
        step = source.variables[lead_name]
        lead = spread(step.dims, _lead_seconds(step))
        if _is_reference(name, variable) or not set(step.dims) <= set(variable.dims):
            return Records(time + lead, member, labels, clock, name, lead)
    elif (start_name := _first(_dated(source), _REFERENCE_NAMES)) and start_name != name:
        start = source.variables[start_name]
        lead = time - spread(start.dims, Clock(start_name, start, clock.calendar).seconds(start))

    bounds = None
    if (stored := _bounds(source, name)) is not None:
        ends = np.sort(clock.seconds(stored), axis=-1)
        if (ends[..., 1] > ends[..., 0]).any():
            bounds = spread(variable.dims, ends[..., 0]), spread(variable.dims, ends[..., 1])
    return Records(time, member, labels, clock, name, lead, bounds)


def _own_dims(variable: xr.Variable) -> tuple[Hashable, ...]:
    return variable.dims[:-1] if is_characters(variable) else variable.dims


def _first(variables: dict[str, xr.Variable], wanted: tuple[str, ...]) -> str | None:
    """The variable whose name, or else whose standard name, comes first in `wanted`."""
    by_name = {text_of(variable, "standard_name"): name for name, variable in variables.items()}
    by_name |= {name.lower(): name for name in variables}
    return next((by_name[name] for name in wanted if name in by_name), None)


def _dated(source: Source) -> dict[str, xr.Variable]:
    dims = set(source.field.dims)
    return {
        name: variable
        for name, variable in source.variables.items()
        # A time for every cell is a satellite's scan time.
        if holds_dates(variable) and set(_own_dims(variable)) < dims and len(_own_dims(variable)) <= 2
        if variable.dtype.kind not in "SU" or name.lower() in _TIME_NAMES
    }


def _time_name(source: Source) -> str | None:
    dated = _dated(source)
    axes = (
        name
        for name, variable in dated.items()
        if variable.dims == (name,) and name.lower() not in _MEMBER_NAMES and name != "expver"
        if variable.dtype.kind != "O" or hasattr(variable[:1].values.flat[0], "year")
    )
    return _first(dated, _TIME_NAMES) or next(axes, None) or _first(dated, _REFERENCE_NAMES)


def _is_reference(name: str, variable: xr.Variable) -> bool:
    return name != "valid_time" and _first({name: variable}, _REFERENCE_NAMES) is not None


def _lead_name(source: Source) -> str | None:
    durations = {
        name: variable
        for name, variable in source.companions().items()
        if variable.dtype.kind == "m" or seconds_in(text_of(variable, "units"))
    }
    return _first(durations, _LEAD_NAMES)


def _lead_seconds(step: xr.Variable) -> np.ndarray:
    if step.dtype.kind == "m":
        return step.values / np.timedelta64(1, "s")
    return np.round(unpacked(step) * (seconds_in(text_of(step, "units")) or 0))


def _bounds(source: Source, name: str) -> xr.Variable | None:
    time = source.variables[name]
    candidates = (text_of(time, "bounds"), text_of(time, "climatology"), f"{name}_bnds", f"{name}_bounds")
    for stored in (source.variables[other] for other in candidates if other in source.variables):
        ends = [dim for dim in stored.dims if dim not in time.dims]
        if stored.ndim == time.ndim + 1 and len(ends) == 1 and stored.sizes[ends[0]] == 2:
            return stored.transpose(*time.dims, *ends)
    return None


def _members(
    source: Source, sizes: dict[Hashable, int]
) -> tuple[Hashable | None, np.ndarray | None, np.ndarray]:
    """The dimension along which the member changes, the members' labels, and each entry's member."""
    candidates = {str(dim): xr.Variable(dim, np.arange(size)) for dim, size in sizes.items()}
    candidates |= {
        name: other
        for name, other in source.companions().items()
        if other.ndim == 1 and other.dims[0] in sizes
    }
    if name := _first(candidates, _MEMBER_NAMES):
        (dim,), labels = candidates[name].dims, candidates[name].values
        if dim not in time_dims(source):
            return dim, labels, np.arange(labels.size)
        labels, numbers = np.unique(labels, return_inverse=True)
        if labels.size > 1:
            return dim, labels, numbers
    return None, None, np.array(0)
