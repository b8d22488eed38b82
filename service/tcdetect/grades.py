"""The four wind classes, on JMA's scale of 10-minute winds."""

import numpy as np
from numpy.typing import ArrayLike

from tcdetect.errors import InputError

CYCLONE_KNOTS = 34
GRADE_FLOORS_KNOTS = (CYCLONE_KNOTS, 64, 85)
GRADE_NAMES = ("below_34_kt", "34_to_63_kt", "64_to_84_kt", "85_kt_or_more")
GRADES = len(GRADE_NAMES)

_TO_TEN_MINUTES = {1: 0.93, 10: 1.0}


def ten_minute_wind(knots: ArrayLike, averaging_minutes: int) -> np.ndarray:
    if averaging_minutes not in _TO_TEN_MINUTES:
        raise InputError(
            f"The wind is a {averaging_minutes}-minute mean; expected 1 or 10 minutes. "
            "Convert it, and set the attribute averaging_minutes."
        )
    return np.asarray(knots) * _TO_TEN_MINUTES[averaging_minutes]


def grade_of(ten_minute_knots: ArrayLike) -> np.ndarray:
    return np.digitize(np.asarray(ten_minute_knots), GRADE_FLOORS_KNOTS)
