"""Winds in a table, in knots."""

import re

import numpy as np
import pandas as pd

from tcdetect.errors import InputError
from tcdetect.tables.sheet import Sheet, each, number_in
from tcdetect.tables.units import AVERAGING, KNOTS_PER_UNIT, WIND_UNIT, wind_units

# The 10 m winds of TempestExtremes and TRACK.
_MODEL_WINDS = ("wind10", "wind_speed_10m", "wind_10m")
HEADINGS = {
    "wind": (
        *("wind", "usa_wind", "wmo_wind", "vmax", "max_wind", "maximum_wind", "wind_speed", "windspeed"),
        *("max_sustained_wind", "maximum_sustained_wind", "max_wind_speed", *_MODEL_WINDS),
    ),
    "wind_unit": ("wind_unit", "wind_units", "max_sustained_wind_unit", "unit", "units"),
}
_EXPECTED_UNIT = "kt, m/s, km/h or mph"
_QUALIFIERS = rf"{AVERAGING}|\b(sustained|mean|average|max|maximum|in|at|10 ?m)\b|[\W_]"
_STRONGEST_KNOTS = 250


def read_winds(sheet: Sheet, usual_unit: str = "kt") -> pd.Series:
    """Each row's first wind among the wind columns, NaN if it has none.

    `usual_unit` holds where neither the cell, its heading, a units row nor the title gives one.
    """
    winds = pd.Series(np.nan, sheet.cells.index)
    for heading in sheet.present("wind"):
        stated = _stated_unit(sheet, heading)
        text = sheet.filled(heading)
        if sheet.present("wind_unit"):
            text = text.mask(text != "", text + " " + sheet.text("wind_unit")).str.strip()
        own = each(text, lambda cell: "".join(wind_units(cell.lower()))).astype(str)
        unit = stated or ("m/s" if heading in _MODEL_WINDS else usual_unit)
        numbers = each(text, lambda cell: number_in(re.sub(WIND_UNIT, "", cell.lower()))).astype(float)
        knots = numbers * each(own.mask(own == "", unit), KNOTS_PER_UNIT.get).astype(float)
        sheet.refuse(knots.isna() & (text != ""), text, f"a number, in {_EXPECTED_UNIT}")
        sheet.refuse(knots > _STRONGEST_KNOTS, text, f"a wind of at most {_STRONGEST_KNOTS} kt")
        # Agencies write -99, -999 or -1 for an unknown wind.
        used = own[winds.isna() & (knots >= 0)].unique()
        if not stated and "" in used and set(used) - {"", unit}:
            sheet.refuse((own == "") & (knots >= 0), text, "its unit, as other rows have theirs")
        sheet.reading += [f"winds in {name or stated or f'{unit} (assumed)'}" for name in used]
        winds = winds.fillna(knots.where(knots >= 0))
    return winds


def averaging_minutes(sheet: Sheet) -> int | None:
    """What the heading says that the winds are means over."""
    stated = re.search(AVERAGING, sheet.units.get(sheet.present("wind")[0], ""))
    return int(stated[1]) if stated else None


def _stated_unit(sheet: Sheet, heading: str) -> str:
    stated = sheet.units.get(heading, "")
    units = wind_units(stated)
    if len(units) > 1 or re.sub(_QUALIFIERS, "", re.sub(WIND_UNIT, " ", stated)):
        raise InputError(
            f"{sheet.name} gives {heading} in {stated!r}; expected one of {_EXPECTED_UNIT}. Correct the "
            "heading."
        )
    if not units and (in_title := re.search(rf"wind[^\n;]{{0,30}}?({WIND_UNIT})", sheet.title)):
        units = wind_units(in_title[1])
    return "".join(units)
