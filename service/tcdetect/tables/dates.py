"""Times in a table, however they are spelled, in UTC. An ambiguous spelling is refused."""

import pandas as pd

from tcdetect.tables.sheet import Sheet

HEADINGS = {
    "time": ("iso_time", "time", "datetime", "date_time", "time_utc", "valid_time", "timestamp"),
    "date": ("date",),
    **{part: (part,) for part in ("year", "month", "day", "hour", "minute")},
}

_EXPECTED = "a date and time such as 2017-09-05 06:00"
_CLOCK = r"\d\d?:\d\d.*|\d{1,4}"
_YEAR_LAST = r"^(\d\d?)([/.-])(\d\d?)[/.-](\d{4}|\d\d)\b,?(.*)"
_SPREADSHEET_SERIAL = r"\d{5}([.,]\d+)?"
_SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")


def read_times(sheet: Sheet) -> pd.Series:
    text = _joined(sheet).rename("time")
    serial = text.str.fullmatch(_SPREADSHEET_SERIAL)
    spelled = _year_first(sheet, text.mask(serial, ""))
    spelled = spelled.str.replace(r"^(\d{4})(\d\d)(\d\d)(\d\d)$", r"\1-\2-\3 \4:00", regex=True)
    # Without a year, the parser would supply this one.
    spelled = spelled.where(spelled.str.contains(r"\d{4}|\d-[A-Za-z]{3}-\d\d"), "")
    times = pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
    days = pd.to_timedelta(sheet.numbers(text.where(serial, "")), unit="D").dt.round("min")
    times = times.astype("datetime64[us]").mask(serial, (_SPREADSHEET_EPOCH + days).astype("datetime64[us]"))
    sheet.refuse(times.isna(), text, _EXPECTED)
    return times


def _joined(sheet: Sheet) -> pd.Series:
    """One text for each row, from a single column, a date and a time, or the parts of a date."""
    time, date = sheet.text("time"), sheet.text("date")
    if not (sheet.present("time") or sheet.present("date")):
        sheet.require(["year", "month", "day"] if sheet.present("year") else ["time"])
    if not sheet.present("date") and sheet.present("day"):
        date = _whole(sheet, "year") + "-" + _whole(sheet, "month") + "-" + _whole(sheet, "day")
    if not sheet.present("time") and sheet.present("hour"):
        time = _whole(sheet, "hour") + (":" + _whole(sheet, "minute") if sheet.present("minute") else "")
    is_clock = time.str.fullmatch(_CLOCK)
    if is_clock.any():
        # A spreadsheet drops the leading zeros of 0600.
        digits = time.str.fullmatch(r"\d+")
        padded = time.str.zfill(4) if (time[digits].str.len() > 2).any() else time.str.zfill(2) + "00"
        time = time.mask(digits & is_clock, padded.str[:2] + ":" + padded.str[2:])
    return time.mask(is_clock | (time == ""), (date + " " + time).str.strip())


def _whole(sheet: Sheet, column: str) -> pd.Series:
    return sheet.text(column).str.replace(r"\.0*$", "", regex=True).str.zfill(2)


def _year_first(sheet: Sheet, text: pd.Series) -> pd.Series:
    """Rewrite 25/09/2017 and 9/25/17. Some date in the column must show which number is the day."""
    parts = text.str.extract(_YEAR_LAST).dropna()
    if parts.empty:
        return text
    first, separator, second, year, clock = (parts[column] for column in parts)
    day_first = (first.astype(int) > 12).any() or (separator == ".").all()
    if not day_first and not (second.astype(int) > 12).any():
        sheet.refuse(
            first != second, text[parts.index], f"{_EXPECTED}, as no date here shows if the day is first"
        )
    day, month = (first, second) if day_first else (second, first)
    sheet.refuse(month.astype(int) > 12, text[parts.index], "the same order of day and month in every row")
    # Best tracks describe the past, so a two-digit year is in the last hundred.
    next_year = pd.Timestamp.now().year + 1
    year = year.mask(year.str.len() == 2, (next_year - (next_year - year.astype(int)) % 100).astype(str))
    return (year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + clock).reindex(text.index).fillna(text)
