"""A job from /v1/detect, and what monitoring wants to know about it."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.errors import InputError, TooLargeError
from tcdetect.fields import open_field
from tcdetect.inference.detector import Detector, Observer
from tcdetect.inference.manifest import Manifest
from tcdetect.inference.maps import MapLayout
from tcdetect.lattice import STRIDE, WINDOW
from tcdetect.notices import collected_warnings
from tcdetect.plots import map_png
from tcdetect.plots.rasters import encode_layers
from tcdetect.read_options import ReadOptions
from tcdetect.server.jobs import Report, StepSummary, Upload
from tcdetect.server.progress import Progress
from tcdetect.server.schemas import DetectQuery
from tcdetect.server.settings import RequestLimits
from tcdetect.server.worker import bodies
from tcdetect.storms import find_detections
from tcdetect.storms.basins import basin_of

_MARGIN = (WINDOW - STRIDE) // 2


def detect(
    upload: Upload, query: DetectQuery, detector: Detector, limits: RequestLimits, report: Report
) -> bytes:
    watch = Watch(report, limits, query.layers and query.format == "json", upload.path.parent)
    choose = partial(_one_step, step=query.step) if query.format == "png" else lambda olr: olr
    maps = score_upload(upload, query.reading, choose, detector, limits, report, watch)
    with report.timing("encode"):
        detections = find_detections(maps, geography=query.geography)
        report.detections = count_by_basin(detections)
        match query.format:
            case "netcdf":
                return bodies.netcdf(maps, report, upload.path.parent)
            case "json":
                return bodies.detections_json(
                    maps, detections, watch.manifest, report, watch.layers, upload.path.parent
                )
            case "geojson":
                return bodies.geojson(detections, report)
            case "png":
                return map_png(maps, detections, watch.pixels)


def score_upload(
    upload: Upload,
    reading: ReadOptions,
    choose: Callable[[xr.DataArray], xr.DataArray],
    detector: Detector,
    limits: RequestLimits,
    report: Report,
    watch: "Watch",
) -> xr.Dataset:
    """The maps of the steps that `choose` gives. What was read and warned of goes into the report."""
    with collected_warnings() as notices:
        with report.timing("decode"):
            olr = open_field(
                upload.path, **reading.given, max_cells=limits.max_cells, max_steps=limits.max_steps
            )
        olr.attrs["source"] = upload.name
        with olr:
            detector = detector.for_field(olr)
            watch.manifest, report.model = detector.manifest, detector.manifest.name
            maps = detector.detect(choose(olr), observer=watch)
    report.warnings = [upload.reworded(sentence) for sentence in notices.sentences()]
    report.reading = {key: upload.reworded(maps.attrs[f"input_{key}"]) for key in ("variable", "units")}
    report.reading["precision"] = maps.attrs["precision"]
    report.windows, report.newest_time = int(maps["probability"].count()), newest_past_time(maps)
    return maps


class Watch(Observer):
    """Keeps what the metrics and the pictures need of each step."""

    manifest: Manifest  # of the bundle that the field turns out to need

    def __init__(
        self, report: Report, limits: RequestLimits, wants_layers: bool, folder: Path | None = None
    ) -> None:
        """Progress is noted in `folder`."""
        self._folder = folder
        self._report, self._limits, self._wants_layers = report, limits, wants_layers
        self.layers: list[dict[str, Any]] = []

    def timing(self, stage: str) -> AbstractContextManager[None]:
        return self._report.timing(stage)

    def planned(self, layout: MapLayout) -> None:
        _check_windows(layout, self._limits.max_windows)
        self._region, self._channels = layout.region, self.manifest.channels
        self._steps = prod(layout.steps.values())
        self._note_progress()

    def scored(self, pixels: np.ndarray, inside: np.ndarray, scores: np.ndarray) -> None:
        self.pixels = pixels
        with self.timing("encode"):
            self._report.steps.append(summarise_step(pixels, inside, scores[self._channels["probability"]]))
            if self._wants_layers:
                self.layers.append(encode_layers(pixels, self._channels.named(scores), self._region))
        self._note_progress()

    def _note_progress(self) -> None:
        if self._folder and self._steps > 1:
            Progress(scored=len(self._report.steps), steps=self._steps).save(self._folder)


def _one_step(olr: xr.DataArray, step: int) -> xr.DataArray:
    if step >= (times := olr.sizes["time"]):
        raise InputError(f"There is no step {step}; expected a step from 0 to {times - 1}.")
    return olr.isel(time=slice(step, step + 1), member=slice(1), missing_dims="ignore")


def _check_windows(layout: MapLayout, limit: int) -> None:
    """A small file on a coarse grid can stand for a great many windows."""
    steps, each = prod(layout.steps.values()), layout.region.rows * layout.region.columns
    if steps * each > limit:
        raise TooLargeError(
            f"The field has {steps:,} steps of {each:,} windows; the limit is {limit:,} windows in all. "
            "Split it by time, or cut out a region."
        )


def summarise_step(pixels: np.ndarray, inside: np.ndarray, probability: np.ndarray) -> StepSummary:
    """Over the pixels nearest to each window's centre, so that space beyond the grid is not missing."""
    rows, columns = inside.shape
    blocks = pixels[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].reshape(rows, STRIDE, columns, STRIDE)
    olr = blocks.swapaxes(1, 2)[inside]
    present = olr[np.isfinite(olr)]
    if not present.size:
        return StepSummary(0, 1, np.nan, np.nan)
    scored = float(np.isfinite(probability[inside]).mean())
    return StepSummary(scored, 1 - present.size / olr.size, float(present.mean()), float(present.std()))


def count_by_basin(detections: pd.DataFrame) -> Counter[tuple[str, str]]:
    basins = basin_of(detections["lat"].to_numpy(), detections["lon"].to_numpy()).tolist()
    return Counter(zip(detections["stage"], basins, strict=True))


def newest_past_time(maps: xr.Dataset) -> float:
    """In Unix seconds, or 0. One forecast or projection must not make a dead feed look fresh."""
    if "time" not in maps.coords or maps["time"].dtype.kind != "M":
        return 0
    seconds = maps["time"].to_numpy().astype("M8[s]").astype(np.int64)
    return float(seconds[seconds <= time.time()].max(initial=0))
