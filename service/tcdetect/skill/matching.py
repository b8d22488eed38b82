"""Pairing detections with the systems that best tracks put in the same frame."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.lattice import GLOBAL_COLUMNS, HALF_WINDOW_DEGREES, MAX_LATITUDE, STRIDE_DEGREES
from tcdetect.skill.truth import BestTracks
from tcdetect.sphere import distance_km, wrap_longitude

HIT_KM = 300
FALSE_KM = 500


def systems_in(maps: xr.Dataset, tracks: BestTracks) -> pd.DataFrame:
    """Every tracked system in each scored frame and member. `inside` tells those that can count."""
    if "time" not in maps.coords or maps["time"].dtype.kind != "M":
        raise InputError(
            "The field has no dates in the real calendar, so it cannot be matched to best tracks."
        )
    times = maps["time"].to_numpy()
    if (unreached := tracks.unreached(times)).size:
        first, last = (str(time)[:10] for time in (unreached.min(), unreached.max()))
        raise InputError(
            f"The best tracks do not reach the field's dates, {first} to {last}, so every detection then "
            "would count as false. Give tracks for that period, or leave it out."
        )
    systems = tracks.at(times)
    steps = [dim for dim in ("time", "member") if dim in maps.dims]
    covered = maps["probability"].notnull().any(steps).transpose("lat", "lon").compute()
    systems["inside"] = _well_inside(systems, covered, maps.attrs)
    return systems.merge(scored_frames(maps), on="time")


def scored_frames(maps: xr.Dataset) -> pd.DataFrame:
    """The `time`, and any `member`, of the frames that are not wholly missing, as in a satellite's outage."""
    scored = maps["probability"].notnull().any(["lat", "lon"]).to_series()
    return scored[scored].index.to_frame(index=False).astype({"time": "M8[s]"})


def pair_up(detections: pd.DataFrame, systems: pd.DataFrame) -> pd.DataFrame:
    """The pairs within 500 km: the row positions `detection` and `system`, and `km`."""
    keys = ["time", "member"] if "member" in systems else ["time"]
    left, right = (
        table[keys].astype({"time": "M8[s]"}).assign(**{name: np.arange(len(table))})
        for name, table in (("detection", detections), ("system", systems))
    )
    pairs = left.merge(right, on=keys)[["detection", "system"]]
    found, known = detections.iloc[pairs["detection"]], systems.iloc[pairs["system"]]
    pairs["km"] = distance_km(found["lat"], found["lon"], known["lat"], known["lon"])
    return pairs[pairs["km"] <= FALSE_KM]


def _well_inside(systems: pd.DataFrame, covered: xr.DataArray, attrs: dict[Any, Any]) -> np.ndarray:
    """Within 45° of the equator and half a window inside the field, which need not be a rectangle."""
    south, north, west, east = attrs["input_south_north_west_east"]
    lat, lon = systems["lat"].to_numpy(), systems["lon"].to_numpy()
    inside = (abs(lat) <= MAX_LATITUDE) & (np.minimum(lat - south, north - lat) >= HALF_WINDOW_DEGREES)
    height, width = covered.shape
    if width != GLOBAL_COLUMNS:
        inside &= abs(wrap_longitude(lon - (west + east) / 2)) <= (east - west) / 2 - HALF_WINDOW_DEGREES
    middle = covered["lon"].to_numpy().mean()
    rows = np.rint((lat - covered["lat"].to_numpy()[0]) / STRIDE_DEGREES).astype(int)
    columns = np.floor(wrap_longitude(lon - middle) / STRIDE_DEGREES + width / 2).astype(int)
    return inside & covered.to_numpy()[rows.clip(0, height - 1), columns.clip(0, width - 1)]
