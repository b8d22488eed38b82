"""Detected and observed cyclones, cut to the same days and area so that they can be compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tcdetect.area import Area
from tcdetect.calendars import STAMP_DAY, STAMP_YEAR, YEAR_IN_DAYS, Period, days_of, span_text, stamps
from tcdetect.errors import InputError
from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.evaluation.best_tracks.timeline import within
from tcdetect.grades import grade_of, ten_minute_wind
from tcdetect.notices import warn
from tcdetect.outputs import CYCLONE
from tcdetect.products.climatology.exposure import Exposure
from tcdetect.storms.ensembles import shared_storms
from tcdetect.wording import counted

_COLUMNS = ["track_id", "stamp", "lat", "lon", "grade"]
_KEPT_IF_THERE = ["time", "wind", "member"]
# A year has a sum if it was scored for this share of the cyclones, and of the days.
_WHOLE_YEAR, _MOST_DAYS = 0.9, 0.5


@dataclass(frozen=True)
class Census:
    """Tracks, and when and where they were looked for."""

    name: str
    # By track and time, anywhere. `grade` is 0 unless the point is a cyclone, and `goes_on` tells whether
    # the next row is the track's next point.
    paths: pd.DataFrame
    times: np.ndarray
    area: Area
    exposure: Exposure
    storms: pd.Series | None = None  # by `track_id`, where a forecast's members share their storms

    @classmethod
    def of(
        cls, name: str, points: pd.DataFrame, times: np.ndarray, area: Area, exposure: Exposure
    ) -> "Census":
        """`points` are as `detected_points` or `observed_points` give them, and `times` are stamps."""
        return cls(name, _paths(points, times), times, area, exposure)

    @property
    def members(self) -> int:
        return int(self.exposure.patterns.max())

    @cached_property
    def points(self) -> pd.DataFrame:
        """Those that were seen, each with its `storm`. Outside an ensemble forecast, that is its track."""
        points = self.seen(self.paths)
        return points.assign(
            storm=points["track_id"] if self.storms is None else points["track_id"].map(self.storms)
        )

    @cached_property
    def cyclones(self) -> pd.DataFrame:
        """Each track's first point as a cyclone, with the highest grade that it reaches."""
        by_track = self.points[self.points["grade"] > 0].groupby("track_id")
        return by_track.first().assign(grade=by_track["grade"].max())

    def seen(self, points: pd.DataFrame) -> pd.DataFrame:
        """Those in the area whose own day and place were scored."""
        scored = self.exposure.members(*day_and_place(points)) > 0
        return points[scored & self.area.contains(points["lat"], points["lon"])]

    def weights(self, points: pd.DataFrame) -> np.ndarray:
        """One over the years and members in which a cyclone could have been seen there, at that season."""
        return 1 / self.exposure.samples(*day_and_place(points))

    @property
    def is_yearly(self) -> bool:
        """Whether some day of the year was covered more than once."""
        return len(np.unique(self.exposure.days % YEAR_IN_DAYS)) < len(self.exposure.days)

    @cached_property
    def members_by_year(self) -> dict[int, np.ndarray]:
        """For each year, how many members were scored at the place and season of each cyclone's genesis."""
        days, lat, lon = day_and_place(self.cyclones)
        return {
            year: self.exposure.members(year * YEAR_IN_DAYS + days % YEAR_IN_DAYS, lat, lon)
            for year in np.unique(self.exposure.days // YEAR_IN_DAYS).tolist()
        }

    def by_year(self, amounts: pd.DataFrame) -> pd.DataFrame:
        """Each year's sums for one member, of the amounts of some cyclones by `track_id`.

        Missing for a year in which too much of their season, or of their area, was not scored.
        """
        chosen, days = self.cyclones.index.get_indexer(amounts.index), self.exposure.days
        weights, formed = self.weights(self.cyclones)[chosen], self.cyclones["stamp"].to_numpy()[chosen]
        seasons, is_yearly = len(np.unique(days % YEAR_IN_DAYS)), self.is_yearly
        values = amounts.to_numpy(float)
        sums = {}
        for year, scored_days in zip(*np.unique(days // YEAR_IN_DAYS, return_counts=True), strict=True):
            # All years' cyclones show when and where it mattered to look.
            members, own = self.members_by_year[year][chosen], formed // STAMP_YEAR == year
            share = np.average(members > 0, weights=weights) if len(chosen) else 1
            is_whole = share >= _WHOLE_YEAR and scored_days >= _MOST_DAYS * seasons
            sums[int(year)] = (1 / members[own]) @ values[own] * (1 if is_whole or not is_yearly else np.nan)
        return pd.DataFrame.from_dict(sums, "index", columns=amounts.columns)

    def describe(self) -> str:
        members = f" in {self.members} members" * (self.members > 1)
        found = counted(len(self.cyclones), "cyclone track" if members else "cyclone")
        if members and self.storms is not None:
            found = f"{counted(self.cyclones['storm'].nunique(), 'storm')}, from {found}"
        return f"{self.name}: {found}{members}, {span_text(self.times)}"


def day_and_place(points: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return days_of(points["stamp"].to_numpy()), points["lat"].to_numpy(), points["lon"].to_numpy()


def count_unit(censuses: list[Census]) -> str:
    yearly = any(census.is_yearly for census in censuses)
    return "Cyclones" + " a year" * yearly + " per member" * (censuses[0].members > 1)


def detected_points(tracks: pd.DataFrame) -> pd.DataFrame:
    grade = np.maximum(tracks.get("grade", 1), 1) * (tracks["stage"] == CYCLONE)
    return tracks.assign(stamp=stamps(tracks["time"]), grade=grade)


def observed_points(fixes: pd.DataFrame, wind_minutes: int) -> pd.DataFrame:
    """`fixes` have `is_cyclone`."""
    grade = grade_of(ten_minute_wind(fixes["wind"], wind_minutes)) * fixes["is_cyclone"]
    return fixes.assign(stamp=stamps(fixes["time"]), grade=grade)


def detected_census(tracks: pd.DataFrame, times: np.ndarray, area: Area, exposure: Exposure) -> Census:
    points = detected_points(tracks)
    storms = shared_storms(tracks) if exposure.patterns.max() > 1 else None
    by_track = None if storms is None else storms[storms > 0].groupby(tracks["track_id"]).first().astype(str)
    return Census("Detected", _paths(points, times), times, area, exposure, by_track)


def observed_census(
    best: BestTracks, times: np.ndarray, area: Area, exposure: Exposure, wind_minutes: int
) -> Census:
    """The best tracks that are cyclones on a day and at a place that was searched."""
    paths = _paths(observed_points(best.fixes(), wind_minutes), times)
    cyclones = Census("", paths, times, area, exposure).cyclones.index
    return Census("Best tracks", paths[paths["track_id"].isin(cyclones)], times, area, exposure)


def shared_times(times: np.ndarray, best: BestTracks) -> np.ndarray:
    """Those of a run's times of which the best tracks can tell."""
    known = _known(times, best)
    if not known.any():
        raise InputError(
            f"The run covers {span_text(times)} and the best tracks {best.describe_near()}, so they share no "
            "day. To compare climates, choose the observed years with ⟦best_years⟧ FIRST LAST."
        )
    if not known.all():
        warn(
            f"Left out {counted(len(times[~known]), 'time')} of the run, from {span_text(times[~known])}, "
            f"which the best tracks do not reach. They cover {best.describe_near()}."
        )
    return times[known]


def seasons_in(years: tuple[int, int], times: np.ndarray, best: BestTracks) -> np.ndarray:
    """Stamps that span a run's days of the year, in each of some observed years."""
    first, last = stamps(best.spans[[0, -1], [0, 1]]) // STAMP_YEAR
    days = np.unique(times % STAMP_YEAR // STAMP_DAY) * STAMP_DAY
    chosen = np.arange(max(years[0], first), min(years[1], last) + 1)
    seasons = (chosen[:, None, None] * STAMP_YEAR + days[:, None] + [0, 2359]).ravel()
    known = _known(seasons, best, STAMP_DAY)
    if not (first <= years[0] <= years[1] <= last and known.any()):
        raise InputError(
            f"⟦best_years⟧ is {years[0]} {years[1]}; expected a first and a last year from {first} to "
            f"{last} in which the best tracks reach the run's season. They cover {best.describe_near()}."
        )
    if not known.all():
        warn(
            f"Left out {counted(len(seasons[~known]) // 2, 'observed day')} from "
            f"{span_text(seasons[~known])}, which the best tracks do not reach. They cover "
            f"{best.describe_near()}."
        )
    return seasons[known]


def _known(times: np.ndarray, best: BestTracks, precision: int = 1) -> np.ndarray:
    return within(stamps(best.spans.ravel()).reshape(-1, 2) // precision, times // precision)


def _paths(points: pd.DataFrame, times: np.ndarray) -> pd.DataFrame:
    points = points[[*_COLUMNS, *points.columns.intersection(_KEPT_IF_THERE)]].sort_values(_COLUMNS[:2])
    in_time = Period(times.min(), times.max()).holds(points["stamp"])
    in_time = in_time & np.isin(days_of(points["stamp"].to_numpy()), days_of(times))
    goes_on = (points["track_id"] == points["track_id"].shift(-1)).to_numpy(bool) & np.roll(in_time, -1)
    return points.assign(goes_on=goes_on)[in_time]
