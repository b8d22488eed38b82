"""The work itself, as functions that run in this process or on a Dask worker.

An input is cut into parts, each of which becomes one map file and is never scored twice. A part is cut
into blocks of a second or two, so that all workers stay busy to the end.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.batch.inputs import signature
from tcdetect.batch.record import ReadOptions, Survey
from tcdetect.errors import InputError, TcdetectError
from tcdetect.fields import check_scorable, open_field, regridder_for
from tcdetect.files import atomic_path
from tcdetect.inference.detector import Detector
from tcdetect.inference.manifest import Limits
from tcdetect.inference.maps import write_maps
from tcdetect.storms import find_detections
from tcdetect.storms.calendars import REAL_CALENDAR, to_seconds

# A global field has 1.84 million pixels.
PART_PIXELS = 40_000_000
BLOCK_PIXELS = 1_000_000
BLOCK_CELLS = 8_000_000

# The NetCDF and GRIB libraries are not safe between the threads of one worker.
_FILES = threading.Lock()
_open_inputs: dict["Source", xr.DataArray] = {}


@dataclass(frozen=True)
class Source:
    path: Path
    signature: str
    reading: ReadOptions


@dataclass(frozen=True)
class Block:
    source: Source
    steps: range
    members: range

    @property
    def fields(self) -> int:
        return len(self.steps) * len(self.members)


@dataclass(frozen=True)
class Part:
    source: Source
    blocks: list[Block]
    maps: Path
    detections: Path


def survey(source: Source, limits: Limits) -> Survey:
    with _opened(source) as olr:
        check_scorable(olr, **limits.model_dump())
        regrid = regridder_for(olr)
        pixels = prod(regrid.region.pixel_shape)
        seconds, calendar = (
            to_seconds(olr["time"].to_numpy()) if "time" in olr.coords else (None, REAL_CALENDAR)
        )
        return Survey(
            path=source.path,
            signature=source.signature,
            steps=olr.sizes["time"],
            seconds=None if seconds is None else seconds.astype(int).tolist(),
            calendar=calendar,
            members=_plain(olr["member"].to_numpy()).tolist() if "member" in olr.dims else None,
            pixels=pixels,
            cells=prod(olr.sizes[dim] for dim in regrid.dims),
            steps_per_map=max(1, PART_PIXELS // (pixels * olr.sizes.get("member", 1))),
        )


def blocks_of(source: Source, survey: Survey, steps: range) -> list[Block]:
    fields = max(1, min(BLOCK_PIXELS // survey.pixels, BLOCK_CELLS // survey.cells))
    members, times = range(survey.member_count), max(1, fields // survey.member_count)
    return [
        Block(source, steps[step : step + times], members[member : member + fields])
        for step in range(0, len(steps), times)
        for member in members[::fields]
    ]


def score_block(block: Block, detector: Detector) -> xr.Dataset:
    spans = {"time": block.steps, "member": block.members}
    with _opened(block.source) as olr:
        fields = olr.isel(
            {dim: slice(span.start, span.stop) for dim, span in spans.items() if dim in olr.dims}
        )
        fields = fields.compute()
    return detector.score(fields)


def write_part(part: Part, *scored: xr.Dataset) -> None:
    """Join the maps of a part's blocks, and store them with their detections."""
    if not part.maps.parent.is_dir():
        raise TcdetectError(
            f"A worker cannot see {part.maps.parent}; expected the output folder at the same path on every "
            "machine. Give --out a folder on a shared file system."
        )
    if not part.source.path.is_dir() and signature(part.source.path) != part.source.signature:
        raise changed_while_read(part.source.path)
    by_time: dict[range, list[xr.Dataset]] = {}
    for block, maps in zip(part.blocks, scored, strict=True):
        by_time.setdefault(block.steps, []).append(maps)
    maps = join_maps([join_maps(members, "member") for members in by_time.values()], "time")
    detections = find_detections(maps)
    columns: dict[str, Any] = {str(name): _plain(column.to_numpy()) for name, column in detections.items()}
    columns["time"] = to_seconds(detections["time"])[0]
    with _FILES:
        write_maps(maps, part.maps)
    with atomic_path(part.detections) as scratch:
        np.savez_compressed(scratch, **columns)


def read_part_detections(path: Path) -> pd.DataFrame:
    """Its times are seconds since 1970."""
    with np.load(path) as columns:
        return pd.DataFrame(dict(columns))


def changed_while_read(path: Path) -> InputError:
    return InputError(f"{path.name} changed while it was scored. Run again once it is complete.")


def close_inputs() -> None:
    with _FILES:
        _close_all()


@contextmanager
def _opened(source: Source) -> Iterator[xr.DataArray]:
    """The last input stays open, since the next block is nearly always from it and opening can be slow."""
    with _FILES:
        if source not in _open_inputs:
            _close_all()
            _open_inputs[source] = open_field(source.path, **source.reading.model_dump())
        yield _open_inputs[source]


def _close_all() -> None:
    while _open_inputs:
        _open_inputs.popitem()[1].close()


def join_maps(maps: list[xr.Dataset], dim: str) -> xr.Dataset:
    if len(maps) == 1:
        return maps[0]
    return xr.concat(maps, dim, data_vars="minimal", coords="minimal", compat="override", join="override")


def _plain(values: np.ndarray) -> np.ndarray:
    """Numbers or text, which can be stored without pickling."""
    return values if values.dtype.kind in "iuf" else values.astype(str)
