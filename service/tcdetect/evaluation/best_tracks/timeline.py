"""Where best tracks put each system at a frame's time, and of which times they can tell at all."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tcdetect.calendars import date_text
from tcdetect.errors import InputError
from tcdetect.grades import is_cyclone
from tcdetect.sphere import wrap_longitude
from tcdetect.tables.ticks import REAL_CALENDARS, calendar_of, to_dates, to_ticks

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
        table: As `read_best_tracks` gives it, in any calendar. Times that are asked for must be in the same.

    Examples:
        >>> times = pd.to_datetime(["2000-09-01 00:00", "2000-09-01 06:00"])
        >>> fixes = {"track_id": "A", "time": times, "lat": [10, 12], "lon": 140, "wind": 50, "status": "TS"}
        >>> BestTracks(pd.DataFrame(fixes)).at(["2000-09-01T03:00"])["lat"].tolist()
        [11.0]
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.calendar = calendar_of(table["time"].to_numpy())
        self.wind_minutes: int = table.attrs.get("wind_minutes") or 1
        ticked = table.assign(time=to_ticks(table["time"]))
        self._fixes = ticked.sort_values(["track_id", "time"], ignore_index=True)
        continues = (self._fixes["track_id"] == self._fixes["track_id"].shift(-1)).to_numpy(bool)
        self._next = np.arange(len(self._fixes)) + continues
        self._genesis = self._fixes[_is_cyclone(self._fixes)].groupby("track_id")["time"].min()

    @property
    def genesis(self) -> pd.Series:
        """When each track is first a cyclone."""
        return pd.Series(to_dates(self._genesis, self.calendar), self._genesis.index, name="time")

    def at(self, times: ArrayLike) -> pd.DataFrame:
        """A row for each system at each of these times.

        It has the table's columns, `is_cyclone` and `hours_to_genesis`, which is NaN if there is none.
        """
        given = np.ravel(times)
        wanted, places = np.unique(self._ticks(given), return_index=True)
        asked = given[places] if given.dtype.kind == "O" else wanted
        fix_times = self._fixes["time"].to_numpy()
        # A fix covers the time until the next one; a track's last fix covers only its own second.
        spans = np.maximum(fix_times[self._next] - fix_times, np.timedelta64(1, "s"))
        first, stop = wanted.searchsorted(fix_times), wanted.searchsorted(fix_times + spans)
        fix = np.repeat(np.arange(len(first)), stop - first)
        time = wanted[first[fix] + np.arange(len(fix)) - fix.searchsorted(fix)]
        share = (time - fix_times[fix]) / spans[fix]
        start, end = (self._fixes.iloc[rows].reset_index(drop=True) for rows in (fix, self._next[fix]))
        systems = start.assign(
            time=asked[wanted.searchsorted(time)],
            lat=start["lat"] + share * (end["lat"] - start["lat"]),
            lon=wrap_longitude(start["lon"] + share * wrap_longitude(end["lon"] - start["lon"])),
            wind=start["wind"] + (share * (end["wind"] - start["wind"])).fillna(0.0),
        )
        ahead = self._genesis.reindex(start["track_id"]).to_numpy() - time
        return systems.assign(
            is_cyclone=_is_cyclone(systems), hours_to_genesis=ahead / np.timedelta64(1, "h")
        )

    def fixes(self) -> pd.DataFrame:
        """The recorded positions, with `is_cyclone`."""
        return self._dated(self._fixes).assign(is_cyclone=_is_cyclone(self._fixes))

    @property
    def spans(self) -> np.ndarray:
        """The first and last time of each stretch of which the table can tell."""
        return to_dates(self._spans, self.calendar)

    def knows(self, times: np.ndarray) -> np.ndarray:
        return within(self._spans, self._ticks(times))

    def describe_near(self, times: np.ndarray | None = None) -> str:
        """Its spans in words: a few around the first of these times that it lacks, or else its first few."""
        lacking = np.empty(0) if times is None else np.sort(self._ticks(times)[~self.knows(times)])
        after = self._spans[:, 0].searchsorted(lacking[0]) if len(lacking) else 0
        named = self.spans[max(after - _SPANS_NAMED // 2, 0) :][:_SPANS_NAMED]
        others = f" and {len(self.spans) - len(named)} more" * (len(named) < len(self.spans))
        return ", ".join(" to ".join(date_text(end)[:10] for end in span) for span in named) + others

    def near(self, time: ArrayLike, slack: np.timedelta64) -> pd.DataFrame:
        """Every recorded position within `slack` of this time."""
        return self._dated(self._fixes[abs(self._fixes["time"] - self._ticks(np.ravel(time))[0]) <= slack])

    @cached_property
    def _spans(self) -> np.ndarray:
        return known_spans(self._fixes)

    def _dated(self, fixes: pd.DataFrame) -> pd.DataFrame:
        return fixes.assign(time=to_dates(fixes["time"], self.calendar))

    def _ticks(self, times: np.ndarray) -> np.ndarray:
        other = calendar_of(times) if len(times) else self.calendar
        if other != self.calendar and not {other, self.calendar} <= set(REAL_CALENDARS):
            raise InputError(
                f"The tracks are in the {self.calendar} calendar and the fields in the {other} one, so they "
                "are not of the same weather. Give the tracks of this run, in its calendar."
            )
        return to_ticks(times, self.calendar)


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
