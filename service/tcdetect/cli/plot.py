from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from tcdetect.cli.console import load_detector, note
from tcdetect.cli.options import Accumulation, Device, Geography, Grid, Model, Units, Variable
from tcdetect.errors import InputError
from tcdetect.plots.choices import Layer, PictureChoices, PictureKind


def _in(panel: str, text: str, **settings: Any) -> Any:
    return Option(help=text, rich_help_panel=panel, **settings)


_PART, _SCENES, _CLIMATE = "Which part", "Maps and animations", "Tracks, densities and counts"


def plot(
    source: Annotated[Path, Argument(metavar="INPUT", help="An output folder, or a field to score.")],
    out: Annotated[Path, Option(help="PNG, PDF or SVG; GIF or WebP for an animation.", dir_okay=False)],
    kind: Annotated[PictureKind, Option(help="What to draw.")] = PictureChoices.kind,
    start: Annotated[
        str | None, _in(_PART, "Such as 2017, 2017-09 or 2017-09-05T06:00.", metavar="DATE")
    ] = None,
    end: Annotated[str | None, _in(_PART, "The last time, day, month or year.", metavar="DATE")] = None,
    area: Annotated[
        tuple[float, float, float, float] | None,
        _in(_PART, "Edges in degrees. It may cross the date line.", metavar="S N W E"),
    ] = None,
    member: Annotated[str | None, _in(_PART, "By default the first for maps, and all for the rest.")] = None,
    step: Annotated[int, _in(_SCENES, "The map's time in the period, from 0.", min=0)] = PictureChoices.step,
    layer: Annotated[Layer, _in(_SCENES, "The shading.")] = PictureChoices.layer,
    every: Annotated[int, _in(_SCENES, "Steps from one frame to the next.", min=1)] = PictureChoices.every,
    fps: Annotated[float, _in(_SCENES, "Frames a second.", min=0.1, max=50)] = PictureChoices.fps,
    cell: Annotated[
        float, _in(_CLIMATE, "A density cell's side in degrees.", min=0.5, max=30)
    ] = PictureChoices.cell,
    best_tracks: Annotated[Path | None, _in(_CLIMATE, "Observed tracks, to draw beside.")] = None,
    best_years: Annotated[
        tuple[int, int] | None,
        _in(_CLIMATE, "The observed years, if not the run's own.", metavar="FIRST LAST"),
    ] = None,
    wind_minutes: Annotated[
        int, _in(_CLIMATE, "What the best tracks' winds are means over.", metavar="1|10")
    ] = PictureChoices.wind_minutes,
    model: Model = "auto",
    device: Device = "auto",
    variable: Variable = None,
    units: Units = None,
    accumulation: Accumulation = None,
    grid: Grid = None,
    geography: Geography = None,
) -> None:
    """Draw a map, an animation, tracks, their density, or counts."""
    part, scene = (start, end, area, member), (step, layer, every, fps)
    choices = PictureChoices(out, kind, *part, *scene, cell, best_tracks, best_years, wind_minutes)

    from tcdetect.batch.results import FieldResults, FolderResults
    from tcdetect.cli.progress import progress_bar
    from tcdetect.fields import open_field
    from tcdetect.fields.formats.registry import is_store
    from tcdetect.plots.pictures import Results, draw

    results: Results
    with ExitStack() as files:
        if not source.is_dir() or is_store(source):
            olr = open_field(source, variable=variable, units=units, accumulation=accumulation, grid=grid)
            results = FieldResults(
                files.enter_context(olr),
                load_detector(model, olr, device=device).detect,
                geography is not False,
            )
        elif variable or units or accumulation or grid or model != "auto" or geography is not None:
            raise InputError(
                f"{source} is scored already. Leave out --model, --geography and the options for reading."
            )
        else:
            results = FolderResults(source, files, note)
        with progress_bar() as progress:
            draw(results, choices, progress, note)
    echo(f"Wrote {out}")
