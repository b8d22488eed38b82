"""Whether a field is a forecast, when that started, and how its running values join other files'."""

from typing import NamedTuple

import numpy as np

from tcdetect.calendars import HOUR
from tcdetect.fields.names import Habit
from tcdetect.fields.time.periods import Periods
from tcdetect.fields.time.records import Records
from tcdetect.fields.variables import Choice

# A reanalysis takes its fluxes from a chain of short forecasts. ERA5's are the longest.
LONGEST_REANALYSIS_LEAD = 18 * HOUR
# The key of a field's encoding that holds its `RunningPeriods`.
RUNNING = "tcdetect_running"
# ECMWF's MARS classes of ERA5, ERA5-Land, ERA-Interim, ERA-40, ERA-20C and CERA-20C.
_REANALYSES = ("ea", "l5", "ei", "e4", "e2", "ep")


def forecast_starts(choice: Choice, records: Records, periods: Periods) -> np.ndarray | None:
    """Each plane's start in seconds. None if the file states none, or holds analyses."""
    lead = records.lead
    if lead is None or not (lead > 0).any() or choice.source.text("GRIB_marsClass") in _REANALYSES:
        return None
    starts = np.round(records.time - lead)
    # ECMWF's forecasts run on from their start, where ERA5's are reset every hour.
    is_reset = choice.known.habit is Habit.ECMWF and not (periods.stated and (periods.start == starts).all())
    is_chain = np.ptp(starts) > 0 or is_reset
    return None if is_chain and lead.max() <= LONGEST_REANALYSIS_LEAD else starts


class RunningPeriods(NamedTuple):
    """A file's first and last periods, in seconds. One continues an earlier file's if they begin together."""

    first: tuple[int, int]
    last: tuple[int, int]
    from_start: bool  # the first goes back to the forecast's start


def running_periods(periods: Periods, starts: np.ndarray | None) -> RunningPeriods | None:
    """None if no value can run on from one file to the next."""
    timed = np.flatnonzero(periods.end > periods.start)
    if not timed.size or (starts is None and not periods.are_running):
        return None
    first, last = timed[periods.end[timed].argmin()], timed[periods.end[timed].argmax()]
    opening, closing = ((round(periods.start[at]), round(periods.end[at])) for at in (first, last))
    return RunningPeriods(opening, closing, starts is None or bool(opening[0] == starts[first]))
