"""The units and time zones that tables name, in headings, units rows and cells."""

import re

KNOTS_PER_UNIT = {"kt": 1.0, "m/s": 1.943844, "km/h": 0.539957, "mph": 0.868976}

_PER = r"[\s_./*·]*(?:per[\s_])?"
_INVERSE = r"(?:[\s_*^]*[-−]1)?"
_WIND_SPELLINGS = {
    "kt": r"kts?|kn|knots?",
    "km/h": rf"(?:km|kilomet(?:er|re)s?){_PER}h(?:r|our)?{_INVERSE}|kph|kmph",
    "mph": rf"mph|mi(?:les)?{_PER}h(?:r|our)?",
    "m/s": rf"m(?:et(?:er|re)s?)?{_PER}s(?:ec|econd)?{_INVERSE}|mps",
}
WIND_UNIT = rf"(?<![a-z])(?:{'|'.join(_WIND_SPELLINGS.values())})(?![a-z])"
AVERAGING = r"(?<!\d)(\d\d?)[\s_-]*min(?:ute)?s?"

# CST, EST, IST and PST are left out: each names two zones that have cyclones.
_ZONE_HOURS = {
    **dict.fromkeys(("", "z", "ut", "utc", "gmt", "zulu"), 0.0),
    **{"jst": 9, "kst": 9, "hkt": 8, "pht": 8, "sgt": 8, "ict": 7, "chst": 10, "fjt": 12},
    **{"awst": 8, "acst": 9.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
    **{"ast": -4, "edt": -4, "pdt": -7, "hst": -10},
}
_OFFSET = r"(?:utc?|gmt)? ?([+−-]) ?(\d\d?)(?::?(\d\d))?(?: ?h)?"
ZONE = rf"{_OFFSET}|{'|'.join(filter(None, _ZONE_HOURS))}|[a-z]{{1,2}}[sd]t|lt|local(?:[ _]time)?"

_DEGREES = r"(?:°|\ufffd|deg(?:rees?)?)"
_HEMISPHERE = r"(?:[nsew]|north|south|east|west)"
_UNIT = re.compile(
    rf"(?:(?:{WIND_UNIT}|{AVERAGING}|{ZONE}|{_DEGREES}?[ ._]*{_HEMISPHERE}|{_DEGREES})[ ._,]*){{1,3}}"
)


def is_unit(text: str) -> bool:
    """Whether this lower-case text names a unit, a hemisphere or a time zone, understood or not."""
    return len(text) < 40 and bool(_UNIT.fullmatch(text))


def wind_units(text: str) -> set[str]:
    """The keys of KNOTS_PER_UNIT that this lower-case text names."""
    found = [match[0] for match in re.finditer(WIND_UNIT, text)]
    return {unit for unit, spelling in _WIND_SPELLINGS.items() for x in found if re.fullmatch(spelling, x)}


def zone_hours(text: str) -> float | None:
    """Hours east of Greenwich, or None if this lower-case text is no zone that is certain."""
    if offset := re.fullmatch(_OFFSET, text):
        hours = int(offset[2]) + int(offset[3] or 0) / 60
        return (hours if offset[1] == "+" else -hours) if hours <= 14 else None
    return _ZONE_HOURS.get(text)
