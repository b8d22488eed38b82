"""The work itself, as functions that run in this process or on a Dask worker.

An input is cut into parts, each of which becomes one map file and is never scored twice. A part is cut
into blocks of a second or two, so that all workers stay busy to the end.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf, prod
from pathlib import Path

import numpy as np
import xarray as xr

from tcdetect.batch.inputs import signature
from tcdetect.batch.parts import FILE_LOCK, PartFiles, join_maps, plain
from tcdetect.batch.record import Baseline, Survey
from tcdetect.calendars import REAL_CALENDAR, date_text, to_seconds
from tcdetect.errors import InputError, TcdetectError
from tcdetect.fields import open_field
from tcdetect.fields.limits import is_too_long
from tcdetect.fields.planes import UNREADABLE
from tcdetect.fields.regridder import region_of
from tcdetect.fields.time import RUNNING
from tcdetect.inference.bundle import AUTO, DAILY
from tcdetect.inference.detector import Detector
from tcdetect.inference.manifest import InputLimits
from tcdetect.inference.maps import write_maps
from tcdetect.inference.model_choice import check_suits, model_for
from tcdetect.notices import Notices, collected_warnings, warn
from tcdetect.outputs import FORECAST_COLUMNS, FORECAST_START
from tcdetect.read_options import ReadOptions
from tcdetect.storms.detections import find_peaks

# A global field has 1.84 million pixels.
PART_PIXELS = 40_000_000
BLOCK_PIXELS = 1_000_000
BLOCK_CELLS = 8_000_000

_FATAL = "Nothing was scored, since several workers died on it. Check the file, or give each more memory."

_open_inputs: dict["SignedInput", tuple[xr.DataArray, Notices]] = {}


@dataclass(frozen=True)
class SignedInput:
    path: Path
    signature: str
    reading: ReadOptions
    baselines: tuple[Baseline, ...] = ()

    def open(self) -> xr.DataArray:
        for baseline in self.baselines:
            if signature(baseline.path) != baseline.signature:
                raise InputError(
                    f"{self.path.name} runs on from {baseline.path}, which has changed or is gone. Score the "
                    "forecast again."
                )
        return open_field(self.path, **self.reading.given, previous=[each.path for each in self.baselines])


@dataclass(frozen=True)
class Block:
    source: SignedInput
    steps: range
    members: range
    has_members: bool
    is_fatal: bool = False  # workers died on it, so it is not read again

    @property
    def fields(self) -> int:
        return len(self.steps) * len(self.members)


@dataclass(frozen=True)
class Part:
    source: SignedInput
    blocks: list[Block]
    files: PartFiles


@dataclass(frozen=True)
class ScoredBlock:
    maps: xr.Dataset
    notices: Notices


def survey(source: SignedInput, limits: InputLimits) -> Survey:
    # The blocks will meet the same warnings, and store them.
    with collected_warnings(), _opened(source) as olr:
        running = olr.encoding.get(RUNNING)
        is_total = bool(running and running.from_start and olr.sizes["time"] == 1)
        only_baseline = is_total and is_too_long(olr.attrs["averaging_hours"], limits.max_averaging_hours)
        check_suits(olr, limits.model_copy(update={"max_averaging_hours": inf} if only_baseline else {}))
        pixels = prod(region_of(olr).pixel_shape)
        seconds, calendar = (
            to_seconds(olr["time"].to_numpy()) if "time" in olr.coords else (None, REAL_CALENDAR)
        )
        starts = olr.coords.get(FORECAST_START)
        return Survey(
            path=source.path,
            signature=source.signature,
            steps=olr.sizes["time"],
            seconds=None if seconds is None else seconds.astype(int).tolist(),
            calendar=calendar,
            members=plain(olr["member"].to_numpy()).tolist() if "member" in olr.dims else None,
            pixels=pixels,
            cells=olr.size // (olr.sizes["time"] * olr.sizes.get("member", 1)),
            steps_per_map=max(1, PART_PIXELS // (pixels * olr.sizes.get("member", 1))),
            period_stated=bool(olr.attrs["period_stated"]),
            averaging_hours=olr.attrs["averaging_hours"],
            needs_daily=model_for(AUTO, olr) == DAILY,
            variable=olr.attrs["source_variable"],
            units=olr.attrs["source_units"],
            running=running,
            baselines=source.baselines,
            only_baseline=only_baseline,
            first_member=olr.attrs.get("first_member"),
            starts=None if starts is None else to_seconds(starts.to_numpy())[0].astype(int).tolist(),
        )


def blocks_of(source: SignedInput, survey: Survey, steps: range) -> list[Block]:
    fields = max(1, min(BLOCK_PIXELS // survey.pixels, BLOCK_CELLS // survey.cells))
    members, times = range(survey.member_count), max(1, fields // survey.member_count)
    return [
        Block(source, steps[step : step + times], members[member : member + fields], bool(survey.members))
        for step in range(0, len(steps), times)
        for member in members[::fields]
    ]


def score_block(block: Block, detector: Detector) -> ScoredBlock:
    spans = {"time": block.steps, "member": block.members}
    with collected_warnings() as notices:
        with _opened(block.source) as olr:
            fields = olr.isel(
                {dim: slice(span.start, span.stop) for dim, span in spans.items() if dim in olr.dims}
            )
            fields = _as_missing(fields, block.steps) if block.is_fatal else fields.compute()
        if block.has_members and "member" not in fields.dims:
            fields = fields.expand_dims(member=[fields.attrs["first_member"]], axis=1)
        maps = detector.score(fields)
    # Format 1 took a file of one member for one without members.
    if not block.has_members:
        maps = maps.isel(member=0, drop=True, missing_dims="ignore")
    return ScoredBlock(maps, notices)


def _as_missing(fields: xr.DataArray, steps: range) -> xr.DataArray:
    times = fields["time"].to_numpy() if "time" in fields.coords else [f"step {step}" for step in steps]
    for time in times:
        warn(_FATAL, date_text(time))
    return fields.copy(deep=False, data=np.full(fields.shape, np.nan, np.float32))


def write_part(part: Part, *scored: ScoredBlock) -> None:
    """Join the maps of a part's blocks, and store them with their detections."""
    if not part.files.maps.parent.is_dir():
        raise TcdetectError(
            f"A worker cannot see {part.files.maps.parent}; expected the output folder at the same path on "
            "every machine. Give ⟦out⟧ a folder on a shared file system."
        )
    if not part.source.path.is_dir() and signature(part.source.path) != part.source.signature:
        raise changed_while_read(part.source.path)
    by_time: dict[range, list[xr.Dataset]] = {}
    notices = Notices()
    for block, result in zip(part.blocks, scored, strict=True):
        by_time.setdefault(block.steps, []).append(result.maps)
        notices.update(result.notices)
    unread = sum(len(at) for sentence, at in notices.steps.items() if sentence.endswith((UNREADABLE, _FATAL)))
    if unread and not part.files.may_lack(unread):
        raise InputError(" ".join(["Less of it can be read than before.", *notices.sentences()]))
    maps = join_maps([join_maps(members, "member") for members in by_time.values()], "time")
    # The folder's record has the starts.
    detections = find_peaks(maps).drop(columns=list(FORECAST_COLUMNS), errors="ignore")
    with FILE_LOCK:
        write_maps(maps, part.files.maps, durable=False)
    part.files.write_detections(detections)
    part.files.write_receipt(part.files.maps, maps, notices, unread)


def changed_while_read(path: Path) -> InputError:
    return InputError(f"{path.name} changed while it was scored. Run again once it is complete.")


def close_inputs() -> None:
    with FILE_LOCK:
        _close_all()


@contextmanager
def _opened(source: SignedInput) -> Iterator[xr.DataArray]:
    """The last input stays open, since the next block is nearly always from it and opening can be slow."""
    with FILE_LOCK:
        if source not in _open_inputs:
            _close_all()
            with collected_warnings() as notices:
                _open_inputs[source] = source.open(), notices
        olr, notices = _open_inputs[source]
        notices.pass_on()
        yield olr


def _close_all() -> None:
    while _open_inputs:
        _open_inputs.popitem()[1][0].close()
