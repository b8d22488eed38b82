"""Where best tracks put each system at a frame's time, and of which times they can tell at all."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tcdetect.grades import is_cyclone
from tcdetect.sphere import wrap_longitude

_YEAR = np.timedelta64(round(365.2425 * 86_400), "s")
_LONGEST_QUIET = np.timedelta64(366, "D")
_ALWAYS_QUIET = np.timedelta64(10, "D")
# A silence is a hole if so many storms usually begin on those days of the year, and one more for each
# two months: the western Pacific, which usually has ten then, had none from December 1997 to June 1998.
_STORMS_IN_SEASON, _DAYS_FOR_ONE_MORE = 8, np.timedelta64(60, "D")
# Without other years to compare, if so many would at the table's own mean rate.
_STORMS_AT_MEAN_RATE = 20

_SPANS_NAMED = 4


def _is_cyclone(table: pd.DataFrame) -> np.ndarray:
    return is_cyclone(table["wind"], table["status"])


class BestTracks:
    """A best-track table, interpolated linearly in time.

    Args:
        table: As `read_best_tracks` gives it.

    Examples:
        >>> times = pd.to_datetime(["2000-09-01 00:00", "2000-09-01 06:00"])
        >>> fixes = {"track_id": "A", "time": times, "lat": [10, 12], "lon": 140, "wind": 50, "status": "TS"}
        >>> BestTracks(pd.DataFrame(fixes)).at(["2000-09-01T03:00"])["lat"].tolist()
        [11.0]
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self._fixes = table.astype({"time": "M8[s]"}).sort_values(["track_id", "time"], ignore_index=True)
        continues = (self._fixes["track_id"] == self._fixes["track_id"].shift(-1)).to_numpy(bool)
        self._next = np.arange(len(self._fixes)) + continues
        self.genesis: pd.Series = self._fixes[_is_cyclone(self._fixes)].groupby("track_id")["time"].min()

    def at(self, times: ArrayLike) -> pd.DataFrame:
        """A row for each system at each of these times: the table's columns, and `is_cyclone`."""
        wanted = np.unique(np.asarray(times, dtype="M8[s]"))
        fix_times = self._fixes["time"].to_numpy()
        # A fix covers the time until the next one; a track's last fix covers only its own second.
        spans = np.maximum(fix_times[self._next] - fix_times, np.timedelta64(1, "s"))
        first, stop = wanted.searchsorted(fix_times), wanted.searchsorted(fix_times + spans)
        fix = np.repeat(np.arange(len(first)), stop - first)
        time = wanted[first[fix] + np.arange(len(fix)) - fix.searchsorted(fix)]
        share = (time - fix_times[fix]) / spans[fix]
        start, end = (self._fixes.iloc[rows].reset_index(drop=True) for rows in (fix, self._next[fix]))
        systems = start.assign(
            time=time,
            lat=start["lat"] + share * (end["lat"] - start["lat"]),
            lon=wrap_longitude(start["lon"] + share * wrap_longitude(end["lon"] - start["lon"])),
            wind=start["wind"] + (share * (end["wind"] - start["wind"])).fillna(0.0),
        )
        return systems.assign(is_cyclone=_is_cyclone(systems))

    def fixes(self) -> pd.DataFrame:
        """The recorded positions, with `is_cyclone`."""
        return self._fixes.assign(is_cyclone=_is_cyclone(self._fixes))

    @cached_property
    def spans(self) -> np.ndarray:
        """The first and last time of each stretch of which the table can tell."""
        return known_spans(self._fixes)

    def knows(self, times: np.ndarray) -> np.ndarray:
        return within(self.spans, times.astype("M8[s]"))

    def describe_near(self, times: np.ndarray | None = None) -> str:
        """Its spans in words: a few around the first of these times that it lacks, or else its first few."""
        lacking = np.empty(0) if times is None else np.sort(times[~self.knows(times)].astype("M8[s]"))
        after = self.spans[:, 0].searchsorted(lacking[0]) if len(lacking) else 0
        named = self.spans[max(after - _SPANS_NAMED // 2, 0) :][:_SPANS_NAMED].astype("M8[D]")
        others = f" and {len(self.spans) - len(named)} more" * (len(named) < len(self.spans))
        return ", ".join(f"{first} to {last}" for first, last in named) + others

    def near(self, time: np.datetime64, slack: np.timedelta64) -> pd.DataFrame:
        """Every recorded position within `slack` of this time."""
        return self._fixes[abs(self._fixes["time"] - time) <= slack]


def known_spans(fixes: pd.DataFrame) -> np.ndarray:
    """Rows of a first and a last time: from the first fix to the last, without the holes between.

    A table's silence elsewhere is no calm.
    """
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
