from pathlib import Path
from typing import Annotated

import typer

from tcdetect.cli.console import load_detector
from tcdetect.cli.options import Accumulation, Device, Model, Units, Variable


def score(
    path: Annotated[Path, typer.Argument(metavar="INPUT", help="A file of OLR or brightness temperature.")],
    out: Annotated[Path, typer.Option(help="The folder for maps and tables.", file_okay=False)],
    model: Model = "ensemble",
    device: Device = "auto",
    variable: Variable = None,
    units: Units = None,
    accumulation: Accumulation = None,
) -> None:
    """Write probability maps and a table of detections."""
    from tcdetect import find_detections, open_field
    from tcdetect.inference.maps import write_maps
    from tcdetect.spreadsheets import write_csv

    with open_field(path, variable=variable, units=units, accumulation=accumulation) as field:
        maps = load_detector(model, device).detect(field)
    detections = find_detections(maps)
    write_maps(maps, out / "maps" / f"{path.stem}.nc")
    write_csv(detections, out / "detections.csv")
    cyclones = (detections["stage"] == "cyclone").sum()
    typer.echo(f"{cyclones} cyclone and {len(detections) - cyclones} precursor detections. Wrote {out}")
