"""Scoring through Python, the command line and HTTP, and the other commands."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.pages import table
from benchmarks.serving import Service, running_service
from benchmarks.speed.bench import MODELS, Bench, rounded, seconds
from tcdetect import Detector, find_detections, open_field
from tcdetect.fields.patches import open_patches
from tcdetect.inference.maps import write_maps
from tcdetect.server.jobs import STAGES


def interfaces(bench: Bench) -> dict[str, str]:
    times: dict[str, list[float]] = {label: [] for label in bench.patches | bench.fields}
    stages, formats = [], []
    ways: tuple[Callable[[], object], ...]
    for model in MODELS:
        detector = bench.detector(model)
        flags = "--model", model, "--device", bench.device
        with running_service(bench.fresh_folder(), *flags) as service:
            for label, path in bench.patches.items():
                ways = (
                    partial(_classify, detector, path),
                    partial(bench.command, "classify", path, "--out", bench.folder / "patches.csv", *flags),
                    partial(_post, service, "classify", path),
                )
                times[label] += [seconds(way) for way in ways]
            for label, path in bench.fields.items():
                ways = (
                    partial(_detect, detector, path, bench.folder / "maps.nc"),
                    partial(bench.score, path, model),
                    partial(_post, service, "detect", path),
                )
                times[label] += [seconds(way) for way in ways]
                spent = _post(service, "detect", path)
                stages.append([f"{label}, `{model}`", *(f"{1000 * spent.get(s, 0):,.0f}" for s in STAGES)])
            if model == "fast":
                for name in ("json", "geojson", "png"):
                    post = partial(_post, service, "detect", bench.global_field, format=name)
                    formats.append(
                        [f"`POST /v1/detect?format={name}`, a global field", rounded(seconds(post))]
                    )
    header = ["Input", *(f"{way}, `{model}`" for model in MODELS for way in ("Python", "Command", "HTTP"))]
    return {
        "interfaces": table(header, [[label, *map(rounded, row)] for label, row in times.items()]),
        "stages": table(["Input", *STAGES], stages),
        "commands": table(["Feature", "Seconds"], _other_commands(bench) + formats),
    }


def _classify(detector: Detector, path: Path) -> None:
    with open_patches(path) as patches:
        detector.classify(patches)


def _detect(detector: Detector, path: Path, out: Path) -> None:
    with open_field(path) as field:
        maps = detector.detect(field)
    find_detections(maps)
    write_maps(maps, out)


def _post(service: Service, route: str, path: Path, **query: str) -> dict[str, float]:
    """The seconds in each stage, from the service's log."""
    response = service.client.post(f"/v1/{route}", params=query, content=path.read_bytes())
    response.raise_for_status()
    return service.wait_for_log("answered", request_id=response.headers["X-Request-ID"])["stages"]


def _other_commands(bench: Bench) -> list[list[str]]:
    *_, (label, series) = bench.fields.items()
    out, truth = bench.score(series, "fast"), bench.folder / "best-tracks.csv"
    # Only the time matters here, so the run's own cyclones stand in for best tracks.
    found = pd.read_csv(out / "detections.csv").query("stage == 'cyclone'")
    found = found.assign(track_id=found.groupby("time").cumcount(), wind=60, status="TS")
    found[["track_id", "time", "lat", "lon", "wind", "status"]].to_csv(truth, index=False)
    picture, series_label = bench.folder / "picture.png", label.lower()
    commands: dict[str, list[object]] = {
        "`--help`": ["--help"],
        "`demo`": ["demo", "--out", bench.folder / "demo"],
        "`inspect`, a 4 km mosaic": ["inspect", bench.fields["A 4 km mosaic"]],
        f"`track`, {series_label}": ["track", out],
        f"`evaluate`, {series_label}": ["evaluate", out, "--tracks", truth],
        f"`plot --kind tracks`, {series_label}": ["plot", out, "--kind", "tracks", "--out", picture],
    }
    if not bench.quick:
        calibrate = [
            "calibrate",
            out,
            "--tracks",
            truth,
            "--model",
            "fast",
            "--min-storms",
            1,
            "--out",
            bench.folder / "mine",
        ]
        commands[f"`calibrate`, {series_label}"] = calibrate
    return [[name, rounded(seconds(partial(bench.command, *words), 1))] for name, words in commands.items()]
