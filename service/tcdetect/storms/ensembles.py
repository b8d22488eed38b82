"""Which of the members' tracks are one storm."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tcdetect.calendars import elapsed_hours
from tcdetect.outputs import CYCLONE
from tcdetect.sphere import EARTH_RADIUS_KM, unit_vectors
from tcdetect.wording import counted

# Extended-range forecasts end here. Members that run for longer each have their own weather.
LONGEST_FORECAST_HOURS = 46 * 24
# How far a member may lie from the others' mean position. Members drift apart as a forecast goes on.
_NEAR_KM, _SPREAD_KMH, _FARTHEST_KM = 350, 4, 1000
# Only so much of their shared time is compared, since the tracks of one storm may part ways later.
_COMPARED_HOURS = 24


@dataclass
class _Course:
    """Of a track, or summed over the tracks of a storm, at each of the ensemble's times."""

    place: np.ndarray  # (time, 3) unit vectors, and zero where there is no point
    is_cyclone: np.ndarray  # (time, member)

    def strays_from(self, other: "_Course", hours: np.ndarray) -> float:
        """Their distance as a share of what is allowed. A member has a storm only once at a time."""
        either = self.is_cyclone.any(axis=1) | other.is_cyclone.any(axis=1)
        shared = np.flatnonzero(self.place.any(axis=1) & other.place.any(axis=1) & either)
        if not shared.size or (self.is_cyclone & other.is_cyclone).any():
            return np.inf
        shared = shared[hours[shared] <= hours[shared[0]] + _COMPARED_HOURS]
        here, there = self.place[shared], other.place[shared]
        cosines = (here * there).sum(axis=1) / np.linalg.norm(here, axis=1) / np.linalg.norm(there, axis=1)
        allowed = np.minimum(_NEAR_KM + _SPREAD_KMH * hours[shared], _FARTHEST_KM)
        return float(np.mean(EARTH_RADIUS_KM * np.arccos(cosines.clip(-1, 1)) / allowed))


def group_tracks(tracks: pd.DataFrame, hours: np.ndarray | None = None) -> pd.Series:
    """Group an ensemble forecast's tracks into storms.

    Args:
        tracks: As `link_tracks` gives them. Without `member`, each track is a storm of its own.
        hours: Each row's lead. By default its `lead_hours`, or else the hours since the earliest row.

    Returns:
        Each row's storm, numbered from 1 as they first become cyclones. It is 0 on a track that never does.

    Examples:
        >>> rows = {"track_id": [1, 2, 3], "member": [0, 1, 1], "lon": [130, 131, 150]}
        >>> same = {"time": pd.Timestamp("2000-09-01"), "lat": 15, "stage": "cyclone"}
        >>> group_tracks(pd.DataFrame(rows | same)).tolist()
        [1, 1, 2]
    """
    if hours is None:
        hours = elapsed_hours(tracks["time"])
        hours = hours + (tracks["lead_hours"].fillna(0).min() if "lead_hours" in tracks else 0)
    times, step = np.unique(hours, return_inverse=True)
    member = pd.factorize(tracks["member"] if "member" in tracks else np.zeros(len(tracks)), sort=True)[0]
    place = unit_vectors(tracks["lat"].to_numpy(float), tracks["lon"].to_numpy(float))
    is_cyclone = (tracks["stage"] == CYCLONE).to_numpy(bool)
    cyclones = [
        np.asarray(rows) for rows in tracks.groupby("track_id").indices.values() if is_cyclone[rows].any()
    ]

    storms: list[_Course] = []
    numbers = np.zeros(len(tracks), int)
    for rows in sorted(cyclones, key=lambda rows: (step[rows][is_cyclone[rows]].min(), member[rows[0]])):
        course = _Course(np.zeros((len(times), 3)), np.zeros((len(times), member.max() + 1), bool))
        course.place[step[rows]] = place[rows]
        course.is_cyclone[step[rows], member[rows]] = is_cyclone[rows]
        strays = [course.strays_from(storm, times) for storm in storms] if member.any() else []
        if min(strays, default=np.inf) <= 1:
            nearest = int(np.argmin(strays))
            storms[nearest].place += course.place
            storms[nearest].is_cyclone |= course.is_cyclone
            numbers[rows] = nearest + 1
        else:
            storms.append(course)
            numbers[rows] = len(storms)
    return pd.Series(numbers, tracks.index, name="storm")


def shared_storms(tracks: pd.DataFrame) -> pd.Series | None:
    """`group_tracks`, or None unless these are the tracks of an ensemble forecast."""
    if "member" not in tracks or tracks.empty or elapsed_hours(tracks["time"]).max() > LONGEST_FORECAST_HOURS:
        return None
    return group_tracks(tracks)


def describe_cyclones(tracks: pd.DataFrame, count: int) -> str:
    """What the `count` cyclone tracks among these come to."""
    text = counted(count, "cyclone track")
    if "member" not in tracks or not count:
        return text
    members = counted(tracks.loc[tracks["stage"] == CYCLONE, "member"].nunique(), "member")
    storms = shared_storms(tracks)
    return f"{'' if storms is None else counted(int(storms.max()), 'storm') + ', from '}{text} in {members}"
