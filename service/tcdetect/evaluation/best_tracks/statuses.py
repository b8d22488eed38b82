"""What kind of system each row of a best track is, as a two-letter code."""

import re

import pandas as pd

from tcdetect.grades import is_cyclone
from tcdetect.notices import warn
from tcdetect.tables.sheet import Sheet, each

HEADINGS = {
    "status": ("status", "usa_status", "nature", "storm_status", "system_status", "storm_type"),
    # These may hold other things, and are read only where they hold statuses.
    "possible_status": ("type", "stage", "class", "classification", "category", "grade"),
}

_TROPICAL = "TC"
_UNSTATED = r"|NR|XX|MX|UNKNOWN|NOT REPORTED"
_NOT_TROPICAL = ("EX", "ET", "PT", "SS", "SD")
_CODES = ("TD", "TS", "TY", "ST", "HU", "HR", "TC", *_NOT_TROPICAL, "LO", "DB", "DS", "WV", "MD", "IN")
# The north Indian Ocean's scale runs D, DD, CS, SCS, VSCS, ESCS and SuCS.
_WORDS = {
    "TD": r"(TROPICAL |DEEP )?DEPRESSION|DD?",
    "TS": r"(SEVERE |MODERATE )?(TROPICAL|CYCLONIC) STORM|STS|MTS|S?CS",
    "HU": r"(MAJOR )?HURRICANE|MH|H[1-5]",
    "TY": r"(SEVERE |(VERY )?STRONG |VIOLENT )?TYPHOON",
    "ST": r"SUPER ?(TYPHOON|TY)|STY",
    "TC": r"((VERY )?INTENSE |SEVERE )?TROPICAL( CYCLONE)?|V?ITC|STC|(VS|ES|SU)CS|"
    r"(VERY SEVERE|EXTREMELY SEVERE|SUPER) CYCLONIC STORM",
    "SS": r"SUB ?TROPICAL.*",
    "EX": r"(EXTRA|POST) ?TROPICAL.*",
    "LO": r"(TROPICAL |REMNANT )?LOW|REMNANTS?|TL",
    "DB": r"(TROPICAL )?DISTURBANCE|INVEST",
    "WV": r"(TROPICAL )?WAVE",
}
_NOT_UNDERSTOOD = "?"


def read_statuses(sheet: Sheet, knots: pd.Series) -> pd.Series:
    """Each row's first stated status among the status columns, or "" if it has none."""
    statuses = pd.Series("", sheet.cells.index, dtype=str)
    for heading in sheet.present("status") or _possible_statuses(sheet):
        text = sheet.filled(heading)
        codes = each(text, _code).astype(str).where(statuses == "", "")
        is_unknown = codes == _NOT_UNDERSTOOD
        sheet.refuse(is_unknown & is_cyclone(knots), text, "a code such as TS, HU, TY or EX, or a blank")
        if (weak := text[is_unknown & ~text.index.isin(sheet.faults)]).size:
            warn(
                f"{sheet.name}, {sheet.row_word} {weak.index[0]}: the status {weak.iloc[0]!r} is not "
                "understood. Such rows give no wind of 34 kt, and are read as having no status."
            )
        statuses = statuses.mask(statuses == "", codes.mask(is_unknown, ""))
    return statuses


def with_statuses_supplied(sheet: Sheet, tracks: pd.DataFrame) -> pd.DataFrame:
    """A cyclone-strength row without a status is tropical, unless its track last said otherwise."""
    status = tracks["status"]
    if (status == "").all():
        sheet.reading.append("every row tropical (assumed, as none has a status)")
        return tracks.assign(status=_TROPICAL)
    last = status.mask(status == "").groupby(tracks["track_id"]).ffill()
    unstated = (status == "") & is_cyclone(tracks["wind"])
    tropical = unstated & ~last.isin(_NOT_TROPICAL)
    if tropical.any():
        sheet.reading.append(f"{tropical.sum():,} of its rows tropical (assumed, as they have no status)")
    return tracks.assign(status=status.mask(unstated, last).mask(tropical, _TROPICAL))


def _possible_statuses(sheet: Sheet) -> list[str]:
    codes = {heading: each(sheet.filled(heading), _code) for heading in sheet.present("possible_status")}
    return [heading for heading in codes if codes[heading].isin(_CODES).mean() > 0.5][:1]


def _code(cell: str) -> str:
    words = re.sub(r"[\s_.-]+", " ", cell.upper()).strip()
    if words in _CODES:
        return words
    if re.fullmatch(_UNSTATED, words):
        return ""
    return next((code for code, spelling in _WORDS.items() if re.fullmatch(spelling, words)), _NOT_UNDERSTOOD)
