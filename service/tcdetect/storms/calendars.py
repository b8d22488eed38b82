"""A table's times in any CF calendar: datetime64 in the real one, and cftime objects in the others."""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import cftime
import numpy as np
import pandas as pd
from xarray.coding.cftime_offsets import get_date_type

from tcdetect.errors import InputError

REAL_CALENDAR = "standard"
_REAL_CALENDARS = (REAL_CALENDAR, "gregorian", "proleptic_gregorian")


def calendar_of(times: Iterable[Any]) -> str:
    """The CF name of the first time's calendar. The Gregorian calendars count as one."""
    calendar = getattr(next(iter(times), None), "calendar", REAL_CALENDAR)
    return REAL_CALENDAR if calendar in _REAL_CALENDARS else calendar


def parse_times(texts: pd.Series, calendar: str) -> np.ndarray:
    """ISO 8601 texts as times, missing where the text is. Raises ValueError if one is not such a date."""
    codes, distinct = pd.factorize(texts)
    dates = [_date(text, calendar) for text in distinct]
    # factorize gives missing texts the code -1.
    if calendar in _REAL_CALENDARS:
        return np.array([*(date.isoformat() for date in dates), "NaT"], "M8[us]")[codes]
    return np.array([*dates, None], dtype=object)[codes]


def _date(text: str, calendar: str) -> cftime.datetime:
    match = re.fullmatch(r"(\d{4,})-(\d\d?)-(\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d))?(?:\.\d+)?Z?)?", text)
    if not match:
        raise ValueError(f"{text!r} is not written as 2017-09-05T06:00:00")
    date_type = get_date_type("proleptic_gregorian" if calendar in _REAL_CALENDARS else calendar)
    return date_type(*map(int, match.groups("0")))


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
