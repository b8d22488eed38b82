"""Reading detections.csv and tracks.csv back, also after a spreadsheet has saved them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tcdetect.calendars import REAL_CALENDAR, from_seconds, to_seconds
from tcdetect.errors import InputError
from tcdetect.outputs import (
    CYCLONE,
    DATE_COLUMNS,
    DETECTION_COLUMNS,
    LEAD_HOURS,
    MEASURES,
    NEEDED_COLUMNS,
    PRECURSOR,
    START,
)
from tcdetect.tables import angles, dates
from tcdetect.tables.csv_output import labels_in
from tcdetect.tables.sheet import Sheet, read_faultless, read_sheet

_ORDER = ["track_id", *DETECTION_COLUMNS]
_LABELS = {"track_id", "member"}
_STAGES = (PRECURSOR, CYCLONE)
_RANGES = {"lat": (-90, 90), "lon": (-180, 360)} | {name: (c.low, c.high) for name, c in MEASURES.items()}
_WHOLE = [name for name, column in MEASURES.items() if not column.decimals]
_HEADINGS = {name: (name,) for name in _ORDER} | angles.HEADINGS | dates.HEADINGS
_ISO_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?Z?"


def read_detections(
    path: str | Path, calendar: str = REAL_CALENDAR, members: Sequence[Any] = ()
) -> pd.DataFrame:
    """Read a table of detections or tracks, also after a spreadsheet has saved it.

    Args:
        path: A CSV file with at least `time`, `lat`, `lon` and `stage`.
        calendar: The CF calendar of its times. CSV does not record it, so give it if it is a model's.
        members: The ensemble's labels, if they are known. The cells of `member` are then read as those.

    Returns:
        The table as `find_detections` or `link_tracks` gives it, in UTC and degrees north and east.

    Raises:
        InputError: A column is missing, or a cell is malformed. The message names its line.

    Examples:
        >>> _ = Path("found.csv").write_text("time;lat;lon;stage\\n2000-02-30 06:00;15,5;140;Cyclone\\n")
        >>> found = read_detections("found.csv", calendar="360_day").iloc[0]
        >>> print(found["time"], found["lat"], found["stage"])
        2000-02-30 06:00:00 15.5 cyclone
    """
    path = Path(path)
    table = _read_as_written(path)
    if table is None:
        table = _read_cell_by_cell(path)
    try:
        for name in set(DATE_COLUMNS) & set(table):
            table[name] = from_seconds(*to_seconds(table[name], calendar))
    except InputError as error:
        raise InputError(
            f"{path.name} has a time that the {calendar} calendar lacks ({error.__cause__}). Correct it, or "
            "name the table's own calendar, as in ⟦calendar=360_day⟧."
        ) from error
    for name in _LABELS & set(table.columns):
        codes, cells = pd.factorize(table[name])
        labels = labels_in(cells.tolist(), members if name == "member" else ())
        table[name] = pd.Index(labels, dtype=None if labels else np.int64).take(codes)
    return table


def _read_as_written(path: Path) -> pd.DataFrame | None:
    """None unless the file is faultless and as tcdetect writes it."""
    types = dict.fromkeys(_ORDER, "str") | dict.fromkeys(_RANGES, "float64") | dict.fromkeys(_WHOLE, "int64")
    table = read_faultless(path, types | {LEAD_HOURS: "float64"})
    as_written = (
        table is not None
        and set(NEEDED_COLUMNS) <= set(table)
        and all(table[n].drop_duplicates().str.fullmatch(_ISO_TIME).all() for n in DATE_COLUMNS if n in table)
        and table["stage"].isin(_STAGES).all()
        and all(table[name].between(*limits).all() for name, limits in _RANGES.items() if name in table)
    )
    return table if as_written else None


def _read_cell_by_cell(path: Path) -> pd.DataFrame:
    sheet = read_sheet(path, _HEADINGS, ("lat",))
    if sheet is None:
        raise InputError(
            f"{path.name} has no header with a lat column; expected {', '.join(NEEDED_COLUMNS)}, as in the "
            "detections.csv that `tcdetect score` writes."
        )
    sheet.require(["lat", "lon", "stage"])
    columns = {name: sheet.text(name) for name in _ORDER if sheet.present(name)}
    columns |= {axis: angles.read_angles(sheet, axis) for axis in ("lat", "lon")}
    columns["time"] = _times(sheet)
    if START in columns:
        columns[START] = _times(replace(sheet, headings={"time": (START,)}))
    if LEAD_HOURS in columns:
        columns[LEAD_HOURS] = sheet.numbers(columns[LEAD_HOURS])
    columns["stage"] = columns["stage"].str.lower()
    sheet.refuse(~columns["stage"].isin(_STAGES), columns["stage"], " or ".join(_STAGES))
    for name in sorted(_LABELS & set(columns)):
        # A member may be called NA, which is a blank in other columns.
        columns[name] = sheet.cells[name]
        sheet.refuse(columns[name] == "", columns[name], "a name or number in every row")
    for name, (low, high) in _RANGES.items():
        if name in columns and name in MEASURES:
            numbers = sheet.numbers(columns[name])
            sheet.refuse(~numbers.between(low, high), columns[name], f"a number from {low} to {high}")
            columns[name] = numbers.round().astype(int) if name in _WHOLE else numbers
    return pd.DataFrame({name: columns[name] for name in _ORDER if name in columns}).reset_index(drop=True)


def _times(sheet: Sheet) -> pd.Series:
    text = sheet.text("time")
    # Blank for a field without a time.
    is_plain = text.str.fullmatch(_ISO_TIME) | (text == "")
    has_zone = sheet.present("zone") or any(sheet.units.get(heading) for heading in sheet.present("time"))
    if sheet.present("time") and not (sheet.present("date") or has_zone) and is_plain.all():
        return text.mask(text == "")
    return dates.read_times(sheet).dt.strftime("%Y-%m-%dT%H:%M:%S")
