"""From stored planes to steps in time order, undoing running totals and running means.

At regular steps of a day or more, values that state no period could as well be long means as snapshots.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tcdetect.calendars import DAY, HOUR, date_text, from_seconds
from tcdetect.errors import BlankStartError, InputError
from tcdetect.fields.time.periods import Periods
from tcdetect.fields.time.records import Records
from tcdetect.notices import warn

NONE = -1
_LONGEST_SHARP_MEAN = 6 * HOUR
_MONTH_DAYS = 30
# Months, seasons and years are regular steps, although their lengths in days vary.
_CALENDAR_DAYS = {_MONTH_DAYS: (28, 31), 91: (89, 92), 365: (360, 366)}

ASK_FOR_PERIOD = (
    "Say what period each value covers: ⟦accumulation=instant⟧ for snapshots, or a length, as in "
    "⟦accumulation=1h⟧ or ⟦accumulation=24h⟧."
)


@dataclass(frozen=True)
class Steps:
    """Arrays of (time, member). A step's rate is `(plane[record] - share * plane[earlier]) * factor`."""

    record: np.ndarray
    earlier: np.ndarray
    share: np.ndarray
    factor: np.ndarray
    dates: np.ndarray | None
    averaging_hours: float
    period_stated: bool
    # The usual time between steps, or 0 for a single step.
    step_hours: float

    @property
    def differenced(self) -> bool:
        return bool((self.earlier != NONE).any())

    def by_time(self, values: np.ndarray) -> np.ndarray | None:
        """The planes' `values` with one for each time, or None if the members of a time differ in them."""
        held = np.where(self.record == NONE, np.nan, values[self.record])
        return None if (np.nanmin(held, axis=1) != (each := np.nanmax(held, axis=1))).any() else each


class Baselines(NamedTuple):
    """Planes of other files, which make no steps. In `Steps.earlier` they count on from the file's own."""

    member: Sequence[int] = ()
    start: Sequence[float] = ()
    end: Sequence[float] = ()


def plan_steps(name: str, records: Records, periods: Periods, are_sums: bool, baselines: Baselines) -> Steps:
    start, end = periods.start, periods.end
    members, starts, ends = map(np.append, (records.member, start, end), baselines)
    earlier = _earlier_in_run(members, starts, ends)[: end.size]
    begin = np.where(earlier == NONE, start, ends[earlier])
    length = end - begin
    bridging = _bridge_lost_steps(earlier, length)
    kept = np.flatnonzero(_usable(earlier, length, bridging, are_sums))
    if not kept.size:
        raise only_a_start(name)
    if records.clock:
        for date in from_seconds(end[bridging], records.clock.calendar):
            lack = f"{name} lacks the running value before this one, so the hours between are left out."
            warn(lack, at=date_text(date))
    earlier = np.where(begin > start, earlier, NONE)

    with np.errstate(divide="ignore", invalid="ignore"):
        if are_sums:
            share, factor = np.ones_like(length), 1 / np.broadcast_to(periods.summed or length, length.shape)
        else:
            share = (begin - start) / (end - start)
            factor = np.where(earlier == NONE, 1, (end - start) / length)

    middles, row = np.unique(np.round((begin + end)[kept] / 2), return_inverse=True)
    dates = from_seconds(middles, records.clock.calendar) if records.clock else None
    record = np.full((middles.size, records.member.max() + 1), NONE)
    record[row, records.member[kept]] = kept
    if dates is not None and (lost := record[row, records.member[kept]] != kept).any():
        raise InputError(
            f"{name} has more than one field for {date_text(dates[row[lost][0]])}; expected one for each "
            "time and member. Give overlapping forecasts one at a time, or remove the repeated steps."
        )
    ambiguous = not periods.stated and dates is not None and _are_long_and_regular(middles)
    is_known = periods.length_known and not ambiguous
    return Steps(
        record,
        np.where(record == NONE, NONE, earlier[record]),
        share[record],
        factor[record],
        dates,
        averaging_hours=float(length[kept].max() / HOUR) if is_known else np.nan,
        period_stated=periods.stated,
        step_hours=float(np.nan_to_num(records.spacing / HOUR)),
    )


def only_a_start(name: str) -> BlankStartError:
    return BlankStartError(
        f"{name} holds only a forecast's start, at which nothing has accumulated. Use a later step."
    )


def _earlier_in_run(member: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """For each plane, the last one before it that has the same member and start."""
    order = np.lexsort((end, start, member))
    now, before = order[1:], order[:-1]
    follows = (member[now] == member[before]) & (start[now] == start[before]) & (end[now] > end[before])
    earlier = np.full(order.size, NONE)
    earlier[now[follows]] = before[follows]
    return earlier


def _bridge_lost_steps(earlier: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Differences across a gap are true, but one long mean among short ones would get them all refused."""
    is_long = length > _LONGEST_SHARP_MEAN
    return is_long & (earlier != NONE) & ((length > 0) & ~is_long).any()


def _usable(earlier: np.ndarray, length: np.ndarray, bridging: np.ndarray, are_sums: bool) -> np.ndarray:
    """A run's first plane is only a baseline if it covers no time, or all of a long forecast so far."""
    differenced = earlier != NONE
    is_baseline = np.isin(np.arange(earlier.size), earlier) & ~differenced
    too_long = length > length[differenced & ~bridging].max(initial=_LONGEST_SHARP_MEAN)
    return ~bridging & ~(is_baseline & too_long) & ((length > 0) | ~(is_baseline | are_sums))


def _are_long_and_regular(seconds: ArrayLike) -> bool:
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
    if _are_long_and_regular(seconds):
        raise InputError(
            f"The steps of {name} are a day or more apart, and nothing says whether the values are snapshots "
            f"or means, on which storms are missed. {ASK_FOR_PERIOD}"
        )
