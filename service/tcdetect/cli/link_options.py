"""The options for linking, which `score` and `track` share, and what both say of the tracks."""

from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from tcdetect.storms.link_rules import LinkRules
from tcdetect.wording import counted

if TYPE_CHECKING:
    from tcdetect.storms.tracks import Linked


def _rule(flag: str, meaning: str, default: object, unit: str = "HOURS") -> Any:
    return Option(flag, metavar=unit, help=meaning, show_default=str(default), rich_help_panel="Linking")


KeepPrecursors = Annotated[
    bool | None,
    Option(
        "--keep-precursors/--no-keep-precursors",
        help="Also keep the tracks that never reach the cyclone stage.",
        rich_help_panel="Linking",
    ),
]
MaxSpeed = Annotated[
    float | None, _rule("--max-speed", "A storm's top speed.", LinkRules.max_speed_kmh, "KM/H")
]
MaxGap = Annotated[
    float | None,
    _rule("--max-gap", "The longest time between two points of a track.", "24, or 48 for daily fields"),
]
MinLife = Annotated[
    float | None, _rule("--min-life", "The shortest track to keep.", LinkRules.min_life_hours)
]
MinCyclone = Annotated[
    float | None,
    _rule("--min-cyclone", "The shortest time from its first cyclone point to its last.", "--min-life"),
]
MaxLead = Annotated[
    float | None,
    _rule("--max-lead", "How far a track may reach back through precursors.", LinkRules.max_lead_hours),
]
MaxDecay = Annotated[
    float | None,
    _rule(
        "--max-decay",
        "How long it may go on along precursors after a cyclone point.",
        LinkRules.max_decay_hours,
    ),
]


def given(context: Context) -> dict[str, Any]:
    """The rules that were given, to a command whose parameters are named as the fields of `LinkRules`."""
    return {
        rule.name: value for rule in fields(LinkRules) if (value := context.params[rule.name]) is not None
    }


def describe_tracks(linked: "Linked") -> str:
    from tcdetect.storms.ensembles import describe_cyclones

    precursors = counted(linked.precursor_tracks, "precursor-only track")
    text = f"{describe_cyclones(linked.tracks, linked.cyclone_tracks)}. "
    text += (
        f"Kept {precursors}"
        if linked.rules.keep_precursors
        else f"Dropped {precursors} (see --keep-precursors)"
    )
    if linked.brief_cyclones:
        text += f", and left out {counted(linked.brief_cyclones, 'cyclone')} too brief for a track"
    return text + "."
