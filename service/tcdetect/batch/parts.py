"""What is stored for each part of an input, under which name, and whether it is still sound."""

import json
import re
import threading
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import BaseModel

from tcdetect.batch.record import Survey
from tcdetect.batch.windows import ScoredWindows
from tcdetect.calendars import to_seconds
from tcdetect.errors import InputError
from tcdetect.fields.formats import netcdf_dataset, reporting_damage
from tcdetect.fields.formats.compression import COMPRESSED_SUFFIXES
from tcdetect.files import atomic_path
from tcdetect.notices import Notices
from tcdetect.outputs import ATTRIBUTES, NEEDED_COLUMNS

# Tools built on netCDF open no name with a backslash, or with bytes that are not UTF-8.
_UNFIT = re.compile(r"[\\\ud800-\udfff]")
# The NetCDF and GRIB libraries are not safe between the threads of one process.
FILE_LOCK = threading.Lock()


class Receipt(BaseModel):
    """Written last, so a part is done when its files match it."""

    maps_crc: int | None
    detections_crc: int | None
    scored_fraction: list[float]  # by time, then member
    windows: ScoredWindows | None = None
    warnings: dict[str, list[str]]
    unread: int  # steps whose reading failed, which the next run tries again


@dataclass(frozen=True)
class PartFiles:
    """A run syncs these all at once, at its end. Until then their checksums guard against a power cut."""

    stem: Path

    @property
    def maps(self) -> Path:
        """Where its maps wait until they are published."""
        return self.stem.with_suffix(".maps")

    def write_detections(self, detections: pd.DataFrame) -> None:
        columns: dict[str, Any] = {str(name): plain(cells.to_numpy()) for name, cells in detections.items()}
        columns["time"] = to_seconds(detections["time"])[0]
        with atomic_path(self._detections, durable=False) as scratch:
            np.savez_compressed(scratch, **columns)

    def detections(self) -> pd.DataFrame | None:
        """With times in seconds since 1970. None if they are missing or damaged."""
        try:
            with self._detections.open("rb") as file:
                table = pd.DataFrame({name: plain(column) for name, column in np.load(file).items()})
        except (PermissionError, MemoryError):
            raise
        except Exception:  # zipfile, zlib and NumPy tell of damage by a dozen classes
            return None
        return table if set(NEEDED_COLUMNS) <= set(table) else None

    def write_receipt(self, path: Path, maps: xr.Dataset, notices: Notices, unread: int) -> None:
        receipt = Receipt(
            maps_crc=_crc(path),
            detections_crc=_crc(self._detections),
            scored_fraction=maps["scored_fraction"].to_numpy().astype(float).ravel().tolist(),
            windows=ScoredWindows.of(maps["probability"]),
            warnings=stored_warnings(notices),
            unread=unread,
        )
        with atomic_path(self._receipt, durable=False) as scratch:
            scratch.write_text(json.dumps(receipt.model_dump()), encoding="utf-8")

    def receipt(self) -> Receipt | None:
        try:
            return Receipt.model_validate(json.loads(self._receipt.read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def is_done(self, published: Path | None) -> bool:
        """Its maps may be waiting, or be `published`."""
        receipt = self.receipt()
        if not receipt or receipt.unread or receipt.detections_crc != _crc(self._detections):
            return False
        maps = self.maps if published is None or self.maps.exists() else published
        return receipt.maps_crc == _crc(maps)

    def may_lack(self, steps: int) -> bool:
        """Whether results without so many steps would be no worse than those that it has."""
        return steps <= receipt.unread if (receipt := self.receipt()) else self.detections() is None

    def migrate(self, published: Path) -> None:
        """Give a part of format 1 its receipt, if all of it can still be read."""
        if self._receipt.exists() or self.detections() is None:
            return
        path = self.maps if self.maps.exists() else published
        try:
            with FILE_LOCK, reporting_damage(path.name), open_map(path) as maps:
                maps.load()
        except InputError:
            return
        self.write_receipt(path, maps, Notices(), unread=0)

    @property
    def _detections(self) -> Path:
        return self.stem.with_suffix(".npz")

    @property
    def _receipt(self) -> Path:
        return self.stem.with_suffix(".json")


def require_map(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is missing. Run the same `tcdetect score` again to restore it.")


def open_map(path: Path) -> xr.Dataset:
    """Its times are not decoded, since the record has them in one unit for all files."""
    require_map(path)
    with reporting_damage(path.name):
        maps = netcdf_dataset(path)
        if "scored_fraction" not in maps:
            # Format 1 does not tell the cells outside a projected grid from those in missing data.
            share = maps["detected"].notnull().mean(("lat", "lon")).astype(np.float32)
            maps["scored_fraction"] = share.drop_attrs().assign_attrs(ATTRIBUTES["scored_fraction"])
    return maps


def stored_warnings(notices: Notices) -> dict[str, list[str]]:
    return {sentence: sorted(steps) for sentence, steps in notices.steps.items()}


def as_notices(warnings: dict[str, list[str]]) -> Notices:
    return Notices({sentence: set(steps) for sentence, steps in warnings.items()})


def plain(values: np.ndarray) -> np.ndarray:
    """Numbers or text, which can be stored without pickling. 0.1 in single precision stays 0.1."""
    if values.dtype == np.float32:
        return values.astype(str).astype(float)
    return values if values.dtype.kind in "iuf" else values.astype(str)


def _crc(path: Path) -> int | None:
    try:
        return zlib.crc32(path.read_bytes())
    except FileNotFoundError:
        return None


def join_maps(maps: list[xr.Dataset], dim: str) -> xr.Dataset:
    if len(maps) == 1:
        return maps[0]
    return xr.concat(maps, dim, data_vars="minimal", coords="minimal", compat="override", join="override")


def name_maps(surveys: Sequence[Survey], taken: Iterable[str]) -> list[list[str]]:
    """Each input's stem where that tells it from the others, and more of its path where it does not."""
    # Some file systems ignore case.
    taken = {name.casefold() for name in taken}
    claims = Counter(stem for survey in surveys for stem in {s.casefold() for s in _stems(survey.path)})
    chosen = []
    for survey in surveys:
        own = [stem for stem in _stems(survey.path) if claims[stem.casefold()] == 1]
        options = (
            _part_names(stem, len(survey.parts)) for stem in _then_numbered(own, _stems(survey.path)[0])
        )
        names = next(names for names in options if taken.isdisjoint(map(str.casefold, names)))
        taken.update(map(str.casefold, names))
        chosen.append(names)
    return chosen


def _stems(path: Path) -> list[str]:
    path = path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path
    # The end of gfs.t00z.pgrb2.0p25.f006 is no extension.
    stem = path.name if path.suffix[2:].isdigit() and len(path.suffix) > 4 else path.stem
    return [_UNFIT.sub("_", name) for name in (stem, f"{path.parent.name.lstrip('.')}-{stem}")]


def _then_numbered(stems: list[str], stem: str) -> Iterator[str]:
    yield from stems
    yield from (f"{stem}-{number}" for number in count(1))


def _part_names(stem: str, parts: int) -> list[str]:
    return [f"{stem}.nc"] if parts == 1 else [f"{stem}.part{part:05d}.nc" for part in range(1, parts + 1)]
