"""Whole fields one step at a time, with what the tracks say of their windows."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tcdetect.errors import InputError
from tcdetect.fields import open_field, regridder_for
from tcdetect.inference.gaps import fill_gaps
from tcdetect.lattice import PIXEL_DEGREES, STRIDE, WINDOW, Region
from tcdetect.skill.truth import BestTracks
from tcdetect.sphere import distance_km, wrap_longitude

CLEAR_OF_TRACKS_KM = 600
# A system is there for a while before its track begins and after it ends.
TRACK_SLACK = np.timedelta64(24, "h")


class Frame(NamedTuple):
    time: np.datetime64
    olr: np.ndarray  # on the model's grid, with its gaps
    filled: np.ndarray
    negatives: np.ndarray  # (row, column): True where a window is a safe negative
    systems: pd.DataFrame  # those whose nearest window can be scored, with their pixels `y` and `x`


def read_frames(path: Path, tracks: BestTracks) -> Iterator[Frame]:
    with open_field(path) as field:
        regrid = regridder_for(field)
        if "member" in field.dims or "time" not in field.coords or field["time"].dtype.kind != "M":
            raise InputError(
                f"{path} has several members, or no dates in the standard calendar; expected one series "
                "to match with the tracks. Select a member, or convert the calendar."
            )
        region = regrid.region
        for time, step in zip(field["time"].to_numpy(), field, strict=True):
            olr = regrid(step.to_numpy())
            filled, scorable = fill_gaps(olr)
            negatives = scorable & clear_of(tracks.near(time, TRACK_SLACK), region.lat, region.lon)
            yield Frame(
                time, olr, filled, negatives, _placed(tracks.at(time), region, scorable & regrid.inside)
            )


def clear_of(positions: pd.DataFrame, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    distances = distance_km(lat[:, None, None], lon[:, None], positions["lat"], positions["lon"])
    return distances.min(axis=-1, initial=np.inf) >= CLEAR_OF_TRACKS_KM


def _placed(systems: pd.DataFrame, region: Region, scorable: np.ndarray) -> pd.DataFrame:
    lat = systems["lat"].to_numpy()
    lon = region.lon[0] + (wrap_longitude(systems["lon"].to_numpy()) - region.lon[0]) % 360
    systems = systems.assign(
        y=(lat - region.pixel_lat[0]) / PIXEL_DEGREES, x=(lon - region.pixel_lon[0]) / PIXEL_DEGREES
    )[(region.lat[0] <= lat) & (lat <= region.lat[-1]) & (lon <= region.lon[-1])]
    rows, columns = np.rint((systems[["y", "x"]].to_numpy().T - (WINDOW - 1) / 2) / STRIDE).astype(int)
    return systems[scorable[rows, columns]]
