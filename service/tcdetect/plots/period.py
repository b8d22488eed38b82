"""Times of any calendar as numbers such as 201709050600, which compare across calendars."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tcdetect.errors import InputError

YEAR, MONTH, DAY = 10**8, 10**6, 10**4
# Of a day as YYYYMMDD, the remainder by this is its day of the year.
YEAR_IN_DAYS = YEAR // DAY

_DATE = r"\d{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01])([T ]([01]\d|2[0-3])(:[0-5]\d(:00)?)?)?)?)?"
_DIGITS = 12


def stamps(times: Any) -> np.ndarray:
    codes, distinct = pd.factorize(pd.Series(times))
    numbers = [t.year * YEAR + t.month * MONTH + t.day * DAY + t.hour * 100 + t.minute for t in distinct]
    return np.array(numbers, dtype=np.int64)[codes]


def days_of(times: np.ndarray) -> np.ndarray:
    """Stamps as YYYYMMDD. A day that some calendar lacks counts as the day before it."""
    month_start = times // MONTH * 100
    return month_start + np.minimum(times // DAY % 100, np.where(times // MONTH % 100 == 2, 28, 30))


def months_around(times: np.ndarray) -> tuple[np.datetime64, np.datetime64]:
    """The start of the first month among some stamps, and the end of the last."""
    months = (times // YEAR - 1970) * 12 + times // MONTH % 100
    return np.datetime64(int(months.min()) - 1, "M"), np.datetime64(int(months.max()), "M")


def stamp_text(stamp: int) -> str:
    return "{}-{}-{} {}:{}".format(*re.findall(r"^\d+(?=\d{8}$)|\d\d", f"{stamp:0{_DIGITS}d}"))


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
        return cls(_parse(start, "0") if start else -np.inf, _parse(end, "9") if end else np.inf)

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


def _parse(text: str, filler: str) -> int:
    if not re.fullmatch(_DATE, text):
        raise InputError(
            f"'{text}' is not a date; write it as 2017, 2017-09, 2017-09-05 or 2017-09-05T06:00."
        )
    return int(re.sub(r"\D", "", text)[:_DIGITS].ljust(_DIGITS, filler))
