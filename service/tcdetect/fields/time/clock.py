"""Dates in any CF calendar and any maker's spelling, as seconds since 1970 in that calendar."""

import re
import warnings
from typing import Any

import cftime
import numpy as np
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.packing import unpacked
from tcdetect.fields.source import text_of

HOUR = 3600.0
DAY = 24 * HOUR
YEAR = 365.242198781 * DAY
MONTH = YEAR / 12

_EPOCH = "seconds since 1970-01-01"
_SECONDS = {
    r"n(ano)?s(econds?)?": 1e-9,
    r"us|microseconds?": 1e-6,
    r"ms|milliseconds?": 1e-3,
    r"s|secs?|seconds?": 1.0,
    r"mins?|minutes?": 60.0,
    r"h|hrs?|hours?": HOUR,
    r"d|days?": DAY,
    r"months?": MONTH,
    r"years?": YEAR,
}
_CALENDAR_ALIASES = {
    **dict.fromkeys(("", "gregorian"), "standard"),
    **dict.fromkeys(("no_leap", "365_days", "gregorian_noleap"), "noleap"),
}
_DATETIME64_CALENDARS = ("standard", "proleptic_gregorian")
_DATETIME64_REACH = 9.2e9
# ICON, CDO and NCL write the date's digits as a number.
_DIGITS = r"day as %Y%m%d|yyyymmdd(?P<hour>hh)?"
_DATE = re.compile(
    r"(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)(?:[_T -]?(\d\d)(?:[:._]?(\d\d))?(?:[:._]?(\d\d)(?:\.\d+)?)?)?"
    r" ?(?:Z|UTC?|GMT)?(?:([+-])(\d\d?)(?::?(\d\d))?)?",
    re.IGNORECASE,
)
_NCL_DATE = r"^(\d\d)/(\d\d)/(\d{4}) \((\d\d:\d\d)\)$"
_LONGEST_DATE_TEXT = 256


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time, or None if it is not one."""
    return next(
        (length for name, length in _SECONDS.items() if re.fullmatch(name, unit.strip().lower())), None
    )


def holds_dates(variable: xr.Variable) -> bool:
    """Judged without reading values from a file."""
    units = text_of(variable, "units")
    if variable.dtype.kind in "iuf":
        return " since " in units or re.match(_DIGITS, units, re.IGNORECASE) is not None
    return variable.dtype.kind in "MOSU"


def is_characters(variable: xr.Variable) -> bool:
    """Whether its last dimension spells out strings, as in WRF's `Times`."""
    return variable.dtype == "S1" and variable.ndim > 0 and variable.shape[-1] <= _LONGEST_DATE_TEXT


def strings_of(variable: xr.Variable) -> np.ndarray:
    """The text of a variable of bytes or characters."""
    values = variable.values
    if is_characters(variable):
        values = np.ascontiguousarray(values).view(f"S{values.shape[-1]}")[..., 0]
    return np.char.strip(np.char.decode(values, "latin-1"))


class Clock:
    """The calendar and units of one time variable, which its bounds share."""

    def __init__(self, name: str, variable: xr.Variable, default_calendar: str) -> None:
        self._name, self._units = name, text_of(variable, "units")
        first = variable.values.flat[0] if variable.dtype.kind == "O" else None
        stated = text_of(variable, "calendar") or text_of(variable, "calendar_type") or default_calendar
        calendar = "proleptic_gregorian" if variable.dtype.kind == "M" else getattr(first, "calendar", stated)
        self.calendar = _CALENDAR_ALIASES.get(calendar.lower(), calendar.lower())

    def seconds(self, variable: xr.Variable) -> np.ndarray:
        try:
            seconds = np.round(self._decode(variable))
            if not (np.abs(seconds) < 1e5 * YEAR).all():
                raise ValueError("some are missing or out of range")
        except (ValueError, TypeError, OverflowError, AttributeError) as error:
            raise InputError(
                f"The times in {self._name} (units {self._units!r}, calendar {self.calendar!r}) cannot be "
                f"read: {error}. Expected CF times, such as 'hours since 2000-01-01'. Correct them or their "
                "attributes."
            ) from error
        return seconds

    def origin(self) -> float | None:
        """The date from which the variable counts."""
        if not (date := self._units.partition(" since ")[2]):
            return None
        with warnings.catch_warnings(action="ignore", category=cftime.CFWarning):
            year_zero = True if re.match(r"\s*0+-", date) else None
            origin = cftime.num2date(0, f"seconds since {date}", self.calendar, has_year_zero=year_zero)
            return float(cftime.date2num(origin, _EPOCH, self.calendar))

    def dates(self, seconds: np.ndarray) -> np.ndarray:
        """datetime64 where it can hold them, as xarray would choose, and cftime elsewhere."""
        whole = np.round(seconds).astype(np.int64)
        if self.calendar in _DATETIME64_CALENDARS and (np.abs(whole) < _DATETIME64_REACH).all():
            return whole.astype("datetime64[s]").astype("datetime64[ns]")
        return cftime.num2date(whole, _EPOCH, self.calendar)

    def _decode(self, variable: xr.Variable) -> np.ndarray:
        if variable.dtype.kind == "M":
            return (variable.values.astype("datetime64[ms]") - np.datetime64(0, "ms")) / np.timedelta64(
                1, "s"
            )
        if variable.dtype.kind in "OSU":
            values = strings_of(variable) if variable.dtype.kind == "S" else variable.values
            return np.vectorize(self._one_date, otypes=[float])(values)
        numbers = unpacked(variable)
        if digits := re.match(_DIGITS, self._units, re.IGNORECASE):
            whole, fraction = np.divmod(numbers, 1)
            dates = np.vectorize(lambda number: self._one_date(f"{int(number):08d}"))(whole)
            return dates + fraction * (HOUR if digits["hour"] else DAY)
        unit, origin = seconds_in(self._units.partition(" since ")[0]), self.origin()
        if unit is None or origin is None:
            raise ValueError("the unit is not known")
        return origin + numbers * (30 * DAY if unit == MONTH and self.calendar == "360_day" else unit)

    def _one_date(self, date: Any) -> float:
        date = date.decode("latin-1") if isinstance(date, bytes) else date
        if not isinstance(date, str):
            return float(cftime.date2num(date, _EPOCH, self.calendar))
        text = re.sub(_NCL_DATE, r"\3-\1-\2 \4", date.strip("\0 "))
        if not (parts := _DATE.fullmatch(text)):
            raise ValueError(f"{text!r} is not a date")
        year, month, day, hour, minute, second = map(int, parts.groups("0")[:6])
        sign, hours, minutes = parts.groups("0")[6:]
        ahead = (int(hours) * HOUR + int(minutes) * 60) * (-1 if sign == "-" else 1)
        return (
            self._one_date(cftime.datetime(year, month, day, hour, minute, second, calendar=self.calendar))
            - ahead
        )
