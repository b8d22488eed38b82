"""Reading detections.csv and tracks.csv back, also after a spreadsheet has saved them."""

from pathlib import Path

import numpy as np
import pandas as pd

from tcdetect.errors import InputError
from tcdetect.storms.calendars import REAL_CALENDAR, from_seconds, to_seconds
from tcdetect.storms.detections import COLUMNS
from tcdetect.storms.tracks import NEEDED_COLUMNS
from tcdetect.tables import dates
from tcdetect.tables.sheet import Sheet, open_text, read_sheet

_ORDER = ["track_id", *COLUMNS, "member"]
_LABELS = {"track_id", "member"}
_STAGES = ("precursor", "cyclone")
_RANGES = {
    "lat": (-90, 90),
    "lon": (-180, 360),
    "probability": (0, 1),
    "cyclone_probability": (0, 1),
    "grade": (0, 3),
}
_HEADINGS = {
    **{name: (name,) for name in _ORDER},
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude"),
    **dates.HEADINGS,
}
_ISO_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?Z?"


def read_detections(path: str | Path, calendar: str = REAL_CALENDAR) -> pd.DataFrame:
    """A table of detections or tracks. CSV does not record the calendar, so give it if it is a model's."""
    path = Path(path)
    table = _read_as_written(path)
    if table is None:
        table = _read_cell_by_cell(path)
    try:
        table["time"] = from_seconds(*to_seconds(table["time"], calendar))
    except InputError as error:
        raise InputError(
            f"{path.name} has a time that the {calendar} calendar lacks ({error.__cause__}). Correct it, or "
            "name the table's own calendar, as in --calendar 360_day."
        ) from error
    for name in _LABELS & set(table.columns):
        codes, labels = pd.factorize(table[name])
        if labels.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
            table[name] = labels.astype(np.int64).to_numpy()[codes]
    return table


def _read_as_written(path: Path) -> pd.DataFrame | None:
    """The quick way, for millions of rows. None unless the file is faultless and as tcdetect writes it."""
    types = dict.fromkeys(_ORDER, "str") | dict.fromkeys(_RANGES, "float64") | {"grade": "int64"}
    with open_text(path) as file:
        try:
            table = pd.read_csv(file, dtype=types, keep_default_na=False, na_values=[""])
        except ValueError:
            return None
    as_written = (
        isinstance(table.index, pd.RangeIndex)
        and set(COLUMNS) <= set(table) <= set(_ORDER)
        and table.notna().all(axis=None)
        and table["time"].drop_duplicates().str.fullmatch(_ISO_TIME).all()
        and table["stage"].isin(_STAGES).all()
        and all(table[name].between(*limits).all() for name, limits in _RANGES.items())
    )
    return table[[name for name in _ORDER if name in table]] if as_written else None


def _read_cell_by_cell(path: Path) -> pd.DataFrame:
    sheet = read_sheet(path, _HEADINGS, ("lat",))
    if sheet is None:
        raise InputError(
            f"{path.name} has no header with a lat column; expected {', '.join(NEEDED_COLUMNS)}, as in the "
            "detections.csv that `tcdetect score` writes."
        )
    sheet.require(["lat", "lon", "stage"])
    columns = {name: sheet.text(name) for name in _ORDER if sheet.present(name)}
    columns["time"] = _times(sheet)
    columns["stage"] = columns["stage"].str.lower()
    sheet.refuse(~columns["stage"].isin(_STAGES), columns["stage"], " or ".join(_STAGES))
    for name in sorted(_LABELS & set(columns)):
        sheet.refuse(columns[name] == "", columns[name], "a name or number in every row")
    for name, (low, high) in _RANGES.items():
        if name in columns:
            numbers = sheet.numbers(columns[name])
            sheet.refuse(~numbers.between(low, high), columns[name], f"a number from {low} to {high}")
            columns[name] = numbers.round().astype(int) if name == "grade" else numbers
    return pd.DataFrame({name: columns[name] for name in _ORDER if name in columns}).reset_index(drop=True)


def _times(sheet: Sheet) -> pd.Series:
    text = sheet.text("time")
    # Blank for a field without a time.
    is_plain = text.str.fullmatch(_ISO_TIME) | (text == "")
    if sheet.present("time") and not sheet.present("date") and is_plain.all():
        return text.mask(text == "")
    return dates.read_times(sheet).dt.strftime("%Y-%m-%dT%H:%M:%S")
