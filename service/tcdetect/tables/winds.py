"""Winds in a table, in knots."""

import re

import numpy as np
import pandas as pd

from tcdetect.errors import InputError
from tcdetect.tables.sheet import Sheet

_KNOTS_PER_UNIT = {
    r"(kts?|kn|knots?)?": 1.0,
    r"m/?s(-1)?|mps": 1.943844,
    r"km/?h|kph": 0.539957,
    r"mph": 0.868976,
}
_UNIT_IN_HEADING = {
    **{f"wind_{unit}": unit for unit in ("kt", "kts", "knots", "ms", "kmh", "mph")},
    "wind_m_s": "m/s",
    # TempestExtremes
    "wind10": "m/s",
}
HEADINGS = (
    "wind",
    "usa_wind",
    "wmo_wind",
    "vmax",
    "max_wind",
    "maximum_wind",
    "wind_speed",
    *_UNIT_IN_HEADING,
)
_STRONGEST_KNOTS = 250


def read_winds(sheet: Sheet) -> pd.Series:
    """Each row's first wind among the wind columns, NaN if it has none."""
    winds = pd.Series(np.nan, sheet.cells.index)
    for heading in sheet.present("wind"):
        text = sheet.filled(heading)
        knots = sheet.numbers(text) * _knots_per_unit(sheet, heading)
        sheet.refuse(knots > _STRONGEST_KNOTS, text, f"a wind of at most {_STRONGEST_KNOTS} kt")
        # Agencies write -99, -999 or -1 for an unknown wind.
        winds = winds.fillna(knots.where(knots >= 0))
    return winds


def _knots_per_unit(sheet: Sheet, heading: str) -> float:
    unit = sheet.units.get(heading) or _UNIT_IN_HEADING.get(heading, "")
    for spelling, knots in _KNOTS_PER_UNIT.items():
        if re.fullmatch(spelling, re.sub(r"[\s*^]", "", unit.lower())):
            return knots
    raise InputError(
        f"{sheet.name} gives {heading} in {unit!r}; expected kt, m/s, km/h or mph. Correct the heading."
    )
