from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, echo

from tcdetect.cli.console import with_flags
from tcdetect.storms.link_rules import LinkRules
from tcdetect.wording import counted

if TYPE_CHECKING:
    from tcdetect.storms.tracks import Linked

_KEEP_PRECURSORS = "Also keep the tracks that never reach the cyclone stage."
KeepPrecursors = Annotated[bool, Option("--keep-precursors", help=_KEEP_PRECURSORS)]


def _rule(name: str, meaning: str, unit: str = "HOURS") -> Any:
    return Option(metavar=unit, help=meaning, show_default=str(getattr(LinkRules, name)))


class TrackFormat(StrEnum):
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
        TrackFormat | None, Option("--format", help="By default from the ending of --out, or csv.")
    ] = None,
    keep_precursors: Annotated[
        bool | None, Option("--keep-precursors/--no-keep-precursors", help=_KEEP_PRECURSORS)
    ] = None,
    max_speed: Annotated[float | None, _rule("max_speed_kmh", "A storm's top speed.", "KM/H")] = None,
    max_gap: Annotated[
        float | None, _rule("max_gap_hours", "The longest time between two points of a track.")
    ] = None,
    min_life: Annotated[float | None, _rule("min_life_hours", "The shortest track to keep.")] = None,
    min_cyclone: Annotated[
        float | None,
        _rule("min_cyclone_hours", "The shortest time from its first cyclone point to its last."),
    ] = None,
    max_lead: Annotated[
        float | None, _rule("max_lead_hours", "How far a track may reach back through precursors.")
    ] = None,
    max_decay: Annotated[
        float | None,
        _rule("max_decay_hours", "How long it may go on along precursors after a cyclone point."),
    ] = None,
    calendar: Annotated[str | None, Option(help="The CF calendar of a table, such as 360_day.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace --out if it exists.")] = False,
) -> None:
    """Link detections into tracks again, without scoring again.

    An export from a folder starts from the settings that made its tracks.csv.
    """
    from tcdetect.batch.tables import link_again

    given: dict[str, Any] = {
        "max_speed_kmh": max_speed,
        "max_gap_hours": max_gap,
        "min_life_hours": min_life,
        "min_cyclone_hours": min_cyclone,
        "max_lead_hours": max_lead,
        "max_decay_hours": max_decay,
        "keep_precursors": keep_precursors,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    linked, written, notes = link_again(source, out, form, changes, calendar, overwrite)
    for line in (describe_tracks(linked), *map(with_flags, notes), f"Wrote {written}"):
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
