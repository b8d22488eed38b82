from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, echo

from tcdetect.cli import link_options as rules
from tcdetect.cli.console import with_flags


class TrackFormat(StrEnum):
    csv = "csv"
    stitchnodes = "stitchnodes"
    netcdf = "netcdf"
    geojson = "geojson"
    atcf = "atcf"


def track(
    context: Context,
    source: Annotated[
        Path, Argument(metavar="DIR_OR_CSV", help="An output folder, or a table of detections.")
    ],
    out: Annotated[
        Path | None,
        Option(help="The file to write. By default, the folder's tracks in that format.", dir_okay=False),
    ] = None,
    form: Annotated[
        TrackFormat | None, Option("--format", help="By default from the ending of --out, or csv.")
    ] = None,
    keep_precursors: rules.KeepPrecursors = None,
    max_speed_kmh: rules.MaxSpeed = None,
    max_gap_hours: rules.MaxGap = None,
    min_life_hours: rules.MinLife = None,
    min_cyclone_hours: rules.MinCyclone = None,
    max_lead_hours: rules.MaxLead = None,
    max_decay_hours: rules.MaxDecay = None,
    calendar: Annotated[str | None, Option(help="The CF calendar of a table, such as 360_day.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace --out if it exists.")] = False,
) -> None:
    """Link detections into tracks again, without scoring again.

    An export from a folder starts from the settings that made its tracks.csv.
    """
    from tcdetect.batch.tables import link_again

    linked, written, notes = link_again(source, out, form, rules.given(context), calendar, overwrite)
    for line in (rules.describe_tracks(linked), *map(with_flags, notes), f"Wrote {written}"):
        echo(line)
