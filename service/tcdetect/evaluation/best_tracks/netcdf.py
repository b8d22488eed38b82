"""Tracks in NetCDF: a list of points, CF's ragged arrays, storm × time, or one storm to a file."""

from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.errors import InputError, TooLargeError
from tcdetect.fields.formats import netcdf_dataset, reporting_damage
from tcdetect.tables.sheet import Headings, Sheet

# All of IBTrACS has 5 million places, most of them padding.
MOST_POINTS = 20_000_000
_ROLES = {
    "track_id": ("trajectory_id",),
    "time": ("time",),
    "lat": ("latitude",),
    "lon": ("longitude",),
    "wind": ("tropical_cyclone_maximum_sustained_wind_speed", "wind_speed"),
}


def read_netcdf(path: Path, headings: Headings) -> Sheet:
    """A patient sheet with a row for each point that is not padding."""
    with reporting_damage(path.name):
        file = netcdf_dataset(path, cache=False, create_default_indexes=False)
    with file:
        variables = _wanted(path.name, file, headings)
        lat = next(variables[heading] for heading in headings["lat"] if heading in variables)
        if lat.size > MOST_POINTS:
            raise TooLargeError(f"{path.name} has {lat.size:,} points; the limit is {MOST_POINTS:,}.")
        with reporting_damage(path.name):
            kept = np.flatnonzero(lat.notnull().to_numpy())
        places = dict(zip(lat.dims, np.unravel_index(kept, lat.shape or (1,)), strict=False))
        places |= _ragged_places(path.name, file, places)
        columns, units = {}, {}
        for heading, variable in variables.items():
            if set(variable.dims) <= set(places):
                with reporting_damage(path.name):
                    values = variable.to_numpy()[tuple(places[dim] for dim in variable.dims)]
                values, units[heading] = _decoded(path.name, np.broadcast_to(values, kept.shape), variable)
                if " since " in str(variable.attrs.get("units")):
                    columns["calendar"] = np.full(len(kept), _calendar(variable))
                columns[heading] = _as_text(values)
        # CLIMADA keeps a storm's identifier and its wind's unit in the file's attributes.
        stated = {key.lower(): str(value) for key, value in file.attrs.items()}
        for column in ("track_id", "wind_unit"):
            if not columns.keys() & set(headings[column]):
                columns |= {key: np.full(len(kept), stated[key]) for key in headings[column] if key in stated}
        if not columns.keys() & set(headings["track_id"]) and lat.ndim == 2:
            storms = next(iter(variables.get("time", lat).dims[:-1] or set(lat.dims) - {"time"}))
            columns["track_id"] = _as_text(places[storms])
    cells = pd.DataFrame(columns, kept, dtype=str)
    return Sheet(path.name, cells, headings, units, patient=True, row_word="point")


def _wanted(name: str, file: xr.Dataset, headings: Headings) -> dict[str, xr.Variable]:
    """By their names in any letter case, or else by their roles in CF."""
    named = {str(key).lower(): variable for key, variable in file.variables.items()}
    wanted = {heading: named[heading] for heading in chain(*headings.values()) if heading in named}
    for column, roles in _ROLES.items():
        found = [v for v in named.values() if v.attrs.get("cf_role", v.attrs.get("standard_name")) in roles]
        if len(found) == 1 and (column == "track_id" or not wanted.keys() & set(headings[column])):
            wanted.setdefault(column, found[0])
        if column != "track_id" and not wanted.keys() & {*headings[column], *["year"] * (column == "time")}:
            raise InputError(
                f"{name} has no {column} of tracks among {', '.join(list(named)[:30])}; expected a variable "
                f"named {' or '.join(headings[column][:3])}. Give a track file, or rename the variable."
            )
    if "time" in wanted and "since" in wanted["time"].attrs.get("units", ""):
        wanted.pop("iso_time", None)
    return wanted


def _ragged_places(name: str, file: xr.Dataset, places: dict) -> dict:
    """Each point's place along the dimension of tracks, where a ragged array has one."""
    for key, variable in file.variables.items():
        if variable.ndim != 1:
            continue
        if "instance_dimension" in variable.attrs and variable.dims[0] in places:
            return {variable.attrs["instance_dimension"]: variable.to_numpy()[places[variable.dims[0]]]}
        # TRACK's files do not all mark their counts.
        along = variable.attrs.get("sample_dimension", "record" if key == "NUM_PTS" else None)
        if along in places:
            ends = np.cumsum(variable.to_numpy())
            if ends[-1:].sum() != file.sizes[along]:
                raise InputError(
                    f"In {name}, {key} adds up to {ends[-1:].sum():g} points, and the file has "
                    f"{file.sizes[along]}. If it was cut to a part, give the whole file."
                )
            return {variable.dims[0]: np.searchsorted(ends, places[along], side="right")}
    return {}


def _calendar(variable: xr.Variable) -> str:
    return str(variable.attrs.get("calendar", variable.attrs.get("time_calendar", "standard"))).strip()


def _decoded(name: str, values: np.ndarray, variable: xr.Variable) -> tuple[np.ndarray, str]:
    """The values, with CF's times as dates, and their unit."""
    unit = str(variable.attrs.get("units", ""))
    if " since " not in unit:
        return values, unit.lower()
    calendar, known = _calendar(variable), pd.notna(values)
    coded = xr.Variable("point", values[known], {"units": unit, "calendar": calendar})
    try:
        dates = xr.coders.CFDatetimeCoder().decode(coded).to_numpy()
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{name} has times in {unit!r} of the {calendar} calendar, which give no dates. Correct them."
        ) from error
    if dates.dtype.kind == "M":
        dates = (dates + np.timedelta64(500, "ms")).astype("M8[s]")
    text = np.full(len(values), "", dtype=object)
    text[known] = _as_text(dates)
    return text, "utc"


def _as_text(values: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(values.astype(object) if values.dtype.kind in "SU" else values)
    text = [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in np.asarray(distinct)]
    # A missing value has the code -1.
    return np.array([cell.strip() for cell in text] + [""], dtype=object)[codes]
