"""Latitudes and longitudes in a table, in degrees north and east."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from tcdetect.errors import InputError
from tcdetect.tables.sheet import Sheet, each, number_in

HEADINGS = {
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "long", "lng"),
    "lat_hemisphere": ("ns", "n_s", "lat_hemisphere", "lat_hem", "lat_dir", "hemisphere"),
    "lon_hemisphere": ("ew", "e_w", "lon_hemisphere", "lon_hem", "lon_dir"),
}


class _Axis(NamedTuple):
    positive: str
    negative: str
    limit: int


_AXES = {"lat": _Axis("north", "south", 90), "lon": _Axis("east", "west", 360)}
# U+FFFD is what a degree sign becomes in a file that is not UTF-8.
_ANGLE = re.compile(
    r"(?P<before>[nsew]?) ?'?(?P<degrees>[-+−–]?[\d.,]+(?:e[-+]?\d+)?) ?(?:°|\ufffd|deg(?:rees?)?\.?)? ?"
    r"(?:(?<=\D)(?P<minutes>[\d.,]+) ?['′’]? ?(?:(?<=\D)(?P<seconds>[\d.,]+) ?(?:\"|''|′′|”)?)?)? ?"
    r"(?P<after>[a-z]*)"
)
_PLAIN_UNIT = r"deg(rees?)?|decimal|dec|dd|signed|is|to|or|positive|negative|wgs|84|0|1|90|180|360|float"


def read_angles(sheet: Sheet, column: str) -> pd.Series:
    """`column` is "lat" or "lon". A cell's own hemisphere comes before the heading's."""
    axis, text = _AXES[column], sheet.text(column)
    if sheet.present(f"{column}_hemisphere"):
        text = (text + " " + sheet.text(f"{column}_hemisphere")).str.strip().rename(column)
    angles = each(text, lambda cell: _angle(cell.lower(), axis)).astype(float)
    sheet.refuse(~(angles.abs() <= axis.limit), text, f"degrees from -{axis.limit} to {axis.limit}")
    angles = angles.where(angles.abs() <= axis.limit)
    if not _counts_backwards(sheet, sheet.present(column)[0], axis):
        return angles
    bare = ~text.str.lower().str.contains(rf"^[nsew]|(?:[\W\d][nsew]|{axis.positive}|{axis.negative})$")
    # -16 under "°S" is meant as 16°S, unless other rows show that the column counts southward.
    if not (angles[bare] > 0).any():
        return angles
    sheet.reading.append(f"{column} in degrees {axis.negative}")
    return angles.mask(bare, -angles)


def _angle(cell: str, axis: _Axis) -> float:
    with suppress(ValueError):
        return float(cell)
    if not (parts := _ANGLE.fullmatch(cell[:60])):
        return np.nan
    degrees, minutes, seconds = (number_in(parts[name] or "0") for name in ("degrees", "minutes", "seconds"))
    side = parts["before"] + parts["after"]
    is_negative = side in (axis.negative, axis.negative[0])
    if max(minutes, seconds) >= 60 or not (is_negative or side in ("", axis.positive, axis.positive[0])):
        return np.nan
    return float(np.copysign(abs(degrees) + minutes / 60 + seconds / 3600, -1 if is_negative else degrees))


def _counts_backwards(sheet: Sheet, heading: str, axis: _Axis) -> bool:
    unit = sheet.units.get(heading, "")
    words = re.findall(r"[a-z]+|\d+", re.sub(r"deg(rees?)?", "deg ", unit))
    sides = {name[:length]: name for name in axis[:2] for length in (1, 9)}
    if not all(word in sides or re.fullmatch(_PLAIN_UNIT, word) for word in words):
        raise InputError(
            f"{sheet.name} gives {heading} in {unit!r}; expected degrees {axis.positive} or {axis.negative}. "
            "Correct the heading."
        )
    named = list(dict.fromkeys(sides[word] for word in words if word in sides))
    signs = [word for word in words if word in ("positive", "negative")]
    if not named or (len(named) > 1 and not signs):
        return False
    return (named[0] == axis.negative) != (signs[:1] == ["negative"])
