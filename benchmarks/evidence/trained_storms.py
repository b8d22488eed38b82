"""Which storms appear in the training files."""

from functools import cache
from pathlib import Path

import pandas as pd
import xarray as xr

from benchmarks.evidence.scored import tracks_for
from tcdetect.evaluation.matching import HIT_KM, pair_up
from tcdetect_training.data.folder import data_files

_PLACE = {"time": "time", "center_lat": "lat", "center_lon": "lon"}


@cache
def trained_storms(data: Path) -> set[str]:
    """The identifiers of the training scenes' storms, and of every track in a training scene or field."""
    storms: set[str] = set()
    for path in data_files(data, "storms", "train"):
        storms.update(*_names(data, path).values())
    for path in data_files(data, "fields", "train"):
        with xr.open_dataset(path) as field:
            systems = tracks_for(data, path).at(field["time"])
            lat, lon = field["lat"].to_numpy(), field["lon"].to_numpy()
        inside = systems["lat"].between(lat.min(), lat.max()) & (
            (systems["lon"] - lon.min()) % 360 <= lon.max() - lon.min()
        )
        storms.update(systems["track_id"][inside])
    return storms


def trained_among_scenes(data: Path, path: Path) -> int:
    return sum(bool(names & trained_storms(data)) for names in _names(data, path).values())


def _names(data: Path, path: Path) -> dict[str, set[str]]:
    """Each storm of a file of scenes, with its own identifier and those of the tracks at its centre."""
    with xr.open_dataset(path) as stored:
        scenes = pd.DataFrame({name: stored[name].to_numpy() for name in ("storm_id", *_PLACE)}).rename(
            columns=_PLACE
        )
    names = {storm: {storm} for storm in scenes["storm_id"]}
    systems = tracks_for(data, path).at(scenes["time"].dropna())
    for scene, system in (
        pair_up(scenes, systems).query(f"km <= {HIT_KM}")[["detection", "system"]].to_numpy()
    ):
        names[scenes["storm_id"][scene]].add(systems["track_id"][system])
    return names
