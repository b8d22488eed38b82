"""The stretches of time of which a best-track table can tell. Its silence elsewhere is no calm."""

import numpy as np
import pandas as pd

_YEAR = np.timedelta64(round(365.2425 * 86_400), "s")
_LONGEST_QUIET = np.timedelta64(366, "D")
_ALWAYS_QUIET = np.timedelta64(10, "D")
# A silence is a hole if so many storms usually begin on those days of the year, and one more for each
# two months: the western Pacific, which usually has ten then, had none from December 1997 to June 1998.
_STORMS_IN_SEASON, _DAYS_FOR_ONE_MORE = 8, np.timedelta64(60, "D")
# Without other years to compare, if so many would at the table's own mean rate.
_STORMS_AT_MEAN_RATE = 20


def known_spans(fixes: pd.DataFrame) -> np.ndarray:
    """Rows of a first and a last time: from the first fix to the last, without the holes between."""
    times = np.unique(fixes["time"].to_numpy("M8[s]"))
    starts = np.sort(fixes.groupby("track_id")["time"].min().to_numpy("M8[s]"))
    silences = np.diff(times)
    holes = silences > _LONGEST_QUIET
    whole = _spans(times, holes)
    for place in np.flatnonzero(~holes & (silences > _ALWAYS_QUIET)):
        holes[place] = _is_hole(times[place], times[place + 1], starts, whole)
    return _spans(times, holes)


def within(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Whether each time lies in one of these ordered spans."""
    return np.searchsorted(spans[:, 0], times, "right") > np.searchsorted(spans[:, 1], times, "left")


def _spans(times: np.ndarray, holes: np.ndarray) -> np.ndarray:
    return np.column_stack([np.r_[times[:1], times[1:][holes]], np.r_[times[:-1][holes], times[-1:]]])


def _is_hole(first: np.datetime64, last: np.datetime64, starts: np.ndarray, spans: np.ndarray) -> bool:
    years = (spans[-1, 1] - spans[0, 0]) // _YEAR + 1
    shifts = np.r_[-years:0, 1 : years + 1] * _YEAR
    shifts = shifts[within(spans, first + shifts) & within(spans, last + shifts)]
    if len(shifts):
        usual = np.median(starts.searchsorted(last + shifts) - starts.searchsorted(first + shifts))
        return bool(usual >= _STORMS_IN_SEASON + (last - first) // _DAYS_FOR_ONE_MORE)
    return bool(len(starts) * ((last - first) / np.diff(spans).sum()) >= _STORMS_AT_MEAN_RATE)
