"""Labelled patches from any fields and their tracks, split by storm."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.files import atomic_path
from tcdetect.grades import ten_minute_wind
from tcdetect.lattice import STRIDE, WINDOW
from tcdetect.notices import warn
from tcdetect.tables.ticks import to_ticks
from tcdetect_training.data.folder import LabelledFrame, read_frames

PATCHES_PER_FILE = 5_000
_SPLITS = ("train",) * 14 + ("val",) * 3 + ("test",) * 3


class CutPatch(NamedTuple):
    """A window of OLR in W m-2. A negative has no `storm_id`, and NaN for its 10-minute `wind` in knots."""

    olr: np.ndarray
    label: int
    wind: float
    storm_id: str
    time: np.datetime64

    @property
    def split(self) -> str:
        """By storm, or for a negative by week. Hashed, so that adding data moves nothing."""
        key = self.storm_id or str(to_ticks([self.time])[0].astype("M8[W]"))
        return _SPLITS[int.from_bytes(hashlib.sha256(key.encode()).digest()) % len(_SPLITS)]


@dataclass(frozen=True)
class Cutter:
    """The options of `tcdetect-train cut`."""

    tracks: BestTracks
    lead_hours: int
    negatives_per_frame: int
    wind_minutes: int

    def patches(self, fields: list[Path]) -> Iterator[CutPatch]:
        """The positives and some negatives of each step of these files."""
        rng, any_known = np.random.default_rng(0), False
        for path in fields:
            for frame in read_frames(path, self.tracks):
                # Where the tracks are silent, storms would pass for negatives.
                if not self.tracks.knows(np.array([frame.time]))[0]:
                    warn(f"The steps of {path.name} that the tracks do not reach are left out.")
                    continue
                any_known = True
                yield from self._positives(frame)
                for corner in rng.permutation(np.argwhere(frame.negatives))[: self.negatives_per_frame]:
                    yield CutPatch(_window(frame, *corner * STRIDE), 0, np.nan, "", frame.time)
        if not any_known:
            raise InputError(
                f"The fields are far from every track, which cover {self.tracks.describe_near()}, so their "
                "storms would pass for negatives. Give tracks for the same dates."
            )

    def _positives(self, frame: LabelledFrame) -> Iterator[CutPatch]:
        systems, lead = frame.systems, frame.systems["hours_to_genesis"]
        for system in systems[systems["is_cyclone"] | ((lead > 0) & (lead <= self.lead_hours))].itertuples():
            top, left = (round(pixel - (WINDOW - 1) / 2) for pixel in (system.y, system.x))
            wind = float(ten_minute_wind(system.wind, self.wind_minutes))
            yield CutPatch(_window(frame, top, left), 1, wind, str(system.track_id), frame.time)


def _window(frame: LabelledFrame, top: int, left: int) -> np.ndarray:
    # A view would keep the whole frame in memory.
    return frame.olr[top : top + WINDOW, left : left + WINDOW].copy()


def write_patches(patches: Iterator[CutPatch], folder: Path, source: str) -> Counter[tuple[str, int]]:
    """Write SOURCE-SPLIT-NUMBER.nc as they fill. Returns the count of each split and label."""
    if not source.isalnum() or source in _SPLITS:
        raise InputError(
            f"The source is named '{source}'; expected letters and digits, and no split. Rename it."
        )
    if existing := next(folder.glob(f"{source}-*.nc"), None):
        raise InputError(
            f"{existing} exists; expected a new source. Delete {source}-*.nc, or choose another name."
        )
    waiting: dict[str, list[CutPatch]] = defaultdict(list)
    counts: Counter[tuple[str, int]] = Counter()

    def flush(split: str) -> None:
        number = (counts[split, 0] + counts[split, 1] - 1) // PATCHES_PER_FILE
        with atomic_path(folder / f"{source}-{split}-{number:04d}.nc") as path:
            _dataset(waiting.pop(split)).to_netcdf(path)

    for patch in patches:
        split = patch.split
        waiting[split].append(patch)
        counts[split, patch.label] += 1
        if len(waiting[split]) == PATCHES_PER_FILE:
            flush(split)
    for split in list(waiting):
        flush(split)
    return counts


def _dataset(patches: list[CutPatch]) -> xr.Dataset:
    olr, label, wind, storm_id, time = map(np.array, zip(*patches, strict=True))
    return xr.Dataset(
        {
            "olr": (("patch", "y", "x"), olr, {"units": "W m-2"}),
            "label": ("patch", label),
            "wind": ("patch", wind, {"units": "knot", "averaging_minutes": 10}),
            "storm_id": ("patch", storm_id),
            "time": ("patch", time),
        }
    )
