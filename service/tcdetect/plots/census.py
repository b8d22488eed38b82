"""Detected and observed cyclones, cut to the same days and area so that they can be compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tcdetect.errors import InputError
from tcdetect.grades import grade_of, ten_minute_wind
from tcdetect.plots.area import Area
from tcdetect.plots.period import DAY, MONTH, YEAR, Period, span_text, stamps
from tcdetect.plots.searched import Searched
from tcdetect.skill.truth import BestTracks
from tcdetect.wording import counted

_MONTH_DAYS = YEAR // DAY
_COLUMNS = ["track_id", "stamp", "lat", "lon", "grade"]


@dataclass(frozen=True)
class Census:
    """Tracks, and the times at which they were looked for."""

    name: str
    points: pd.DataFrame  # by track and time; `grade` is 0 unless the point is a cyclone
    times: np.ndarray
    members_at: np.ndarray | int = 1  # how many were scored at each time

    @property
    def members(self) -> int:
        return int(np.max(self.members_at))

    def mean_members(self, during: np.ndarray | slice = slice(None)) -> float:
        """Over some of the times."""
        counts = np.broadcast_to(self.members_at, self.times.shape)[during]
        return float(counts.mean()) if len(counts) else np.nan

    @cached_property
    def cyclones(self) -> pd.DataFrame:
        """Each track's first point as a cyclone, with the highest grade that it reaches."""
        by_track = self.points[self.points["grade"] > 0].groupby("track_id")
        return by_track.first().assign(grade=by_track["grade"].max())

    def years(self, month: int | None = None) -> float:
        """How often the season was covered: 30 for 30 whole years or 30 summers, and 1 for a single week."""
        days = np.unique(_days(self.times))
        if month:
            days = days[days % _MONTH_DAYS // 100 == month]
        return len(days) / len(np.unique(days % _MONTH_DAYS)) if len(days) else np.nan

    def samples(self, month: int | None = None) -> float:
        """What a count is divided by."""
        during = self.times // MONTH % 100 == month if month else slice(None)
        return self.years(month) * self.mean_members(during)

    def describe(self) -> str:
        members = f" in {self.members} members" * (self.members > 1)
        return f"{self.name}: {counted(len(self.cyclones), 'cyclone')}{members}, {span_text(self.times)}"


def count_unit(censuses: list[Census]) -> str:
    yearly = any(census.years() > 1 for census in censuses)
    return "Cyclones" + " a year" * yearly + " per member" * (censuses[0].members > 1)


def detected_census(
    tracks: pd.DataFrame, times: np.ndarray, area: Area, members: np.ndarray | int = 1
) -> Census:
    points = tracks.assign(
        stamp=stamps(tracks["time"]), grade=tracks["grade"] * (tracks["stage"] == "cyclone")
    )
    kept = Period(times.min(), times.max()).holds(points["stamp"]) & area.contains(
        points["lat"], points["lon"]
    )
    return Census("Detected", points.loc[kept, _COLUMNS].sort_values(_COLUMNS[:2]), times, members)


def shared_times(times: np.ndarray, best: pd.DataFrame) -> np.ndarray:
    """Those of a run's times that fall in the years of the best tracks."""
    first, last = best["time"].min().year, best["time"].max().year
    shared = times[Period(first, last).holds(times // YEAR)]
    if not len(shared):
        raise InputError(
            f"The run covers {span_text(times)} and the best tracks {first} to {last}, so they share no "
            "year. To compare climates, choose the observed years with --best-years FIRST LAST."
        )
    return shared


def seasons_in(years: tuple[int, int], times: np.ndarray, best: pd.DataFrame) -> np.ndarray:
    """Stamps that span a run's days of the year, in each of some observed years."""
    first, last = best["time"].min().year, best["time"].max().year
    if not first <= years[0] <= years[1] <= last:
        raise InputError(
            f"--best-years is {years[0]} {years[1]}; expected a first and a last year from {first} to "
            f"{last}, which the best tracks cover."
        )
    days = np.unique(times % YEAR // DAY) * DAY
    return (np.arange(years[0], years[1] + 1)[:, None, None] * YEAR + days[:, None] + [0, 2359]).ravel()


def observed_census(
    best: pd.DataFrame, times: np.ndarray, area: Area, searched: Searched, wind_minutes: int
) -> Census:
    """The best tracks that are cyclones on the days of `times`, where the run searched."""
    fixes = BestTracks(best).at(best["time"].unique())
    grade = grade_of(ten_minute_wind(fixes["wind"], wind_minutes)) * fixes["is_cyclone"]
    points = fixes.assign(stamp=stamps(fixes["time"]), grade=grade)[_COLUMNS]
    in_time = Period(times.min(), times.max()).holds(points["stamp"])
    on_scored_days = np.isin(_days(points["stamp"].to_numpy()), _days(times))
    place = points["lat"], points["lon"]
    points = points[in_time & on_scored_days & area.contains(*place) & searched.contains(*place)]
    points = points[points.groupby("track_id")["grade"].transform("max") > 0]
    return Census("Best tracks", points.sort_values(_COLUMNS[:2]), times)


def _days(times: np.ndarray) -> np.ndarray:
    """Days as YYYYMMDD. One that some calendar lacks counts as the day before it."""
    month_start = times // MONTH * 100
    return month_start + np.minimum(times // DAY % 100, np.where(times // MONTH % 100 == 2, 28, 30))
