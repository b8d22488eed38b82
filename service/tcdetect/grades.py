"""What counts as a cyclone, and the four wind classes on JMA's scale of 10-minute winds."""

import numpy as np
from numpy.typing import ArrayLike

from tcdetect.errors import InputError

CYCLONE_KNOTS = 34
TROPICAL_STATUSES = ("TS", "TY", "ST", "HU", "HR", "TC")
GRADE_FLOORS_KNOTS = (CYCLONE_KNOTS, 64, 85)
GRADE_NAMES = ("below_34_kt", "34_to_63_kt", "64_to_84_kt", "85_kt_or_more")
GRADES = len(GRADE_NAMES)

# The same storm in knots, by averaging minutes: JTWC's mean for each of JMA's winds, over 3,914 training
# scenes of 182 storms. No one factor fits. Beyond the ends, the difference stays as it is there.
_SCALES = {
    10: (CYCLONE_KNOTS, 40, 50, 60, 70, 80, 90, 100, 110),
    1: (CYCLONE_KNOTS, 41, 55, 68, 83, 100, 119, 135, 145),
}


def is_cyclone(knots: ArrayLike, status: ArrayLike = "TC") -> np.ndarray:
    """Tropical, with 34 kt or more as the agency gave it, over one minute or ten. False for a NaN wind."""
    return (np.asarray(knots) >= CYCLONE_KNOTS) & np.isin(np.asarray(status, dtype=str), TROPICAL_STATUSES)


def ten_minute_wind(knots: ArrayLike, averaging_minutes: int) -> np.ndarray:
    """Knots on JMA's scale, from a mean over 1 or 10 minutes. A cyclone stays one, and only a cyclone."""
    return _converted(knots, averaging_minutes, 10)


def one_minute_wind(knots: ArrayLike, averaging_minutes: int) -> np.ndarray:
    """Knots on JTWC's and NHC's scale, from a mean over 1 or 10 minutes. It undoes `ten_minute_wind`."""
    return _converted(knots, averaging_minutes, 1)


def _converted(knots: ArrayLike, minutes: int, to_minutes: int) -> np.ndarray:
    if minutes not in _SCALES:
        raise InputError(
            f"The wind is a {minutes}-minute mean; expected 1 or 10 minutes. "
            "Convert it, and set the attribute averaging_minutes."
        )
    given, wanted = _SCALES[minutes], _SCALES[to_minutes]
    return np.asarray(knots) + np.interp(np.asarray(knots, float), given, np.subtract(wanted, given))


def grade_of(ten_minute_knots: ArrayLike) -> np.ndarray:
    return np.digitize(np.asarray(ten_minute_knots), GRADE_FLOORS_KNOTS)
