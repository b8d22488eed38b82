"""Results as the bodies of answers."""

import json
from base64 import b64encode
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from tcdetect.inference.manifest import Manifest
from tcdetect.inference.maps import write_maps
from tcdetect.outputs import CYCLONE, PRECURSOR
from tcdetect.server.jobs import Report
from tcdetect.server.schemas import Classification, Detections
from tcdetect.server.worker.systems import system_numbers
from tcdetect.storms import link_tracks
from tcdetect.storms.formats.geojson import detections_geojson
from tcdetect.tables.csv_output import as_text_times


def netcdf(maps: xr.Dataset, report: Report, folder: Path) -> bytes:
    """Through a file, because netCDF's in-memory files differ from the command line's."""
    path = folder / "maps.nc"
    maps = maps.assign_attrs(warnings="\n".join(report.warnings)) if report.warnings else maps
    write_maps(maps, path, durable=False)
    return path.read_bytes()


def geojson(detections: pd.DataFrame, report: Report) -> bytes:
    return json.dumps(detections_geojson(detections) | _account(report), allow_nan=False).encode()


def detections_json(
    maps: xr.Dataset,
    detections: pd.DataFrame,
    manifest: Manifest,
    report: Report,
    layers: list[dict[str, Any]],
    folder: Path,
) -> bytes:
    times = [None] * maps.sizes["time"]
    if "time" in maps.coords:
        times = as_text_times(pd.DataFrame({"time": maps["time"].to_numpy()}))["time"].tolist()
    rows = detections.assign(row=range(len(detections)))
    # One time has no tracks, and is the request that must be quickest.
    tracks = link_tracks(rows) if len(times) > 1 else rows[:0]
    answer = {
        "model": manifest.name,
        "thresholds": manifest.thresholds,
        "times": times,
        "members": maps["member"].to_numpy().tolist() if "member" in maps.dims else [],
        "counts": {stage: int((detections["stage"] == stage).sum()) for stage in (CYCLONE, PRECURSOR)},
        "detections": _rows(as_text_times(detections)),
        "tracks": _rows(as_text_times(tracks.drop(columns="row"))) if len(tracks) else [],
        "columns": list(detections),
        **_account(report),
    }
    if layers:
        answer |= {"layers": layers, "netcdf_base64": b64encode(netcdf(maps, report, folder)).decode()}
        answer["systems"] = system_numbers(detections, tracks)
    return Detections.model_validate(answer).model_dump_json(exclude_unset=True).encode()


def patches_json(table: pd.DataFrame, manifest: Manifest, report: Report) -> bytes:
    answer = {"model": manifest.name, "thresholds": manifest.thresholds, "patches": _rows(table)}
    return (
        Classification.model_validate(answer | {"warnings": report.warnings})
        .model_dump_json(exclude_unset=True)
        .encode()
    )


def _account(report: Report) -> dict[str, Any]:
    scored = [step.scored_fraction for step in report.steps]
    return {"model": report.model, **report.reading, "scored_fraction": scored, "warnings": report.warnings}


def _rows(table: pd.DataFrame) -> list[Any]:
    return table.astype(object).where(table.notna(), None).to_dict("records")
