"""Ticks: the seconds since 1970 of any calendar, as datetime64, which tables can sort and subtract.

In the real calendar they are the dates themselves. In any other, make them dates to show them.
"""

import numpy as np
from numpy.typing import ArrayLike

from tcdetect.calendars import REAL_CALENDAR, Clock, date_text, from_seconds, to_seconds

# Some models label real dates as Julian. From 1901 to 2099 the months are the same.
REAL_CALENDARS = (REAL_CALENDAR, "julian")


def calendar_of(dates: ArrayLike) -> str:
    """That of some dates. The standard calendar counts as the real one, in any year."""
    return plain_calendar(to_seconds(np.ravel(dates)[:1])[1])


def plain_calendar(name: str) -> str:
    """One name for each calendar. Raises ValueError if it is none of CF's."""
    if name.lower() in ("", "standard", "gregorian"):
        return REAL_CALENDAR
    clock = Clock(np.zeros(0), name, units="days since 2000-01-01")
    clock.origin()
    return {"365_day": "noleap", "366_day": "all_leap"}.get(clock.calendar, clock.calendar)


def to_ticks(dates: ArrayLike, calendar: str | None = None) -> np.ndarray:
    """In the dates' own calendar, or else at the same year, month, day and time of another."""
    dates = np.asarray(dates)
    if dates.dtype.kind == "M":
        dates = dates.astype("M8[s]")
        if calendar in (None, REAL_CALENDAR):
            return dates
    seconds, own = to_seconds(dates, calendar or REAL_CALENDAR)
    if own != (calendar := calendar or plain_calendar(own)):
        seconds, _ = to_seconds(np.array([*map(date_text, dates)], object), calendar)
    return seconds.astype("M8[s]")


def to_dates(ticks: ArrayLike, calendar: str) -> np.ndarray:
    """datetime64 in the real calendar, and cftime dates in any other."""
    ticks = np.asarray(ticks)
    if calendar == REAL_CALENDAR:
        return ticks
    seconds = (ticks - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return from_seconds(seconds.ravel(), calendar).reshape(ticks.shape)
