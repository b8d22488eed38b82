"""Steps at which values that state no period could as well be long means as snapshots."""

import numpy as np
from numpy.typing import ArrayLike

from tcdetect.calendars import DAY
from tcdetect.errors import InputError

_MONTH_DAYS = 30
# Months, seasons and years are regular steps, although their lengths in days vary.
_CALENDAR_DAYS = {_MONTH_DAYS: (28, 31), 91: (89, 92), 365: (360, 366)}

ASK_FOR_PERIOD = (
    "Say what period each value covers: ⟦accumulation=instant⟧ for snapshots, or a length, as in "
    "⟦accumulation=1h⟧ or ⟦accumulation=24h⟧."
)


def are_long_and_regular(seconds: ArrayLike) -> bool:
    """Whether these times are spaced as daily or longer means are, perhaps with some missing."""
    days = np.round(np.diff(np.unique(seconds)) / DAY, 2)
    if not days.size:
        return False
    if days.min() == 1 and not (days % 1).any():
        return True
    for usual, (shortest, longest) in _CALENDAR_DAYS.items():
        days[(days >= shortest) & (days <= longest) & (days % 0.5 == 0)] = usual
    gaps, counts = np.unique(days, return_counts=True)
    gap, count = gaps[counts.argmax()], counts.max()
    # Any two times are evenly spaced.
    return bool(gap >= 1 and count > days.size / 2 and (count > 1 or gap == _MONTH_DAYS))


def check_steps_unambiguous(seconds: ArrayLike, name: str) -> None:
    """Raise InputError if values that state no period are at regular steps of a day or more.

    `seconds` are the times, in any order, of all fields whose `period_stated` attribute is 0. `name` is
    what the message calls them.
    """
    if are_long_and_regular(seconds):
        raise InputError(
            f"The steps of {name} are a day or more apart, and nothing says whether the values are snapshots "
            f"or means, on which storms are missed. {ASK_FOR_PERIOD}"
        )
