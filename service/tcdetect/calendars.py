"""Times in any CF calendar.

They take three forms. Dates are datetime64 where it can hold them, and cftime objects elsewhere. Seconds
count from 1970 in the dates' own calendar. Stamps are numbers such as 201709050600, which compare across
calendars.
"""

import re
import warnings
from datetime import timedelta
from typing import Any, NamedTuple

import cftime
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tcdetect.errors import InputError

# What datetime64 counts in.
REAL_CALENDAR = "proleptic_gregorian"
EPOCH = "seconds since 1970-01-01"

HOUR = 3600.0
DAY = 24 * HOUR
YEAR = 365.242198781 * DAY
MONTH = YEAR / 12

STAMP_YEAR, STAMP_MONTH, STAMP_DAY = 10**8, 10**6, 10**4
# Of a day as YYYYMMDD, the remainder by this is its day of the year.
YEAR_IN_DAYS = STAMP_YEAR // STAMP_DAY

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
_DATETIME64_CALENDARS = ("standard", REAL_CALENDAR)
_DATETIME64_REACH = 9.2e9
# ICON, CDO and NCL write the date's digits as a number.
_DIGITS = r"day as %Y%m%d|yyyymmdd(?P<hour>hh)?"
_DATE = re.compile(
    r"(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)(?:[_T -]?(\d\d)(?:[:._]?(\d\d))?(?:[:._]?(\d\d)(?:\.\d+)?)?)?"
    r" ?(?:Z|UTC?|GMT)?(?:([+-])(\d\d?)(?::?(\d\d))?)?",
    re.IGNORECASE,
)
_NCL_DATE = r"^(\d\d)/(\d\d)/(\d{4}) \((\d\d:\d\d)\)$"
_PERIOD_END = r"\d{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01])([T ]([01]\d|2[0-3])(:[0-5]\d(:00)?)?)?)?)?"
_STAMP_DIGITS = 12


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time, or None if it is not one."""
    return next(
        (length for name, length in _SECONDS.items() if re.fullmatch(name, unit.strip().lower())), None
    )


def is_date_unit(units: str) -> bool:
    return " since " in units or re.match(_DIGITS, units, re.IGNORECASE) is not None


def _canonical(calendar: str) -> str:
    return _CALENDAR_ALIASES.get(calendar.lower(), calendar.lower())


class Clock:
    """Reads the times of one variable, and of its bounds, in any maker's spelling.

    `calendar` applies unless `times` are dates, which bring their own. `name` is for messages.
    """

    def __init__(self, times: np.ndarray, calendar: str, name: str = "time", units: str = "") -> None:
        self._name, self._units = name, units
        first = times.flat[0] if times.dtype.kind == "O" else None
        own = REAL_CALENDAR if times.dtype.kind == "M" else getattr(first, "calendar", calendar)
        self.calendar = _canonical(own)

    def seconds(self, times: np.ndarray) -> np.ndarray:
        try:
            seconds = np.round(self._decode(times))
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
            return float(cftime.date2num(origin, EPOCH, self.calendar))

    def _decode(self, times: np.ndarray) -> np.ndarray:
        if times.dtype.kind == "M":
            return (times.astype("datetime64[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "s")
        if times.dtype.kind in "OSU":
            return np.vectorize(self._one_date, otypes=[float])(times)
        if digits := re.match(_DIGITS, self._units, re.IGNORECASE):
            whole, fraction = np.divmod(times, 1)
            dates = np.vectorize(lambda number: self._one_date(f"{int(number):08d}"))(whole)
            return dates + fraction * (HOUR if digits["hour"] else DAY)
        unit, origin = seconds_in(self._units.partition(" since ")[0]), self.origin()
        if unit is None or origin is None:
            raise ValueError("the unit is not known")
        return origin + times * (30 * DAY if unit == MONTH and self.calendar == "360_day" else unit)

    def _one_date(self, date: Any) -> float:
        date = date.decode("latin-1") if isinstance(date, bytes) else date
        if not isinstance(date, str):
            return float(cftime.date2num(date, EPOCH, self.calendar))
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


def to_seconds(times: np.ndarray | pd.Series, calendar: str = REAL_CALENDAR) -> tuple[np.ndarray, str]:
    """Seconds since 1970, NaN where missing, and their calendar. Texts are dates in `calendar`."""
    codes, distinct = pd.factorize(np.asarray(times))
    if not len(distinct):
        return np.full(len(codes), np.nan), calendar
    clock = Clock(distinct, calendar)
    # factorize gives missing values the code -1.
    return np.append(clock.seconds(distinct), np.nan)[codes], clock.calendar


def from_seconds(seconds: ArrayLike, calendar: str) -> np.ndarray:
    """Dates from seconds since 1970, of the type that xarray would choose."""
    codes, distinct = pd.factorize(np.asarray(seconds, float))
    if not len(distinct):
        return np.full(len(codes), "NaT", "M8[ns]")
    whole, calendar = np.round(distinct).astype(np.int64), _canonical(calendar)
    if calendar in _DATETIME64_CALENDARS and (np.abs(whole) < _DATETIME64_REACH).all():
        dates = whole.astype("datetime64[s]").astype("datetime64[ns]")
    else:
        dates = cftime.num2date(whole, EPOCH, calendar)
    return np.append(dates, np.array([None], dates.dtype))[codes]


def hours_between(earlier: np.ndarray | pd.Series, later: np.ndarray | pd.Series) -> np.ndarray:
    """From dates to others of their calendar, to four decimals. NaN where either is missing."""
    return ((to_seconds(later)[0] - to_seconds(earlier)[0]) / HOUR).round(4)


def date_text(date: object) -> str:
    """To the second, whatever its type."""
    return str(date)[:19]


def elapsed_hours(times: pd.Series) -> np.ndarray:
    """Hours since the earliest time, and NaN where there is none."""
    codes, distinct = pd.factorize(times)
    try:
        first = min(distinct, default=None)
        hours = [(time - first) / timedelta(hours=1) for time in distinct]
    except TypeError as error:
        raise InputError(
            "The times are text, numbers or of several calendars; expected dates of one calendar. Read a "
            "table with tcdetect.storms.read_detections, and link each calendar apart."
        ) from error
    return np.array([*hours, np.nan])[codes]


def stamps(times: Any) -> np.ndarray:
    codes, distinct = pd.factorize(pd.Series(times))
    numbers = [
        t.year * STAMP_YEAR + t.month * STAMP_MONTH + t.day * STAMP_DAY + t.hour * 100 + t.minute
        for t in distinct
    ]
    return np.array(numbers, dtype=np.int64)[codes]


def days_of(times: np.ndarray) -> np.ndarray:
    """Stamps as YYYYMMDD. A day that some calendar lacks counts as the day before it."""
    month_start = times // STAMP_MONTH * 100
    return month_start + np.minimum(
        times // STAMP_DAY % 100, np.where(times // STAMP_MONTH % 100 == 2, 28, 30)
    )


def months_around(times: np.ndarray) -> tuple[np.datetime64, np.datetime64]:
    """The start of the first month among some stamps, and the end of the last."""
    months = (times // STAMP_YEAR - 1970) * 12 + times // STAMP_MONTH % 100
    return np.datetime64(int(months.min()) - 1, "M"), np.datetime64(int(months.max()), "M")


def stamp_text(stamp: int) -> str:
    return "{}-{}-{} {}:{}".format(*re.findall(r"^\d+(?=\d{8}$)|\d\d", f"{stamp:0{_STAMP_DIGITS}d}"))


def span_text(times: np.ndarray) -> str:
    """The first and last day among some stamps."""
    return " to ".join(dict.fromkeys(stamp_text(end).split()[0] for end in (times.min(), times.max())))


class Period(NamedTuple):
    """Both ends are included."""

    start: float = -np.inf
    end: float = np.inf

    @classmethod
    def parse(cls, start: str | None, end: str | None) -> "Period":
        """An end of "2017" or "2017-09" takes in all of that year or month."""
        return cls(_stamp_of(start, "0") if start else -np.inf, _stamp_of(end, "9") if end else np.inf)

    def holds(self, times: Any) -> np.ndarray:
        return np.asarray((self.start <= times) & (times <= self.end))

    def pick(self, times: np.ndarray) -> np.ndarray:
        """The indices of the stamps within it, of which there must be some."""
        if not self.holds(times).any():
            raise InputError(
                f"No time lies between ⟦start⟧ and ⟦end⟧; the input runs from {stamp_text(times.min())} to "
                f"{stamp_text(times.max())}. Choose a period within that."
            )
        return np.flatnonzero(self.holds(times))


def _stamp_of(text: str, filler: str) -> int:
    if not re.fullmatch(_PERIOD_END, text):
        raise InputError(
            f"'{text}' is not a date; write it as 2017, 2017-09, 2017-09-05 or 2017-09-05T06:00."
        )
    return int(re.sub(r"\D", "", text)[:_STAMP_DIGITS].ljust(_STAMP_DIGITS, filler))
