"""Skill on daily means and coarse snapshots of the test fields, as a Markdown table."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import typer
import xarray as xr

from tcdetect import Detector, find_detections, link_tracks, open_field
from tcdetect.cli.options import Model
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect.evaluation.frame_skill import match_frames
from tcdetect.evaluation.matching import HIT_KM, pair_up, systems_in
from tcdetect_training.export.limits import coarsen, load_field, time_means

_SPACINGS = (0.5, 1.0)
_NAMES = {
    "2017242N16333": "Irma",
    "2017247N09327": "Jose",
    "2017249N22263": "Katia",
    "2022311N21293": "Nicole",
}
_COLUMNS = ("Input", "Grid", "Fields", "Hits", "POD", "False", "FAR", "Wind: bias, RMSE (kt)", "Tracks")


def cases(data: Path) -> Iterator[tuple[str, float, str, xr.DataArray]]:
    """Each one's name, spacing in degrees, period and field."""
    atlantic, globe, seasons = (
        load_field(data / "fields" / f"{name}-test.nc") for name in ("atlantic-2017", "global", "seasons")
    )
    running = time_means(atlantic, 24)
    assert running is not None
    means = {
        "Atlantic, running 24-hour means": running,
        "Atlantic, calendar days": running[running["time"].dt.hour == 12],
        "Global, the mean of its four frames": globe.coarsen(time=4).mean(),
    }
    for name, field in means.items():
        for spacing in _SPACINGS:
            yield name, spacing, "24h", coarsen(field, spacing)
    yield "Global, snapshots", 1.0, "instant", coarsen(globe, 1.0)
    yield "Seasons, snapshots", 1.0, "instant", coarsen(seasons, 1.0)


def nicole(detector: Detector, data: Path) -> str:
    """A real model's field at 1°. Its storm was subtropical, and so would not count in the table."""
    with open_field(data / "formats" / "nicole-gfs.1p00.f024.grib2") as olr:
        maps = detector.detect(olr)
    truth = BestTracks(read_best_tracks(data / "best-tracks-1980-2024.csv"))
    detections, systems = find_detections(maps), systems_in(maps, truth)
    found = [
        f"a {detections['stage'][detection]} {km:.0f} km from {systems['storm'].replace(_NAMES)[system]}"
        for detection, system, km in pair_up(detections, systems).itertuples(index=False)
    ]
    false = match_frames(maps, detections, truth).summary()["false_detections"]
    return (
        f"The GFS forecast of Nicole: {', '.join(found) or 'nothing near a storm'}; {false} false cyclones."
    )


def tracks_by_storm(maps: xr.Dataset, detections: pd.DataFrame, truth: BestTracks) -> str:
    """How many tracks follow each real storm, and how many follow none."""
    tracks, systems = link_tracks(detections), systems_in(maps, truth)
    pairs = pair_up(tracks, systems).query(f"km <= {HIT_KM}")
    followers = pd.Series(
        tracks["track_id"].to_numpy()[pairs["detection"]], systems["storm"].to_numpy()[pairs["system"]]
    )
    counts = {**followers.groupby(level=0).nunique(), "false": len({*tracks["track_id"]} - {*followers})}
    return ", ".join(f"{_NAMES.get(name, name)} {count}" for name, count in counts.items())


def main(data: Path = Path("../shared/data"), model: Model = "auto") -> None:
    detector, truth = Detector.load(model), BestTracks(read_best_tracks(data / "tracks.csv"))
    print("|", " | ".join(_COLUMNS), "|\n" + "|---" * len(_COLUMNS) + "|")
    for name, spacing, period, field in cases(data):
        maps = detector.detect(field, accumulation=period)
        detections = find_detections(maps)
        skill = match_frames(maps, detections, truth).figures()
        pod, far = ("" if skill[key] is None else f"{skill[key]:.2f}" for key in ("pod", "far"))
        cells = (
            *(name, f"{spacing:g}°", skill["frames"], f"{skill['hits']} of {skill['storms']}", pod),
            *(f"{skill['false_detections']} of {skill['cyclone_detections']}", far),
            f"{skill['wind_bias']:+.0f}, {skill['wind_rmse']:.0f}" if "Atlantic" in name else "",
            tracks_by_storm(maps, detections, truth) if "Atlantic" in name else "",
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print(f"\n{nicole(detector, data)}")


if __name__ == "__main__":
    typer.run(main)
