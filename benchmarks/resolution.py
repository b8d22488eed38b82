"""Skill on the test fields after coarsening and time-averaging, as a Markdown table."""

from pathlib import Path

import typer

from tcdetect import Detector
from tcdetect.cli.options import Model
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect_training.data.folder import data_files
from tcdetect_training.export.limits import (
    MEANS_HOURS,
    SPACINGS_DEGREES,
    degraded_skill,
    load_field,
    without_limits,
)


def main(data: Path = Path("../shared/data"), model: Model = "ensemble") -> None:
    detector = without_limits(Detector.load(model))
    tracks = BestTracks(read_best_tracks(data / "tracks.csv"))
    fields = {path.stem: load_field(path) for path in data_files(data, "fields", "test")}
    cases = [(spacing, 0) for spacing in (None, *SPACINGS_DEGREES)]
    cases += [(spacing, hours) for hours in MEANS_HOURS for spacing in (None, 0.5, 1.0)]
    print("| grid | mean |", " | ".join(f"{name}: hits | POD | FAR" for name in fields), "|")
    print("|---" * (2 + 3 * len(fields)) + "|")
    for spacing, hours in cases:
        cells = [f"{spacing:g}°" if spacing else "native", f"{hours} h" if hours else "none"]
        for field in fields.values():
            if skill := degraded_skill(detector, [field], tracks, spacing, hours):
                shares = ("none" if skill[name] is None else f"{skill[name]:.2f}" for name in ("pod", "far"))
                cells += [f"{skill['hits']} of {skill['storms']}", *shares]
            else:
                cells += ["too few frames", "", ""]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    typer.run(main)
