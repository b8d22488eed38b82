"""Reading what `tcdetect score` wrote."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.batch.inputs import signature
from tcdetect.batch.record import DETECTIONS, MAPS, TRACKS, Entry, Record
from tcdetect.batch.tasks import join_maps
from tcdetect.errors import InputError
from tcdetect.fields import open_field
from tcdetect.fields.formats import reporting_damage
from tcdetect.outputs import ATTRIBUTES
from tcdetect.storms import read_detections
from tcdetect.storms.calendars import from_seconds, to_seconds


@dataclass(frozen=True)
class MapFile:
    path: Path
    input: Path
    steps: range  # their places along the time of `open_field(input)`


class OutputFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.record = Record.load(self.path)
        if not self.record.finished:
            raise InputError(
                f"{self.path} holds a run that has not finished. Wait for it, or run the same `tcdetect "
                "score` again to resume."
            )
        self.calendar = self.record.calendar

    def detections(self) -> pd.DataFrame:
        return read_detections(self.path / DETECTIONS, self.calendar)

    def tracks(self) -> pd.DataFrame:
        return read_detections(self.path / TRACKS, self.calendar)

    def times(self) -> np.ndarray:
        """Every time that was scored, in order, without opening a map."""
        return from_seconds(self._seconds(), self.calendar)

    def members_scored(self, members: list[Any]) -> np.ndarray:
        """Whether each of these members has a map at each of `times()`: (time, member)."""
        seconds = self._seconds()
        scored = np.zeros((len(seconds), len(members)), dtype=bool)
        for entry in self.record.published:
            columns = np.flatnonzero([member in (entry.members or ()) for member in members])
            scored[np.ix_(np.searchsorted(seconds, entry.seconds or ()), columns)] = True
        return scored

    def scored_fraction(self) -> xr.DataArray:
        """The share of each field's windows that were scored: (time[, member]), as in `maps()`."""
        with self.maps() as maps:
            return maps["scored_fraction"].compute()

    def map_files(self) -> list[MapFile]:
        """By the first time of their input."""
        return [file for entry in self.record.published for file in self._files_of(entry)]

    def input_at(self, time: Any = None, member: Any = None) -> Path:
        """The input that holds a time and member of `maps()`. Either may be left out."""
        second = None if time is None else to_seconds(pd.Series([time]), self.calendar)[0][0]
        for entry in self.record.published:
            has_time = second is None or second in (entry.seconds or ())
            if has_time and (member is None or member in (entry.members or ())):
                return entry.path
        raise InputError(f"{self.path} has no map for {time}; expected one of its times and members.")

    def open_input(self, path: Path) -> xr.DataArray:
        """An input's OLR as it was scored. Raises InputError if the input has changed since."""
        scored = {entry.path: entry.signature for entry in self.record.inputs}
        if path.exists() and signature(path) != scored.get(path):
            raise InputError(f"{path} has changed since it was scored. Score it again.")
        return open_field(path, **self.record.settings.reading.model_dump())

    def maps(self) -> xr.Dataset:
        """All maps in time order, as Dask arrays, with the first file's attributes. Close it after use."""
        entries = self.record.published
        opened = {entry.path: [_open(file.path) for file in self._files_of(entry)] for entry in entries}
        files = [maps for parts in opened.values() for maps in parts]
        self._check_alike({path: parts[0] for path, parts in opened.items()})
        ensembles: dict[Hashable, list[xr.Dataset]] = {}
        for entry in entries:
            maps = join_maps(opened[entry.path], "time")
            maps = maps.assign_coords(time=entry.seconds) if entry.seconds else maps
            ensembles.setdefault(tuple(entry.members or ()), []).append(maps)
        series = [join_maps(same_members, "time") for same_members in ensembles.values()]
        maps = reduce(xr.Dataset.combine_first, series).assign_attrs(files[0].attrs)
        maps["scored_fraction"] = maps["scored_fraction"].fillna(0)
        if "time" in maps.coords:
            maps = maps if maps.indexes["time"].is_monotonic_increasing else maps.sortby("time")
            times = from_seconds(maps["time"], self.calendar)
            maps = maps.assign_coords(time=("time", times, {"standard_name": "time", "axis": "T"}))

        def close() -> None:
            for file in files:
                file.close()

        maps.set_close(close)
        return maps

    def _seconds(self) -> np.ndarray:
        return np.unique([second for entry in self.record.published for second in entry.seconds or ()])

    def _files_of(self, entry: Entry) -> list[MapFile]:
        named = zip(entry.maps, entry.parts, strict=True)
        return [MapFile(self.path / MAPS / name, entry.path, steps) for name, steps in named]

    def _check_alike(self, maps: dict[Path, xr.Dataset]) -> None:
        (first_path, first), *others = maps.items()
        for path, other in others:
            same_region = all(first.indexes[axis].equals(other.indexes[axis]) for axis in ("lat", "lon"))
            if not same_region or ("time" in first.coords) != ("time" in other.coords):
                raise InputError(
                    f"The maps of {first_path} and {path} do not join; expected the same region, and times "
                    f"in both or neither. Use one file in {self.path / MAPS}, or score them into separate "
                    "folders."
                )


def _open(path: Path) -> xr.Dataset:
    if not path.is_file():
        raise InputError(f"{path} is missing. Run the same `tcdetect score` again to restore it.")
    with reporting_damage(path.name):
        # The record has the times, in one unit for all files.
        maps = xr.open_dataset(path, engine="netcdf4", chunks=-1, decode_times=False)
    if "scored_fraction" not in maps:
        share = maps["detected"].notnull().mean(("lat", "lon")).astype(np.float32)
        maps["scored_fraction"] = share.drop_attrs().assign_attrs(ATTRIBUTES["scored_fraction"])
    return maps
