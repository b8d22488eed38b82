"""Maps, tracks and OLR: from an output folder, or from a field that is scored as far as is needed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.batch.folder import OutputFolder
from tcdetect.batch.windows import ScoredWindows
from tcdetect.calendars import to_seconds
from tcdetect.errors import InputError
from tcdetect.fields.regridder import regridder_at
from tcdetect.lattice import Region
from tcdetect.notices import collected_warnings
from tcdetect.storms import find_detections, link_tracks

_STEPS_IN_MEMORY = 32


class FieldResults:
    def __init__(
        self, olr: xr.DataArray, detect: Callable[[xr.DataArray], xr.Dataset], geography: bool = True
    ) -> None:
        self.frames, self._detect = olr, detect
        self.detections = partial(find_detections, geography=geography)

    @cached_property
    def maps(self) -> xr.Dataset:
        return self._detect(self.frames)

    def scored_windows(self) -> ScoredWindows:
        return ScoredWindows.of(self.maps["probability"])

    def scored_times(self) -> np.ndarray:
        return self.frames["time"].to_numpy()

    def tracks(self) -> pd.DataFrame:
        return link_tracks(self.detections(self.maps))

    def steps(self, indices: np.ndarray, member: int) -> Iterator[tuple[xr.Dataset, np.ndarray]]:
        for index in indices:
            olr = self.frames.isel(time=[index], member=[member], missing_dims="ignore").load()
            maps = self._detect(olr).isel(time=0, member=0, missing_dims="ignore")
            yield maps, _pixels(olr, 0, 0, maps)


class FolderResults:
    def __init__(self, path: Path, files: ExitStack, note: Callable[[str], None]) -> None:
        """What it opens is closed with `files`. `note` hears once of each input that cannot be read."""
        self._folder = OutputFolder(path)
        self.frames = self.maps = files.enter_context(self._folder.maps())
        self._folder.repeat_warnings()
        self.tracks, self.scored_windows = self._folder.tracks, self._folder.scored_windows
        self.scored_times = self._folder.times
        self._open = cache(lambda path: files.enter_context(self._folder.open_input(path)))
        self._note = cache(note)
        self._table = cache(self._folder.detections)

    def detections(self, maps: xr.Dataset) -> pd.DataFrame:
        """The folder's own, in which a storm goes on over land. Only times tie its rows to a step."""
        if "time" in maps.coords:
            return self._table()
        return find_detections(maps, geography=self._folder.record.geography)

    def steps(self, indices: np.ndarray, member: int) -> Iterator[tuple[xr.Dataset, np.ndarray | None]]:
        for first in range(0, len(indices), _STEPS_IN_MEMORY):
            wanted = indices[first : first + _STEPS_IN_MEMORY]
            block = self.maps.isel(time=wanted, member=member, missing_dims="ignore").compute()
            for place, index in enumerate(wanted):
                try:
                    # The folder has told them all.
                    with collected_warnings():
                        pixels = self._read_olr(index, member)
                except InputError as error:
                    self._note(f"Drawing without OLR. {error.marked}")
                    pixels = None
                yield block.isel(time=place), pixels

    def _read_olr(self, index: int, member: int) -> np.ndarray:
        label = self._folder.members[member] if self._folder.members else None
        if "time" in self.maps.coords:
            time = self.maps["time"].to_numpy()[[index]]
            olr = self._open(self._folder.input_at(time[0], label))
            step = np.flatnonzero(abs(to_seconds(olr["time"].to_numpy())[0] - to_seconds(time)[0]) < 1)[0]
        else:
            path, step = [(file.input, step) for file in self._folder.map_files() for step in file.steps][
                index
            ]
            olr = self._open(path)
        place = np.flatnonzero(olr["member"] == label)[0] if olr.sizes.get("member", 1) > 1 else 0
        return _pixels(olr, step, place, self.maps)


def _pixels(olr: xr.DataArray, step: int, member: int, maps: xr.Dataset) -> np.ndarray:
    """On the maps' region, of which a moving nest fills only a part."""
    region = Region.of(maps["lat"].to_numpy(), maps["lon"].to_numpy())
    if (regrid := regridder_at(olr, step)) is None:
        return np.full(region.pixel_shape, np.nan, np.float32)
    plane = olr.isel(time=step, member=member, missing_dims="ignore")
    return region.placed(regrid(plane.transpose(*regrid.dims).to_numpy()), regrid.region)
