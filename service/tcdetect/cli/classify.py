"""`tcdetect classify`: one row for each patch."""

from pathlib import Path
from typing import Annotated

import typer

from tcdetect.cli.console import load_detector, note
from tcdetect.cli.options import Device, Model, Units, Variable
from tcdetect.wording import variable_in_units


def classify(
    patches: Annotated[Path, typer.Argument(help="A NetCDF stack of patches, or a folder of TIFFs.")],
    out: Annotated[
        Path,
        typer.Option(
            help="The CSV file to write, or FILE.tsv for the competition's submission.", dir_okay=False
        ),
    ],
    model: Model = "auto",
    device: Device = "auto",
    variable: Variable = None,
    units: Units = None,
) -> None:
    """Score 64×64 patches, one row for each."""
    from tcdetect.errors import InputError
    from tcdetect.fields.patches import open_patches
    from tcdetect.outputs import CYCLONE_CODE, PRECURSOR_CODE
    from tcdetect.tables.csv_output import write_csv, write_submission

    if out.resolve() == patches.resolve():
        raise InputError(f"--out is the input itself, {out}. Name another file.")
    with open_patches(patches, variable=variable, units=units) as opened:
        table = load_detector(model, device=device).classify(opened)
    write = write_submission if out.suffix.lower() == ".tsv" else write_csv
    write(table, out)
    cyclones, precursors = ((table["detected"] == stage).sum() for stage in (CYCLONE_CODE, PRECURSOR_CODE))
    if opened.attrs:
        note(f"Read {variable_in_units(opened.attrs)}.")
    typer.echo(f"{len(table)} patches: {cyclones} cyclones and {precursors} precursors. Wrote {out}")
