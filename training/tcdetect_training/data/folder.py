"""The data folder: its files, what is known of their images, and the frames of its fields."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect.evaluation.labels import given_winds
from tcdetect.fields import open_field, regridder_for
from tcdetect.fields.patches import Patches
from tcdetect.grades import one_minute_wind
from tcdetect.inference.gaps import fill_gaps
from tcdetect.lattice import PIXEL_DEGREES, STRIDE, WINDOW, Region
from tcdetect.sphere import distance_km, wrap_longitude
from tcdetect.tables.ticks import calendar_of

CLEAR_OF_TRACKS_KM = 600
# A system is there for a while before its track begins and after it ends.
TRACK_SLACK = np.timedelta64(24, "h")


class LabelledFrame(NamedTuple):
    """One step of a field, with what the tracks say of its windows. OLR is in W m-2."""

    time: np.datetime64
    olr: np.ndarray  # on the model's grid, with its gaps
    filled: np.ndarray
    negatives: np.ndarray  # (row, column): True where a window is a safe negative
    systems: pd.DataFrame  # those whose nearest window can be scored, with their pixels `y` and `x`


def read_frames(path: Path, tracks: BestTracks) -> Iterator[LabelledFrame]:
    """The steps of one dated series of fields, read one at a time."""
    with open_field(path) as field:
        regrid = regridder_for(field)
        if "member" in field.dims or "time" not in field.coords:
            raise InputError(
                f"{path} has several members, or no dates; expected one series to match with the tracks. "
                "Select a member, or add its times."
            )
        region = regrid.region
        for time, step in zip(field["time"].to_numpy(), field, strict=True):
            olr = regrid(step.to_numpy())
            filled, scorable = fill_gaps(olr)
            negatives = scorable & clear_of(tracks.near(time, TRACK_SLACK), region.lat, region.lon)
            yield LabelledFrame(
                time, olr, filled, negatives, _placed(tracks.at(time), region, scorable & regrid.inside)
            )


def clear_of(positions: pd.DataFrame, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """(lat, lon): True where a place, in degrees, is far enough from all `positions` to be a negative."""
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


def data_files(data: Path, kind: str, split: str) -> list[Path]:
    """Files such as storms/westpac-train-a.nc, where the split is a whole word of the name."""
    paths = sorted((data / kind).glob("*.nc"))
    if kind == "patches":
        # Folders of TIFFs: the competition's own train/, or such as patches/nicam-train/.
        paths += [path for path in (data / split, *sorted((data / kind).glob("*"))) if path.is_dir()]
    return [path for path in paths if split in path.stem.split("-")]


def tracks_for(path: Path, field: Path) -> BestTracks:
    """Tracks in the calendar that their file states, or else in this field's."""
    with open_field(field) as olr:
        return BestTracks(read_best_tracks(path, calendar=calendar_of(olr.coords.get("time", []))))


def tracks_in(data: Path) -> BestTracks:
    """The best tracks of the `data` folder."""
    return BestTracks(read_best_tracks(data / "tracks.csv"))


def truth_of(patches: Patches, path: Path) -> pd.DataFrame:
    """What the file knows of each image, with `wind` (10-minute) and `wind_1min` in knots or NaN.

    `wind_1min` is converted, except for the scenes in the data folder's SOURCE-1min-winds.csv.
    """
    truth = patches.truth.assign(wind=patches.truth.get("wind", np.nan))
    truth["wind_1min"] = one_minute_wind(truth["wind"], 10)
    if path.is_dir():
        return truth
    with xr.open_dataset(path) as stored:
        names = ("storm_id", "time", "center_lat", "center_lon")
        truth = truth.assign(
            **{n: stored[n].to_numpy() for n in names if n in stored and stored[n].ndim == 1}
        )
    table = path.parent.with_name(f"{path.stem.split('-')[0]}-1min-winds.csv")
    if table.exists():
        truth["wind_1min"] = given_winds(truth, table).fillna(truth["wind_1min"])
    return truth


def storms_in(truth: pd.DataFrame) -> int:
    """One storm's frames are nearly alike, so they count once. An image without a `storm_id` counts alone."""
    named = truth.reindex(columns=["storm_id"])["storm_id"].replace("", np.nan)
    return named.nunique() + int(named.isna().sum())
