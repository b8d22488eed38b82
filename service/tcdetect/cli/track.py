from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, echo

from tcdetect.errors import InputError
from tcdetect.storms.link_rules import LinkRules
from tcdetect.wording import counted

if TYPE_CHECKING:
    from tcdetect.storms.tracks import Linked

_KEEP_PRECURSORS = "Also keep the tracks that never reach the cyclone stage."
KeepPrecursors = Annotated[bool, Option("--keep-precursors", help=_KEEP_PRECURSORS)]


def _rule(unit: str, meaning: str, default: float) -> Any:
    return Option(metavar=unit, help=meaning, show_default=str(default))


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
    keep_precursors: Annotated[
        bool | None, Option("--keep-precursors/--no-keep-precursors", help=_KEEP_PRECURSORS)
    ] = None,
    max_speed: Annotated[float | None, _rule("KM/H", "A storm's top speed.", LinkRules.max_speed_kmh)] = None,
    max_gap: Annotated[
        float | None,
        _rule("HOURS", "The longest time between two points of a track.", LinkRules.max_gap_hours),
    ] = None,
    min_life: Annotated[
        float | None, _rule("HOURS", "The shortest track to keep.", LinkRules.min_life_hours)
    ] = None,
    min_cyclone: Annotated[
        float | None,
        _rule(
            "HOURS",
            "The shortest time from its first cyclone point to its last.",
            LinkRules.min_cyclone_hours,
        ),
    ] = None,
    max_lead: Annotated[
        float | None,
        _rule("HOURS", "How far a track may reach back through precursors.", LinkRules.max_lead_hours),
    ] = None,
    max_decay: Annotated[
        float | None,
        _rule(
            "HOURS",
            "How long it may go on along precursors after a cyclone point.",
            LinkRules.max_decay_hours,
        ),
    ] = None,
    calendar: Annotated[str | None, Option(help="The CF calendar of a table, such as 360_day.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace --out if it exists.")] = False,
) -> None:
    """Link detections into tracks again, without scoring again.

    An export from a folder starts from the settings that made its tracks.csv.
    """
    from tcdetect.batch.folder import OutputFolder
    from tcdetect.batch.record import DETECTIONS, RECORD, TRACKS
    from tcdetect.batch.tables import replace_tracks
    from tcdetect.calendars import REAL_CALENDAR
    from tcdetect.storms import read_detections
    from tcdetect.storms.exports import FILE_NAMES, format_of, write_tracks
    from tcdetect.storms.tracks import link

    given: dict[str, Any] = {
        "max_speed_kmh": max_speed,
        "max_gap_hours": max_gap,
        "min_life_hours": min_life,
        "min_cyclone_hours": min_cyclone,
        "max_lead_hours": max_lead,
        "max_decay_hours": max_decay,
        "keep_precursors": keep_precursors,
    }
    table, home = (source / DETECTIONS, source) if source.is_dir() else (source, source.parent)
    folder = OutputFolder(home) if source.is_dir() or (home / RECORD).is_file() else None
    kind = form or (format_of(out) if out else Format.csv)
    out = out or home / FILE_NAMES[kind]
    is_folders_own = folder is not None and kind == Format.csv and out.resolve() == (home / TRACKS).resolve()
    if out.resolve() == table.resolve():
        raise InputError(f"{out} is the table being read; expected another file. Name one with --out.")
    if out.exists() and not (is_folders_own or overwrite):
        raise InputError(f"{out} exists. Name another file with --out, or add --overwrite.")

    # Another table in a folder may have come from anywhere.
    record = folder.record if folder and table.name in (DETECTIONS, TRACKS) else None
    rules = (record and not is_folders_own and record.link_rules) or LinkRules()
    rules = replace(rules, **{name: value for name, value in given.items() if value is not None})
    calendar = calendar or (folder.calendar if folder else REAL_CALENDAR)
    linked = link(read_detections(table, calendar, folder.members if folder else ()), rules)
    notes = []
    if is_folders_own:
        notes = replace_tracks(linked.tracks, rules, home)
    else:
        model = record.settings.model_dump(include={"model", "model_fingerprint"}) if record else None
        write_tracks(linked.tracks, out, kind, model=model)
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
