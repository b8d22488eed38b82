"""Which variables hold a field's time, its forecast's start and its lead. No values are read."""

import re
from collections.abc import Hashable, Mapping

import xarray as xr

from tcdetect.calendars import HOUR, is_date_unit, seconds_in
from tcdetect.fields.source_variable import SourceVariable, is_characters, text_of

# Names or standard names, in order of preference. WRF's `Times` is exact where its `XTIME` is rounded.
_VALID = r"(valid|validity|verifying|verification)_?(time|date)\d*"
_TIMES = (_VALID, "times", "xtime", "time", "t", "htime", "time_counter", "date", "datetime")
_STARTS = (
    r"forecast_(reference|initial)_time|ref(erence)?_?time\d*",
    r"init|(init|initial|initiali[sz]ation|analysis|base|issue|run)_?(time|date)(\d+_hours)?",
)
_LEAD_IN_HOURS = r"(forecast|fcst|lead)_?hours?|fhr|fhour|fxx"
_LEADS = (
    r"forecast_period|step|lead(_?times?)?|prediction_timedelta",
    rf"{_LEAD_IN_HOURS}|(forecast|fcst)_?(time|step|offset|horizon|lead(_time)?)\d*|horizon|tau",
)


def holds_dates(variable: xr.Variable) -> bool:
    kind = variable.dtype.kind
    return is_date_unit(text_of(variable, "units")) if kind in "iuf" else kind in "MOSU"


def own_dims(variable: xr.Variable) -> tuple[Hashable, ...]:
    return variable.dims[:-1] if is_characters(variable) else variable.dims


def first_named(variables: Mapping[str, xr.Variable], patterns: tuple[str, ...]) -> str | None:
    """The variable whose name, or else whose standard name, matches the earliest pattern."""
    labels = [(name.lower(), name) for name in variables]
    labels += [(text_of(variable, "standard_name"), name) for name, variable in variables.items()]
    matches = (name for pattern in patterns for label, name in labels if re.fullmatch(pattern, label))
    return next(matches, None)


def time_dims(source: SourceVariable) -> set[Hashable]:
    """The dimensions along which time passes."""
    dims = {dim for dim in source.field.dims if _is_one_of(_TIMES, str(dim))}
    for name in (time_name(source), lead_name(source)):
        dims |= set(own_dims(source.variables[name])) if name else set()
    return dims


def time_name(source: SourceVariable) -> str | None:
    dated = _dated(source)
    leading = source.field.dims[:-2]
    others = [
        name
        for name, variable in dated.items()
        if variable.dims == (name,) or (set(variable.dims) <= set(leading) and "time" in name.lower())
        if variable.dtype.kind != "O" or hasattr(variable[(0,) * variable.ndim].values.item(), "year")
        if not is_start(name, variable) and not re.search("creat|process|produc|modif", name.lower())
    ]
    axis = next((name for name in others if name in dated[name].dims), None)
    alone = others[0] if len(others) == 1 else None
    starts = (name for name, variable in dated.items() if is_start(name, variable))
    return first_named(dated, _TIMES) or axis or alone or start_name(source) or next(starts, None)


def start_name(source: SourceVariable) -> str | None:
    return first_named(_dated(source), _STARTS)


def lead_name(source: SourceVariable) -> str | None:
    durations = {
        name: variable
        for name, variable in source.companions().items()
        if variable.ndim <= 2 and lead_unit(name, variable)
    }
    # GraphCast and others call the lead `time`.
    counts_from_start = "time" in durations and durations["time"].dims in ((), ("time",))
    return first_named(durations, _LEADS) or ("time" if counts_from_start else None)


def lead_unit(name: str, variable: xr.Variable) -> float | None:
    """The seconds in a unit of a duration, or None if the variable is not known to be one."""
    if variable.dtype.kind not in "iuf":
        return 1.0 if variable.dtype.kind == "m" else None
    units = text_of(variable, "units")
    return HOUR if not units and re.fullmatch(_LEAD_IN_HOURS, name.lower()) else seconds_in(units)


def is_start(name: str, variable: xr.Variable) -> bool:
    """Whether the variable is said to hold a forecast's start."""
    described = re.search(r"\b(initial|reference) time", text_of(variable, "long_name").lower())
    said = first_named({name: variable}, _STARTS) or (described and not text_of(variable, "standard_name"))
    return bool(said) and not _is_one_of((_VALID,), name)


def lead_is_added(source: SourceVariable, name: str, lead_name: str) -> bool:
    """Whether the time in `name` is a forecast's start, rather than the time at which it is valid."""
    time, lead = source.variables[name], source.variables[lead_name]
    if is_start(name, time) or (lead.size > 1 and not set(lead.dims) <= set(time.dims)):
        return True
    if name.lower() != "time" or start_name(source):
        return False
    # WeatherBench, Earth2Studio and cfgrib call the start `time`, also once a lead has been selected.
    is_apart = not set(lead.dims) & set(time.dims)
    is_cf = lead_name == "forecast_period" and not lead.ndim
    return lead_name == "prediction_timedelta" or (is_apart and not is_cf and not _is_valid(name, time))


def unexplained(source: SourceVariable, name: str | None, lead: str | None) -> dict[str, xr.Variable]:
    """The coordinates that look like times or leads and could change when the field is valid."""
    companions = source.companions()
    if name is None:
        return {
            other: variable
            for other, variable in companions.items()
            if _is_marked_as_time(variable)
            or (variable.ndim <= 1 and _is_one_of(_TIMES + _STARTS + _LEADS, other))
        }
    time = source.variables[name]
    if lead or _is_valid(name, time) or not (name.lower() == "time" or is_start(name, time)):
        return {}
    listed = source.text("coordinates").split()

    def is_duration(other: str, variable: xr.Variable) -> bool:
        is_coordinate = other.lower() in listed or variable.dims == (other,) or variable.dtype.kind == "m"
        return _is_one_of(_LEADS, other) or (is_coordinate and lead_unit(other, variable) is not None)

    return {
        other: variable
        for other, variable in companions.items()
        if variable.ndim <= 1 and is_duration(other, variable)
        if not set(variable.dims) & set(time.dims) or is_start(name, time)
    }


def bounds_of(source: SourceVariable, name: str) -> xr.Variable | None:
    """The two ends of each value's period, on a last axis."""
    time = source.variables[name]
    candidates = (text_of(time, "bounds"), text_of(time, "climatology"), f"{name}_bnds", f"{name}_bounds")
    for stored in (source.variables[other] for other in candidates if other in source.variables):
        ends = [dim for dim in stored.dims if dim not in time.dims]
        if stored.ndim == time.ndim + 1 and len(ends) == 1 and stored.sizes[ends[0]] == 2:
            return stored.transpose(*time.dims, *ends)
    return None


def _is_one_of(patterns: tuple[str, ...], name: str) -> bool:
    return any(re.fullmatch(pattern, name.lower()) for pattern in patterns)


def _is_valid(name: str, time: xr.Variable) -> bool:
    """Whether the variable is said to hold the time at which the field is valid."""
    described = re.search(r"\bvalid|\bverif", text_of(time, "long_name").lower())
    return bool(_is_one_of((_VALID,), name) or text_of(time, "standard_name") == "time" or described)


def _is_marked_as_time(variable: xr.Variable) -> bool:
    marks = (text_of(variable, "standard_name"), text_of(variable, "axis"))
    is_dated = variable.dtype.kind in "iufM" and holds_dates(variable)
    return is_dated or variable.dtype.kind == "m" or "time" in marks or "T" in marks


def _dated(source: SourceVariable) -> dict[str, xr.Variable]:
    dims = set(source.field.dims)
    return {
        name: variable
        for name, variable in source.variables.items()
        # A time for every cell is a satellite's scan time.
        if holds_dates(variable) and set(own_dims(variable)) < dims and len(own_dims(variable)) <= 2
        if variable.dtype.kind not in "SU" or _is_one_of(_TIMES + _STARTS, name)
    }
