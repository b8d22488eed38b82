from pathlib import Path
from typing import Annotated

import typer

from tcdetect.cli.console import load_detector, print_figures
from tcdetect.cli.options import Accumulation, Device, Json, Model, Units, Variable


def evaluate(
    path: Annotated[Path, typer.Argument(metavar="INPUT", help="A field, or patches with labels or winds.")],
    tracks: Annotated[Path | None, typer.Option(help="Best tracks, to evaluate a field.")] = None,
    as_json: Json = False,
    model: Model = "ensemble",
    device: Device = "auto",
    variable: Variable = None,
    units: Units = None,
    accumulation: Accumulation = None,
) -> None:
    """Measure skill against best tracks or labels."""
    from tcdetect import find_detections, open_field
    from tcdetect.fields.patches import open_patches
    from tcdetect.skill.frames import match_frames
    from tcdetect.skill.patches import patch_skill
    from tcdetect.skill.truth import BestTracks
    from tcdetect.tables import read_best_tracks

    if tracks:
        truth = BestTracks(read_best_tracks(tracks))
        with open_field(path, variable=variable, units=units, accumulation=accumulation) as field:
            maps = load_detector(model, device).detect(field)
        figures = match_frames(maps, find_detections(maps), truth).summary()
    else:
        with open_patches(path) as patches:
            figures = patch_skill(load_detector(model, device).classify(patches), patches.truth)
    print_figures(figures, as_json)
