"""Times that a maker states apart from the field's coordinates, made into scalar coordinates."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from tcdetect.calendars import EPOCH
from tcdetect.fields.source_variable import SourceVariable, text_of
from tcdetect.fields.time.axes import is_start, lead_name, own_dims, time_name

# The keys of a time and of its period's end, in lower case: satpy's, ACDD's, NASA's and plain ones.
_SPANS = (
    ("valid_time", ""),
    ("start_time", "end_time"),
    ("time_coverage_start", "time_coverage_end"),
    ("rangebeginningdate rangebeginningtime", "rangeendingdate rangeendingtime"),
    ("nominal_product_time", ""),
    ("time", ""),
    ("datetime", ""),
)
_FORECAST_STARTS = ("initial_time", "init_time", "forecast_reference_time")
# NCL names the unit in a second attribute.
_LEADS = ("forecast_time", "forecast_hour")
_WGRIB2_ONE_FORECAST = "3"


def with_stated_times(source: SourceVariable) -> SourceVariable:
    """The same source, with any time, start or lead that its coordinates lack and its file states."""
    added: dict[str, xr.Variable] = {}

    def extended() -> SourceVariable:
        return replace(source, variables={**source.variables, **added})

    if time_name(source) is None:
        added = _of_one_entry(source)
        if time_name(extended()) is None:
            added = _forecast_start(source) or _span(source)
    if name := time_name(extended()):
        time = extended().variables[name]
        if is_start(name, time) and not lead_name(extended()):
            added |= _lead(source)
        is_one_forecast = text_of(time, "reference_time_type") == _WGRIB2_ONE_FORECAST
        if is_one_forecast and "reference_time" in time.attrs:
            added["reftime"] = xr.Variable((), time.attrs["reference_time"], {"units": EPOCH})
    return extended()


def _of_one_entry(source: SourceVariable) -> dict[str, xr.Variable]:
    """Files of one step often put the time on a dimension that the field does not have."""
    return {
        name: variable.isel(dict.fromkeys(single, 0))
        for name, variable in source.variables.items()
        if (single := [dim for dim in own_dims(variable) if variable.sizes[dim] == 1])
        if not set(variable.dims) & set(source.field.dims)
    }


def _texts(source: SourceVariable) -> list[dict[str, str]]:
    """The field's attributes and then the file's, as far as they could hold a date or a time of day."""

    def dated(attrs: Mapping[Hashable, Any]) -> dict[str, str]:
        texts = {str(key).lower(): str(value) for key, value in attrs.items() if not isinstance(value, float)}
        return {key: text for key, text in texts.items() if re.search(r"\d{4}|\d:\d\d", text)}

    return [dated(source.field.attrs), dated(source.attrs)]


def _forecast_start(source: SourceVariable) -> dict[str, xr.Variable]:
    """A start alone says nothing of when the field is valid."""
    if not (lead_name(source) or _lead(source)):
        return {}
    starts = ((key, texts[key]) for texts in _texts(source) for key in _FORECAST_STARTS if key in texts)
    return next(({key: xr.Variable((), text)} for key, text in starts), {})


def _lead(source: SourceVariable) -> dict[str, xr.Variable]:
    for attrs in (source.field.attrs, source.attrs):
        for key in (key for key in _LEADS if key in attrs and np.size(attrs[key]) == 1):
            return {key: xr.Variable((), np.ravel(attrs[key])[0], {"units": attrs.get(f"{key}_units", "")})}
    return {}


def _span(source: SourceVariable) -> dict[str, xr.Variable]:
    """One time cannot place several steps."""
    if any(size > 1 and "time" in str(dim).lower() for dim, size in source.field.sizes.items()):
        return {}
    for texts in _texts(source):
        for keys in _SPANS:
            start, end = (" ".join(texts[key] for key in part.split() if key in texts) for part in keys)
            if start:
                time = xr.Variable((), start, {"attribute": keys[0].split()[0]})
                return {"valid_time": time, "valid_time_bounds": xr.Variable("ends", [start, end or start])}
    return {}
