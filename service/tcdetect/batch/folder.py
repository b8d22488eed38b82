"""Reading what `tcdetect score` wrote."""

from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.batch.inputs import signature
from tcdetect.batch.parts import join_maps, open_map
from tcdetect.batch.record import (
    DETECTIONS,
    MAPS,
    TRACKS,
    FolderRecord,
    InputEntry,
    MemberLabel,
    member_labels,
)
from tcdetect.batch.summary import input_warnings
from tcdetect.calendars import from_seconds, to_seconds
from tcdetect.errors import InputError
from tcdetect.fields import open_field
from tcdetect.notices import warn
from tcdetect.storms import read_detections


@dataclass(frozen=True)
class MapFile:
    path: Path
    input: Path
    steps: range  # their places along the time of `open_field(input)`


class OutputFolder:
    """What `score` wrote, as tables and one series of maps.

    Args:
        path: The output folder.

    Raises:
        InputError: It is no output folder, or its run has not finished.

    Examples:
        >>> from tcdetect.batch import score
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> synthetic_field(steps=2).to_netcdf("olr.nc")
        >>> summary = score("olr.nc", "folder", model="fast")
        >>> folder = OutputFolder("folder")
        >>> with folder.maps() as maps:
        ...     maps["probability"].dims
        ('time', 'lat', 'lon')
        >>> len(folder.detections()) == summary.cyclone_detections + summary.precursor_detections
        True
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.record = FolderRecord.load(self.path)
        if not self.record.finished:
            raise InputError(
                f"{self.path} holds a run that has not finished. Wait for it, or run the same `tcdetect "
                "score` again to resume."
            )
        self.calendar = self.record.calendar

    @cached_property
    def members(self) -> list[MemberLabel]:
        """The labels of the ensemble's members, in the order of `maps()`. Empty if it is no ensemble."""
        groups = {tuple(members) for _, members in self._inputs}
        return list(groups.pop()) if len(groups) == 1 else sorted(set().union(*groups))

    def detections(self) -> pd.DataFrame:
        """The table of `find_detections`, with times in the folder's calendar."""
        return read_detections(self.path / DETECTIONS, self.calendar, self.members)

    def tracks(self) -> pd.DataFrame:
        """The table of `link_tracks`, with times in the folder's calendar."""
        return read_detections(self.path / TRACKS, self.calendar, self.members)

    def times(self) -> np.ndarray:
        """Every time that has a map, in order, without opening one."""
        return from_seconds(self._seconds(), self.calendar)

    def members_scored(self, members: list[Any]) -> np.ndarray:
        """Whether each of these members has a map at each of `times()`: (time, member)."""
        seconds = self._seconds()
        scored = np.zeros((len(seconds), len(members)), dtype=bool)
        for entry, held in self._inputs:
            columns = np.flatnonzero([member in held for member in members])
            scored[np.ix_(np.searchsorted(seconds, entry.seconds or ()), columns)] = True
        return scored

    def repeat_warnings(self) -> None:
        """Warn again of what reading the inputs warned of, such as an option that contradicts a file."""
        for sentence in input_warnings(self.record):
            warn(sentence)

    def map_files(self) -> list[MapFile]:
        """By the first time of their input."""
        return [file for entry in self.record.published for file in self._files_of(entry)]

    def input_at(self, time: Any = None, member: Any = None) -> Path:
        """The input that holds a time and member of `maps()`. Either may be left out."""
        second = None if time is None else to_seconds(pd.Series([time]), self.calendar)[0][0]
        for entry, members in self._inputs:
            has_time = second is None or second in (entry.seconds or ())
            if has_time and (member is None or member in members):
                return entry.path
        raise InputError(f"{self.path} has no map for {time}; expected one of its times and members.")

    def open_input(self, path: Path) -> xr.DataArray:
        """An input's OLR as it was scored. Raises InputError if the input has changed since."""
        scored = {entry.path: entry.signature for entry in self.record.inputs}
        if path.exists() and signature(path) != scored.get(path):
            raise InputError(f"{path} has changed since it was scored. Score it again.")
        return open_field(path, **self.record.settings.reading.given)

    def maps(self) -> xr.Dataset:
        """All maps in time order, as Dask arrays. Close the dataset after use.

        Its attributes are the first file's, but `input_variable` and `input_units` name those of all.
        """
        entries = self.record.published
        opened = {entry.path: [open_map(file.path) for file in self._files_of(entry)] for entry in entries}
        files = [maps for parts in opened.values() for maps in parts]
        self._check_alike({path: parts[0] for path, parts in opened.items()})
        ensembles: dict[tuple[MemberLabel, ...], list[xr.Dataset]] = {}
        for entry, members in self._inputs:
            maps = join_maps(opened[entry.path], "time")
            if members:
                maps = maps.assign_coords(member=("member", members, maps["member"].attrs))
            else:
                maps = maps.isel(member=0, drop=True, missing_dims="ignore")
            maps = maps.assign_coords(time=entry.seconds) if entry.seconds else maps
            ensembles.setdefault(tuple(members), []).append(maps)
        series = [join_maps(same_members, "time") for same_members in ensembles.values()]
        maps = reduce(xr.Dataset.combine_first, series).assign_attrs(files[0].attrs)
        for name in ("input_variable", "input_units"):
            if found := dict.fromkeys(file.attrs[name] for file in files if name in file.attrs):
                maps.attrs[name] = " or ".join(found)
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

    @cached_property
    def _inputs(self) -> list[tuple[InputEntry, list[MemberLabel]]]:
        return list(zip(self.record.published, member_labels(self.record.published), strict=True))

    def _seconds(self) -> np.ndarray:
        return np.unique([second for entry in self.record.published for second in entry.seconds or ()])

    def _files_of(self, entry: InputEntry) -> list[MapFile]:
        named = enumerate(entry.maps)
        return [MapFile(self.path / MAPS / name, entry.path, entry.steps_of(part)) for part, name in named]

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
