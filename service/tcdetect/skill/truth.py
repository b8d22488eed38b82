"""Where best tracks put each system at a frame's time."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tcdetect.grades import is_cyclone
from tcdetect.sphere import wrap_longitude

# A quiet season has no rows, but is known.
_LONGEST_QUIET = np.timedelta64(366, "D")


def _is_cyclone(table: pd.DataFrame) -> np.ndarray:
    return is_cyclone(table["wind"], table["status"])


class BestTracks:
    """A best-track table, interpolated linearly in time."""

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

    def unreached(self, times: np.ndarray) -> np.ndarray:
        """The times of which the table cannot tell: all if it is of other years, else those far beyond it."""
        first, last = self._fixes["time"].agg(["min", "max"]).to_numpy("M8[s]")
        times = times.astype("M8[s]")
        years = times.astype("M8[Y]")
        if years.max() < first.astype("M8[Y]") or years.min() > last.astype("M8[Y]"):
            return times
        return times[(times < first - _LONGEST_QUIET) | (times > last + _LONGEST_QUIET)]

    def near(self, time: np.datetime64, slack: np.timedelta64) -> pd.DataFrame:
        """Every recorded position within `slack` of this time."""
        return self._fixes[abs(self._fixes["time"] - time) <= slack]
