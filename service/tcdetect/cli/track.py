from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from tcdetect.errors import InputError
from tcdetect.link_rules import LinkRules
from tcdetect.wording import counted

if TYPE_CHECKING:
    from tcdetect.storms.tracks import Linked

KeepPrecursors = Annotated[
    bool, Option("--keep-precursors", help="Also keep the tracks that never reach the cyclone stage.")
]


class Format(StrEnum):
    csv = "csv"
    stitchnodes = "stitchnodes"
    netcdf = "netcdf"
    geojson = "geojson"


def track(
    source: Annotated[
        Path, Argument(metavar="DIR_OR_CSV", help="An output folder, or a table of detections.")
    ],
    out: Annotated[
        Path | None,
        Option(help="The file to write. By default, the folder's tracks in that format.", dir_okay=False),
    ] = None,
    form: Annotated[
        Format | None, Option("--format", help="By default from the ending of --out, or csv.")
    ] = None,
    keep_precursors: KeepPrecursors = False,
    max_speed: Annotated[
        float, Option(metavar="KM/H", help="A storm's top speed.")
    ] = LinkRules.max_speed_kmh,
    max_gap: Annotated[
        float, Option(metavar="HOURS", help="The longest time between two points of a track.")
    ] = LinkRules.max_gap_hours,
    min_life: Annotated[
        float, Option(metavar="HOURS", help="The shortest track to keep.")
    ] = LinkRules.min_life_hours,
    min_cyclone: Annotated[
        float, Option(metavar="HOURS", help="The shortest time from its first cyclone point to its last.")
    ] = LinkRules.min_cyclone_hours,
    max_lead: Annotated[
        float, Option(metavar="HOURS", help="How far a track may reach back through precursors.")
    ] = LinkRules.max_lead_hours,
    max_decay: Annotated[
        float, Option(metavar="HOURS", help="How long it may go on along precursors after a cyclone point.")
    ] = LinkRules.max_decay_hours,
    calendar: Annotated[str | None, Option(help="The CF calendar of a table, such as 360_day.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace --out if it exists.")] = False,
) -> None:
    """Link detections into tracks again, without scoring again."""
    from tcdetect.batch.folder import OutputFolder
    from tcdetect.batch.record import DETECTIONS, RECORD, TRACKS
    from tcdetect.batch.tables import replace_tracks
    from tcdetect.storms import read_detections
    from tcdetect.storms.calendars import REAL_CALENDAR
    from tcdetect.storms.exports import FILE_NAMES, format_of, write_tracks
    from tcdetect.storms.tracks import link

    rules = LinkRules(max_speed, max_gap, min_life, min_cyclone, max_lead, max_decay, keep_precursors)
    table, home = (source / DETECTIONS, source) if source.is_dir() else (source, source.parent)
    folder = OutputFolder(home) if source.is_dir() or (home / RECORD).is_file() else None
    kind = form or (format_of(out) if out else Format.csv)
    out = out or home / FILE_NAMES[kind]
    is_folders_own = folder is not None and kind == Format.csv and out.resolve() == (home / TRACKS).resolve()
    if out.resolve() == table.resolve():
        raise InputError(f"{out} is the table being read; expected another file. Name one with --out.")
    if out.exists() and not (is_folders_own or overwrite):
        raise InputError(f"{out} exists. Name another file with --out, or add --overwrite.")

    linked = link(read_detections(table, calendar or (folder.calendar if folder else REAL_CALENDAR)), rules)
    notes = []
    if is_folders_own:
        notes = replace_tracks(linked.tracks, rules, home)
    else:
        write_tracks(linked.tracks, out, kind)
    for line in (describe_tracks(linked), *notes, f"Wrote {out}"):
        echo(line)


def describe_tracks(linked: "Linked") -> str:
    precursors = counted(linked.precursor_tracks, "precursor-only track")
    text = f"{counted(linked.cyclone_tracks, 'cyclone track')}. "
    text += (
        f"Kept {precursors}"
        if linked.rules.keep_precursors
        else f"Dropped {precursors} (see --keep-precursors)"
    )
    if linked.brief_cyclones:
        text += f", and left out {counted(linked.brief_cyclones, 'cyclone')} too brief for a track"
    return text + "."
