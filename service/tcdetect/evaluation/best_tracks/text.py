"""Tracks in text formats that have no header: HURDAT2, ATCF decks and StitchNodes' plain text."""

import re
from collections.abc import Callable, Iterable
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from tcdetect.errors import InputError
from tcdetect.notices import warn
from tcdetect.tables.rows import Faults, read_rows
from tcdetect.tables.sheet import Headings, Sheet, each, number_in, open_text

_LINES_TO_TELL = 20
_HURDAT2_STORM = r"[A-Za-z]{2}\d{6}"
_HURDAT2_PLACES = {"date": 0, "time": 1, "status": 3, "lat": 4, "lon": 5, "wind": 6}
_ATCF_PLACES = {"basin": 0, "number": 1, "time": 2, "minutes": 3, "technique": 4, "lead": 5}
_ATCF_PLACES |= {"lat": 6, "lon": 7, "wind": 8, "status": 10}
_WIDEST = 100
# A wind in m/s, unlike a pressure, a height or a vorticity, peaks between these.
_PEAK_WIND = (8, 120)

_Table = tuple[pd.DataFrame, dict[str, str], Faults]


def read_headerless(path: Path, headings: Headings) -> Sheet | None:
    """A patient sheet, or None if the file is in none of these formats."""
    with open_text(path) as file:
        head = list(islice(file, _LINES_TO_TELL))
        for start, read in _FORMATS.items():
            if found := re.search(start, "".join(head), re.MULTILINE | re.IGNORECASE):
                above = found.string.count("\n", 0, found.start())
                if any("lat" in line.lower() and "lon" in line.lower() for line in head[:above]):
                    return None
                cells, units, faults = read(path.name, chain(["\n"] * above, head[above:], file))
                return Sheet(path.name, cells, headings, units, patient=True, faults=faults)
    return None


def _hurdat2(name: str, lines: Iterable[str]) -> _Table:
    """Each storm's rows follow a line with its identifier."""
    cells, faults = read_rows(lines, ",", _HURDAT2_PLACES, _WIDEST)
    starts_storm = cells["date"].str.fullmatch(_HURDAT2_STORM)
    cells = cells.assign(track_id=cells["date"].where(starts_storm).ffill())[~starts_storm]
    return cells, {"wind": "kt", "time": "utc"}, faults


def _atcf(name: str, lines: Iterable[str]) -> _Table:
    """A fix has a line for each wind radius, and its position in tenths of a degree."""
    # Older decks end each line before the status.
    cells, faults = read_rows((line.rstrip("\n") + "\n" for line in lines), ",", _ATCF_PLACES, _WIDEST)
    techniques = cells["technique"].str.upper()
    is_forecast = not (techniques == "BEST").any()
    # A line that is cut short or out of step stays, so that it is named.
    is_broken = ~cells["time"].str.fullmatch(r"\d{10}") | (techniques == "")
    cells = cells[(techniques == "BEST") | is_broken | is_forecast]
    storm, year = cells["basin"].str.upper() + cells["number"].str.zfill(2), cells["time"].str[:4]
    # A storm that lives through New Year keeps its first year.
    month = cells["time"].str[4:6]
    goes_on = (storm == storm.shift()) & ((year == year.shift()) | (month.shift() + month == "1201"))
    cells = cells.assign(
        track_id=(storm + year.mask(goes_on).ffill()).where(storm.str.fullmatch(r"[A-Z]{2}\d\d"), ""),
        wind=cells["wind"].replace("0", ""),
        **{axis: cells[axis].str.replace(r"^(\d*)(\d\D)$", r"\1.\2", regex=True) for axis in ("lat", "lon")},
    )
    if is_forecast:
        cells = _forecast_points(name, cells, is_broken)
    else:
        cells["time"] += cells["minutes"].str.zfill(2)
    return cells, {"wind": "kt", "time": "utc"}, faults


def _forecast_points(name: str, cells: pd.DataFrame, is_broken: pd.Series) -> pd.DataFrame:
    """An a-deck of one forecast: a track for each storm and technique, timed by the start and the lead."""
    if cells[~is_broken].groupby("technique")["time"].nunique().max() > 1:
        raise InputError(
            f"{name} is an ATCF deck of {cells['technique'].iloc[0]} lines from several starts; expected "
            "BEST ones, or one forecast. Give the b-deck."
        )
    warn(f"{name} is an a-deck, so its tracks are forecasts and not observations.")
    start = pd.to_datetime(cells["time"].mask(is_broken), format="%Y%m%d%H", errors="coerce")
    time = start + pd.to_timedelta(each(cells["lead"].str[:4], number_in).astype(float), "h")
    return cells.assign(
        track_id=cells["track_id"] + " " + cells["technique"],
        member=cells["technique"],
        time=time.dt.strftime("%Y%m%d%H%M").fillna(""),
    )


def _stitchnodes(name: str, lines: Iterable[str]) -> _Table:
    """After each "start" line: one or two grid indices, lon, lat, the user's own columns, and the date."""
    rows, storms, storm = {}, [], -1
    for number, line in enumerate(lines, 1):
        if line.lower().lstrip().startswith("start"):
            storm += 1
        elif line.strip() and not line.startswith("#"):
            rows[number] = line.split()
            storms.append(str(storm))
    first = next(iter(rows.values()), [])
    width, lon = len(first), 1 + "".join(first[1:2]).isdigit()
    faults = {
        line: f"it has {len(row)} cells, and the first row {width}"
        for line, row in rows.items()
        if len(row) != width
    }
    table = pd.DataFrame([(row + [""] * width)[:width] for row in rows.values()], list(rows), dtype=str)
    values = {place: each(table[place].drop(list(faults)), number_in) for place in range(lon + 2, width - 4)}
    winds = [p for p, v in values.items() if v.min() >= 0 and _PEAK_WIND[0] <= v.max() <= _PEAK_WIND[1]]
    if len(winds) != 1:
        raise InputError(
            f"{name} is StitchNodes' plain text, which does not name its columns, and {len(winds)} of them "
            "could be a wind in m/s; expected one. Write it with --out_file_format csv, with a wind column."
        )
    places = {"lon": lon, "lat": lon + 1, "wind10": winds[0]}
    places |= dict(zip(("year", "month", "day", "hour"), range(width - 4, width), strict=True))
    return pd.DataFrame({key: table[at] for key, at in places.items()}).assign(track_id=storms), {}, faults


_FORMATS: dict[str, Callable[[str, Iterable[str]], _Table]] = {
    rf"^ *{_HURDAT2_STORM} *,[^,]*, *\d+[ ,]*\n\s*\d{{8}} *,": _hurdat2,
    r"^ *[A-Z]{2}, *\d\d?, *\d{10}, *\d*, *\w+, *-?\d+, *\d+[NS],": _atcf,
    r"^start([ \t]+\d+){5}\s*$": _stitchnodes,
}
