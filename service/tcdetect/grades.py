"""What counts as a cyclone, and the four wind classes on JMA's scale of 10-minute winds."""

import numpy as np
from numpy.typing import ArrayLike

from tcdetect.errors import InputError

CYCLONE_KNOTS = 34
TROPICAL_STATUSES = ("TS", "TY", "ST", "HU", "HR", "TC")
GRADE_FLOORS_KNOTS = (CYCLONE_KNOTS, 64, 85)
GRADE_NAMES = ("below_34_kt", "34_to_63_kt", "64_to_84_kt", "85_kt_or_more")
GRADES = len(GRADE_NAMES)

_TO_TEN_MINUTES = {1: 0.93, 10: 1.0}


def is_cyclone(knots: ArrayLike, status: ArrayLike = "TC") -> np.ndarray:
    """Tropical, with 34 kt or more as the agency gave it, over one minute or ten. False for a NaN wind."""
    return (np.asarray(knots) >= CYCLONE_KNOTS) & np.isin(np.asarray(status, dtype=str), TROPICAL_STATUSES)


def ten_minute_wind(knots: ArrayLike, averaging_minutes: int) -> np.ndarray:
    """In knots. A cyclone stays one, so that its grade agrees with `is_cyclone` before and after."""
    if averaging_minutes not in _TO_TEN_MINUTES:
        raise InputError(
            f"The wind is a {averaging_minutes}-minute mean; expected 1 or 10 minutes. "
            "Convert it, and set the attribute averaging_minutes."
        )
    converted = np.asarray(knots) * _TO_TEN_MINUTES[averaging_minutes]
    return np.where(is_cyclone(knots), np.maximum(converted, CYCLONE_KNOTS), converted)


def grade_of(ten_minute_knots: ArrayLike) -> np.ndarray:
    return np.digitize(np.asarray(ten_minute_knots), GRADE_FLOORS_KNOTS)
