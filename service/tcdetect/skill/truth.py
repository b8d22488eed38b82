"""Where best tracks put each system at a frame's time."""

import numpy as np
import pandas as pd

from tcdetect.grades import CYCLONE_KNOTS
from tcdetect.sphere import wrap_longitude

TROPICAL_STATUSES = ("TS", "TY", "ST", "HU", "HR", "TC")


class BestTracks:
    """A best-track table, interpolated linearly in time."""

    def __init__(self, table: pd.DataFrame) -> None:
        start = table.sort_values(["track_id", "time"], ignore_index=True)
        by_track = start.groupby("track_id")[["time", "lat", "lon", "wind"]]
        end = by_track.shift(-1)
        self._is_last = end["time"].isna().to_numpy()
        end.loc[self._is_last] = start.loc[self._is_last, end.columns]
        self._start, self._end = start, end
        self._start_time, self._end_time = start["time"].to_numpy(), end["time"].to_numpy()

    def at(self, time: np.datetime64) -> pd.DataFrame:
        """One row for each system alive then: track_id, lat, lon, wind, status and is_cyclone."""
        alive = (self._start_time <= time) & (
            (time < self._end_time) | (self._is_last & (time == self._end_time))
        )
        start, end = self._start[alive], self._end[alive]
        share = ((time - start["time"]) / (end["time"] - start["time"])).fillna(0.0)
        wind = start["wind"] + (share * (end["wind"] - start["wind"])).fillna(0.0)
        return pd.DataFrame(
            {
                "track_id": start["track_id"],
                "lat": start["lat"] + share * (end["lat"] - start["lat"]),
                "lon": wrap_longitude(start["lon"] + share * wrap_longitude(end["lon"] - start["lon"])),
                "wind": wind,
                "status": start["status"],
                "is_cyclone": start["status"].isin(TROPICAL_STATUSES) & (wind >= CYCLONE_KNOTS),
            }
        ).reset_index(drop=True)

    def near(self, time: np.datetime64, slack: np.timedelta64) -> pd.DataFrame:
        """Every recorded position within `slack` of this time."""
        return self._start[abs(self._start_time - time) <= slack]
