"""The time and ensemble member of each stored plane."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from tcdetect.calendars import YEAR, Clock
from tcdetect.errors import InputError
from tcdetect.fields.packing import unpacked
from tcdetect.fields.source_variable import SourceVariable, strings_of, text_of
from tcdetect.fields.time import axes
from tcdetect.fields.time.members import find_members


@dataclass(frozen=True)
class Records:
    """One entry for each plane, in storage order. Times are seconds on `clock`."""

    time: np.ndarray
    member: np.ndarray
    member_labels: np.ndarray | None = None
    first_member: Any = None
    clock: Clock | None = None
    time_name: str = "time"
    lead: np.ndarray | None = None
    bounds: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def spacing(self) -> float:
        """The usual time between steps, or NaN."""
        gaps = np.diff(np.unique(self.time))
        return float(np.median(gaps)) if self.clock and gaps.size else np.nan


def find_records(source: SourceVariable, sizes: dict[Hashable, int]) -> Records:
    """Lay the times and members out over `sizes`, the dimensions that are not horizontal."""

    def spread(dims: tuple[Hashable, ...], values: np.ndarray) -> np.ndarray:
        return xr.Variable(dims, values).set_dims(sizes).values.ravel()

    name, lead_name = axes.time_name(source), axes.lead_name(source)
    _check_understood(source, name, lead_name)
    members = find_members(source, sizes)
    along_time = [dim for dim in sizes if dim in axes.time_dims(source)]
    for dim, size in sizes.items():
        if size > 1 and dim not in members.dims and dim not in along_time:
            raise InputError(
                f"{source.name} has a dimension {dim!r} of length {size}; expected only time, ensemble "
                f"members and the horizontal ones. If it is a time or a lead, give it CF units and a "
                f"standard name. Otherwise select one entry: ncks -d {dim},0 IN OUT, or .isel({dim}=0)."
            )
    shape = [sizes[dim] for dim in along_time]
    order = spread(tuple(along_time), np.arange(np.prod(shape, dtype=int)).reshape(shape))
    records = Records(order * YEAR, spread(members.dims, members.places), members.labels, members.first)
    if name is None:
        return records

    variable = source.variables[name]
    calendar = str(source.attrs.get("calendar", source.attrs.get("config_calendar_type", "")))
    clock = _clock_of(variable.attrs.get("attribute", name), variable, calendar)
    time, lead, ends = spread(axes.own_dims(variable), clock.seconds(_times(variable))), None, None
    if lead_name:
        step = source.variables[lead_name]
        lead = spread(step.dims, _lead_seconds(lead_name, step, step))
    elif (start_name := axes.start_name(source)) and start_name != name:
        start = source.variables[start_name]
        started = _clock_of(start_name, start, clock.calendar).seconds(_times(start))
        lead = time - spread(axes.own_dims(start), started)

    if lead is not None and lead_name and axes.lead_is_added(source, name, lead_name):
        if (stored := axes.bounds_of(source, lead_name)) is not None:
            ends = [time + spread(step.dims, _lead_seconds(lead_name, step, stored[..., n])) for n in (0, 1)]
        time = time + lead
    elif (stored := axes.bounds_of(source, name)) is not None:
        ends = [spread(variable.dims, clock.seconds(_times(stored[..., n]))) for n in (0, 1)]
    bounds = (np.minimum(*ends), np.maximum(*ends)) if ends and (ends[0] != ends[1]).any() else None
    return replace(records, time=time, clock=clock, time_name=name, lead=lead, bounds=bounds)


def _clock_of(name: str, variable: xr.Variable, default_calendar: str) -> Clock:
    calendar = text_of(variable, "calendar") or text_of(variable, "calendar_type") or default_calendar
    return Clock(variable.values, calendar, name, text_of(variable, "units"))


def _times(variable: xr.Variable) -> np.ndarray:
    if variable.dtype.kind == "S":
        return strings_of(variable)
    return variable.values if variable.dtype.kind in "MOU" else unpacked(variable)


def _check_understood(source: SourceVariable, name: str | None, lead_name: str | None) -> None:
    for other, variable in axes.unexplained(source, name, lead_name).items():
        values, units = variable.values, text_of(variable, "units")
        is_number = values.dtype.kind in "iuf"
        # Neither a count of the steps nor a lead of nothing tells when they are.
        if name is None and is_number and not units and (values.ravel() == np.arange(values.size)).all():
            continue
        if name and (is_number or values.dtype.kind == "m") and not values.astype(float).any():
            continue
        found = f"{source.name} has the coordinate {other!r} ({values.flat[0]}{f' {units}' * bool(units)})"
        if name is None:
            raise InputError(
                f"{found}, which does not give its date. Expected CF times, such as 'hours since "
                "2000-01-01', or a forecast's start and lead. Correct it, or drop it to score without times."
            )
        raise InputError(
            f"{found}, which may be a lead to add to {name!r}. If it is, name it lead_time and give it units "
            "such as 'hours'. If not, drop it."
        )


def _lead_seconds(name: str, lead: xr.Variable, stored: xr.Variable) -> np.ndarray:
    """`stored` is the lead or one of its bounds, which share its units."""
    if stored.dtype.kind == "m":
        seconds = stored.values / np.timedelta64(1, "s")
    else:
        seconds = np.round(unpacked(stored) * (axes.lead_unit(name, lead) or np.nan))
    if not (np.abs(seconds) < 1e4 * YEAR).all():
        raise InputError(
            f"Some leads in {name} are missing or out of range. Correct them, or drop those steps."
        )
    return seconds
