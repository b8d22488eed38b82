"""`tcdetect evaluate`: skill against best tracks or labels."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tcdetect.cli.console import load_detector, note, print_figures, with_flags
from tcdetect.cli.options import (
    Accumulation,
    Device,
    Geography,
    Grid,
    Json,
    Labels,
    OwnModel,
    Scored,
    Tracks,
    Units,
    Variable,
)
from tcdetect.notices import collected_warnings
from tcdetect.plots.choices import check_suffix
from tcdetect.read_options import ReadOptions


def evaluate(
    path: Scored,
    tracks: Tracks = None,
    labels: Labels = None,
    winds: Annotated[
        Path | None, typer.Option(help="1-minute winds for patches, by storm_id and time.", dir_okay=False)
    ] = None,
    wind_minutes: Annotated[
        int | None,
        typer.Option(
            help="What the best tracks' winds are means over.", metavar="1|10", show_default="as headed, or 1"
        ),
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw precision, recall and reliability here.")] = None,
    as_json: Json = False,
    model: OwnModel = None,
    device: Device = "auto",
    variable: Variable = None,
    units: Units = None,
    accumulation: Accumulation = None,
    grid: Grid = None,
    geography: Geography = None,
) -> None:
    """Measure skill against best tracks or labels, with 95% intervals."""
    from tcdetect.evaluation.cases import open_case

    if plot:
        check_suffix(plot)
    reading, load = ReadOptions(variable, units, accumulation, grid), partial(load_detector, device=device)
    with ExitStack() as stack:
        try:
            with collected_warnings() as notices:
                case = stack.enter_context(
                    open_case(
                        path,
                        tracks,
                        labels,
                        model,
                        load,
                        note,
                        reading,
                        geography,
                        winds=winds,
                        wind_minutes=wind_minutes,
                    )
                )
                figures = case.figures() | {
                    key: case.attrs.get(key) for key in ("model", "input_variable", "input_units")
                }
        finally:
            notices.pass_on()
        print_figures(
            figures | {"warnings": [*map(with_flags, notices.sentences())]} if as_json else figures, as_json
        )
        if plot:
            from tcdetect.plots.canvas import name_input, save_figure
            from tcdetect.plots.skill import skill_figure

            save_figure(name_input(skill_figure(case.rankings(), path.resolve().name), case.attrs), plot)
            note(f"Wrote {plot}")
