"""Reading what `tcdetect score` wrote."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.batch.feed_folder import FeedFolder
from tcdetect.batch.inputs import signature
from tcdetect.batch.map_series import Shelf, lazy_maps
from tcdetect.batch.parts import open_map, require_map
from tcdetect.batch.record import (
    DETECTIONS,
    MAPS,
    TRACKS,
    FolderRecord,
    InputEntry,
    MemberLabel,
    forecast_starts,
    member_labels,
)
from tcdetect.batch.summary import input_warnings
from tcdetect.batch.tasks import SignedInput
from tcdetect.batch.windows import SCORED_MASKS, ScoredWindows
from tcdetect.calendars import from_seconds, to_seconds
from tcdetect.errors import InputError
from tcdetect.fields.formats import reporting_damage
from tcdetect.inference.maps import with_forecast
from tcdetect.lattice import Region
from tcdetect.notices import warn
from tcdetect.storms import read_detections


@dataclass(frozen=True)
class MapFile:
    path: Path
    input: Path
    steps: range  # their places along the time of `open_field(input)`


class OutputFolder:
    """What `score` or a feed wrote, as tables and one series of maps.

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
        self._feed = FeedFolder(self.path, self.calendar) if self.record.feed else None
        if self._feed:
            self.record.inputs = self._feed.entries()

    @cached_property
    def members(self) -> list[MemberLabel]:
        """The labels of the ensemble's members, in the order of `maps()`. Empty if it is no ensemble."""
        groups = {tuple(members) for _, members in self._inputs}
        return list(groups.pop()) if len(groups) == 1 else sorted(set().union(*groups))

    def detections(self) -> pd.DataFrame:
        """The table of `find_detections`, with times in the folder's calendar."""
        if self._feed:
            return self._feed.table(DETECTIONS)
        return read_detections(self.path / DETECTIONS, self.calendar, self.members)

    def tracks(self) -> pd.DataFrame:
        """The table of `link_tracks`, with times in the folder's calendar."""
        if self._feed:
            return self._feed.table(TRACKS)
        return read_detections(self.path / TRACKS, self.calendar, self.members)

    def times(self) -> np.ndarray:
        """Every time that was scored, in order. In a feed, only the newest still have maps."""
        return from_seconds(self._seconds(), self.calendar)

    def forecast_start(self) -> Any:
        """When the forecast started, as a date like those of `times()`.

        None if some input is of no forecast, such as an analysis at another time, or of another one.
        """
        starts = {
            start for held in forecast_starts(self.record.published) for start in held.values() or [None]
        }
        start = starts.pop() if len(starts) == 1 else None
        return None if start is None else from_seconds([start], self.calendar)[0]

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
                if self._feed:
                    self._feed.check_input(second)
                return entry.path
        raise InputError(f"{self.path} has no map for {time}; expected one of its times and members.")

    def open_input(self, path: Path) -> xr.DataArray:
        """An input's OLR as it was scored. Raises InputError if the input has changed since."""
        entry = next((entry for entry in reversed(self.record.inputs) if entry.path == path), None)
        if entry is None or (path.exists() and signature(path) != entry.signature):
            raise InputError(f"{path} has changed since it was scored. Score it again.")
        return SignedInput(path, entry.signature, self.record.settings.reading, entry.baselines).open()

    def maps(self) -> xr.Dataset:
        """All maps in time order, as Dask arrays. A file is open only while values are read from it.

        Its attributes are the first file's, but `input_variable` and `input_units` name those of all.
        Where the inputs' regions differ, as a moving nest's do, it has the smallest that holds them all.
        """
        if self._feed:
            return self._feed.maps()
        files = []
        samples: dict[bool | Path, Path] = {}
        for entry, rows, columns in self._places:
            for file, size in zip(self._files_of(entry), entry.map_bytes or (), strict=True):
                require_map(file.path)
                files.append((file.path, rows[file.steps.start : file.steps.stop], columns))
                # One file shows the variables of all that its release wrote, unless it was changed since.
                kind = entry.period_stated is None if file.path.stat().st_size == size else file.path
                samples.setdefault(kind, file.path)
        self._check_alike()
        fraction = np.zeros(self._shape, np.float32)
        for entry, rows, columns in self._places:
            fraction[np.ix_(rows, columns)] = np.reshape(entry.scored_fraction or 0, (len(rows), -1))
        region = Region.around(entry.windows.region for entry, *_ in self._places if entry.windows)
        maps, shelf = xr.Dataset(), Shelf.of(files, self._shape)
        for path in samples.values():
            with open_map(path) as sample:
                more = lazy_maps(sample, shelf, region)
            maps = maps.merge(more, compat="override", join="override") if maps else more
        if self.members:
            maps = maps.assign_coords(member=("member", self.members, sample["member"].attrs))
        maps["scored_fraction"] = maps["scored_fraction"].copy(data=fraction)
        maps = maps if self.members else maps.isel(member=0)
        for name in ("variable", "units"):
            if found := dict.fromkeys(filter(None, (getattr(entry, name) for entry, *_ in self._places))):
                maps.attrs[f"input_{name}"] = " or ".join(found)
        if len(times := self.times()):
            maps = maps.assign_coords(time=("time", times, {"standard_name": "time", "axis": "T"}))
            if starts := self._starts():
                maps = with_forecast(maps, from_seconds(starts, self.calendar))
        return maps

    def scored_windows(self) -> ScoredWindows:
        """Which windows were scored, by `times()` and `members`. The maps may have been deleted."""
        if self._feed:
            return self._feed.scored_windows()
        if len({entry.seconds is None for entry in self.record.published}) > 1:
            self._check_alike()
        found, regions, numbers = {"": 0}, [], np.zeros(self._shape, int)
        for entry, rows, columns in self._places:
            windows = entry.windows or self._guessed_windows(entry)
            regions.append(windows.region)
            places = np.array([found.setdefault(mask, len(found)) for mask in windows.masks])
            numbers[np.ix_(rows, columns)] = places[windows.numbers]
        return ScoredWindows(region=Region.around(regions), masks=list(found), numbers=numbers.tolist())

    def with_masks(self, maps: xr.Dataset) -> xr.Dataset:
        """Some times of `maps()`, with a coordinate from the record that tells which windows were scored."""
        windows = self.scored_windows()
        # A feed remembers more times than it has maps of.
        rows = self._seconds().searchsorted(to_seconds(maps["time"].to_numpy(), self.calendar)[0])
        masks = xr.Variable(
            ("time", "member"), np.array(windows.masks, object)[np.array(windows.numbers)[rows]]
        )
        return maps.assign_coords({SCORED_MASKS: masks if self.members else masks.isel(member=0)})

    @cached_property
    def _places(self) -> list[tuple[InputEntry, np.ndarray, np.ndarray]]:
        """Each input, and the places of its times and its members in the series."""
        seconds, column_of = self._seconds(), {label: place for place, label in enumerate(self.members)}
        places, untimed = [], Counter[tuple[MemberLabel, ...]]()
        for entry, members in self._inputs:
            if entry.seconds:
                rows = seconds.searchsorted(entry.seconds)
            else:
                rows = untimed[tuple(members)] + np.arange(entry.steps)
                untimed[tuple(members)] += entry.steps
            places.append((self._completed(entry), rows, np.array([column_of[m] for m in members] or [0])))
        return places

    @cached_property
    def _shape(self) -> tuple[int, int]:
        return max(int(rows.max()) for _, rows, _ in self._places) + 1, len(self.members) or 1

    def _completed(self, entry: InputEntry) -> InputEntry:
        """With what format 1 holds only in its maps, if they are still there."""
        paths = [file.path for file in self._files_of(entry)]
        if entry.windows or not all(map(Path.is_file, paths)):
            return entry
        windows, shares = [], []
        for path in paths:
            with open_map(path) as maps, reporting_damage(path.name):
                windows.append(ScoredWindows.of(maps["probability"]))
                shares += maps["scored_fraction"].to_numpy().ravel().tolist()
        facts = {"windows": ScoredWindows.joined(windows), "scored_fraction": shares}
        return entry.model_copy(update=facts | {"variable": maps.attrs.get("input_variable")})

    def _guessed_windows(self, entry: InputEntry) -> ScoredWindows:
        fields = np.reshape(
            entry.scored_fraction or [1] * entry.steps * entry.member_count, (entry.steps, -1)
        )
        return self._around_detections.model_copy(update={"numbers": (fields > 0).astype(int).tolist()})

    @cached_property
    def _around_detections(self) -> ScoredWindows:
        """For format 1 without its maps. The second mask is the least that must have been scored."""
        found = self.detections()
        if found.empty:
            raise InputError(
                f"{self.path} has neither maps nor detections, and its record is too old to tell what area "
                "was scored. Score it again."
            )
        warn(
            f"{self.path.name} lacks maps, and its record is too old to tell what area was scored. That is "
            "taken to be the rectangle around its detections, without gaps."
        )
        return ScoredWindows.around(found["lat"].to_numpy(), found["lon"].to_numpy())

    @cached_property
    def _inputs(self) -> list[tuple[InputEntry, list[MemberLabel]]]:
        return list(zip(self.record.published, member_labels(self.record.published), strict=True))

    def _seconds(self) -> np.ndarray:
        return np.unique([second for entry in self.record.published for second in entry.seconds or ()])

    def _starts(self) -> list[int] | None:
        """One for each of `_seconds()`, unless a time has none, or its members' forecasts are lagged."""
        pairs = sorted({pair for starts in forecast_starts(self.record.published) for pair in starts.items()})
        is_one_each = np.array_equal([second for second, _ in pairs], self._seconds())
        return [start for _, start in pairs] if is_one_each else None

    def _files_of(self, entry: InputEntry) -> list[MapFile]:
        named = enumerate(entry.maps)
        return [MapFile(self.path / MAPS / name, entry.path, entry.steps_of(part)) for part, name in named]

    def _check_alike(self) -> None:
        first, *others = (entry for entry, *_ in self._places)
        for other in others:
            if bool(first.seconds) != bool(other.seconds):
                raise InputError(
                    f"The maps of {first.path} and {other.path} do not join; expected times in both or "
                    f"neither. Use one file in {self.path / MAPS}, or score them into separate folders."
                )
