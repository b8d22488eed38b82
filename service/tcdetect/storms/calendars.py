"""A table's times in any CF calendar: datetime64 where it can hold them, and cftime objects elsewhere."""

from datetime import timedelta

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from tcdetect.errors import InputError
from tcdetect.fields.time.clock import Clock

# What datetime64 counts in.
REAL_CALENDAR = "proleptic_gregorian"


def to_seconds(times: np.ndarray | pd.Series, calendar: str = REAL_CALENDAR) -> tuple[np.ndarray, str]:
    """Seconds since 1970, NaN where missing, and their calendar. Texts are dates in `calendar`."""
    codes, distinct = pd.factorize(np.asarray(times))
    if not len(distinct):
        return np.full(len(codes), np.nan), calendar
    variable = xr.Variable("time", distinct)
    clock = Clock("time", variable, calendar)
    # factorize gives missing values the code -1.
    return np.append(clock.seconds(variable), np.nan)[codes], clock.calendar


def from_seconds(seconds: ArrayLike, calendar: str) -> np.ndarray:
    codes, distinct = pd.factorize(np.asarray(seconds, float))
    if not len(distinct):
        return np.full(len(codes), "NaT", "M8[ns]")
    dates = Clock("time", xr.Variable("time", distinct), calendar).dates(distinct)
    return np.append(dates, np.array([None], dates.dtype))[codes]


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
