"""A job from /v1/detect."""

from math import prod
from typing import Any

import numpy as np
import xarray as xr

from tcdetect.api.jobs import Answer, Report, Upload
from tcdetect.api.schemas import DetectQuery
from tcdetect.api.settings import Limits
from tcdetect.api.worker import encoding
from tcdetect.api.worker.summaries import count_by_basin, newest_past_time, summarise_step
from tcdetect.errors import InputError, TooLargeError
from tcdetect.fields import check_scorable, open_field, regridder_for
from tcdetect.inference.detector import Detector
from tcdetect.inference.maps import MapLayout, build_maps
from tcdetect.inference.session import CHANNELS, PROBABILITY
from tcdetect.plots import map_png
from tcdetect.plots.layers import encode_layers
from tcdetect.storms import find_detections


def detect(upload: Upload, query: DetectQuery, detector: Detector, limits: Limits) -> Answer:
    report = Report()
    with report.timing("decode"):
        olr = open_field(
            upload.path,
            variable=query.variable or None,
            units=query.units or None,
            accumulation=query.accumulation or None,
            max_cells=limits.max_cells,
            max_steps=limits.max_steps,
        )
    olr.attrs["source"] = upload.name
    with olr:
        wanted = _one_step(olr, query.step) if query.format == "png" else olr
        with report.timing("regrid"):
            check_scorable(wanted, **detector.manifest.limits.model_dump())
            layout, regrid = MapLayout.of(wanted), regridder_for(wanted)
        _check_windows(layout, limits.max_windows)
        values = wanted.variable.transpose(*layout.steps, *regrid.dims)
        steps = tuple(layout.steps.values())
        scores = np.empty((*steps, CHANNELS, *regrid.inside.shape), dtype=np.float32)
        layers: list[dict[str, Any]] = []
        for step in np.ndindex(steps):
            with report.timing("decode"):
                plane = np.asarray(values[step])
            with report.timing("regrid"):
                pixels = regrid(plane)
                report.steps.append(summarise_step(pixels, regrid.inside))
            del plane  # or two steps of a mosaic would be in memory at once
            scores[step] = detector.score_pixels(pixels, regrid.inside)
            if query.layers and query.format == "json":
                with report.timing("encode"):
                    layers.append(encode_layers(pixels, scores[step], layout.region))

    with report.timing("encode"):
        maps = build_maps(scores, layout, detector.bundle)
        detections = find_detections(maps)
        match query.format:
            case "netcdf":
                body = encoding.netcdf(maps, upload.path.parent)
            case "json":
                body = encoding.detections_json(
                    maps, detections, detector.manifest, layers, upload.path.parent
                )
            case "geojson":
                body = encoding.geojson(detections)
            case "png":
                body = map_png(maps, detections, pixels)
    report.windows = int(np.isfinite(scores[..., PROBABILITY, :, :]).sum())
    report.detections, report.newest_time = count_by_basin(detections), newest_past_time(maps)
    return Answer(body, report)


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
