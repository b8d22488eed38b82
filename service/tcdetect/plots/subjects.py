"""What there is to draw: an output folder, or a field that is scored as far as a picture needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.batch.folder import OutputFolder
from tcdetect.calendars import stamps
from tcdetect.errors import InputError
from tcdetect.fields import regridder_for
from tcdetect.inference.detector import Detector
from tcdetect.plots.scene import select_step
from tcdetect.storms import find_detections, link_tracks

_STEPS_IN_MEMORY = 32

# The maps of one time and member, and its OLR on the lattice if that can be had.
Step = tuple[xr.Dataset, np.ndarray | None]


class Run(ABC):
    def __init__(self, data: xr.Dataset | xr.DataArray) -> None:
        self.step_count = data.sizes["time"]
        self.times = stamps(data["time"].to_numpy()) if "time" in data.coords else None
        self.members: list[Any] = data["member"].to_numpy().tolist() if "member" in data.dims else []

    @abstractmethod
    def steps(self, indices: np.ndarray, member: int) -> Iterator[Step]: ...

    @abstractmethod
    def maps(self) -> xr.Dataset: ...

    @abstractmethod
    def tracks(self) -> pd.DataFrame: ...


class FieldRun(Run):
    def __init__(self, olr: xr.DataArray, detector: Detector) -> None:
        super().__init__(olr)
        self._olr, self._detector = olr, detector

    def steps(self, indices: np.ndarray, member: int) -> Iterator[Step]:
        for index in indices:
            olr = self._olr.isel(time=[index], member=[member], missing_dims="ignore").load()
            yield select_step(self._detector.detect(olr), 0), _pixels(olr, 0, 0)

    def maps(self) -> xr.Dataset:
        return self._maps

    def tracks(self) -> pd.DataFrame:
        return link_tracks(find_detections(self._maps))

    @cached_property
    def _maps(self) -> xr.Dataset:
        return self._detector.detect(self._olr)


class FolderRun(Run):
    def __init__(self, path: Path, files: ExitStack, warn: Callable[[str], None]) -> None:
        """What it opens is closed with `files`. It warns once of each input that it cannot draw."""
        self._folder = OutputFolder(path)
        self._maps = files.enter_context(self._folder.maps())
        self._open = lru_cache(maxsize=None)(lambda path: files.enter_context(self._folder.open_input(path)))
        self._warn = lru_cache(maxsize=None)(warn)
        super().__init__(self._maps)

    def steps(self, indices: np.ndarray, member: int) -> Iterator[Step]:
        for first in range(0, len(indices), _STEPS_IN_MEMORY):
            wanted = indices[first : first + _STEPS_IN_MEMORY]
            block = self._maps.isel(time=wanted, member=member, missing_dims="ignore").compute()
            for place, index in enumerate(wanted):
                try:
                    pixels = self._read_olr(index, self.members[member] if self.members else None)
                except InputError as error:
                    self._warn(f"Drawing without OLR. {error.marked}")
                    pixels = None
                yield block.isel(time=place), pixels

    def maps(self) -> xr.Dataset:
        return self._maps

    def tracks(self) -> pd.DataFrame:
        return self._folder.tracks()

    def _read_olr(self, index: int, member: Any) -> np.ndarray:
        if self.times is None:
            sources = [(file.input, step) for file in self._folder.map_files() for step in file.steps]
            path, steps = sources[index][0], [sources[index][1]]
        else:
            path = self._folder.input_at(self._maps["time"].to_numpy()[index], member)
            steps = np.flatnonzero(stamps(self._open(path)["time"].to_numpy()) == self.times[index]).tolist()
        olr = self._open(path)
        members = np.flatnonzero(olr["member"] == member).tolist() if olr.sizes.get("member", 1) > 1 else [0]
        return _pixels(olr, steps[0], members[0])


def _pixels(olr: xr.DataArray, step: int, member: int) -> np.ndarray:
    regrid = regridder_for(olr)
    return regrid(
        olr.isel(time=step, member=member, missing_dims="ignore").transpose(*regrid.dims).to_numpy()
    )
