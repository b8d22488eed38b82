"""What one frame does to a feed's storms. Nothing that was said of an earlier frame is taken back."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tcdetect.batch.feed_store import FeedStore, Point, Row, Storm
from tcdetect.batch.record import DETECTIONS, TRACKS
from tcdetect.calendars import HOUR, from_seconds
from tcdetect.outputs import CYCLONE, PRECURSOR, WINDS
from tcdetect.products.feeds.frames import Frame
from tcdetect.products.feeds.tables import EVENTS, add_rows, begin_tables
from tcdetect.sphere import distance_km, position_of, unit_vectors
from tcdetect.storms.basins import basin_of
from tcdetect.storms.detections import MIN_SEPARATION_KM
from tcdetect.storms.geography import GOES_ON_HOURS, weighed_by_geography, weighed_score
from tcdetect.storms.intensity import FASTEST_KNOTS_AN_HOUR, smoothed, with_winds
from tcdetect.storms.link_rules import LinkRules
from tcdetect.storms.linking import (
    POSITION_SLACK_KM,
    PRECURSOR_DRIFT_KMH,
    PRECURSOR_GAP_HOURS,
    TIME_SLACK_HOURS,
    best_pairs,
    closeness,
    drift_km,
)
from tcdetect.storms.tracks import is_storm
from tcdetect.tables.csv_output import as_text_times

# After so long without data, a storm's course no longer tells it from another.
OUT_OF_SIGHT_HOURS = 96
NO_DATA, NOT_FOUND = "no_data", "not_found"
# One frame that misses a storm counts for no more, so that the first after an outage cannot lose it.
_MOST_HOURS_A_MISS = 12
# A course is taken over this long, and from less than the second figure it is mostly the error of positions.
_COURSE_HOURS, _SHORTEST_COURSE_HOURS = 24, 12


@dataclass
class _Candidate:
    """A storm, as it stands at the time of a frame."""

    storm: Storm
    points: list[Point]  # those near that time
    frame: Frame

    @cached_property
    def nearest(self) -> Point:
        return min(self.points, key=lambda point: abs(point.second - self.frame.second))

    @cached_property
    def hours_away(self) -> float:
        return abs(self.frame.second - self.nearest.second) / HOUR

    @cached_property
    def expected(self) -> np.ndarray:
        first, last, nearest = _places(
            [point.row for point in (self.points[0], self.points[-1], self.nearest)]
        )
        seconds = max(self.points[-1].second - self.points[0].second, _SHORTEST_COURSE_HOURS * HOUR)
        return nearest + (last - first) * (self.frame.second - self.nearest.second) / seconds

    @cached_property
    def in_view(self) -> bool | None:
        return self.frame.view_of(*position_of(self.expected))


@dataclass(frozen=True)
class Follower:
    store: FeedStore
    rules: LinkRules
    geography_threshold: float | None  # None to leave geography out

    def take(self, frame: Frame, newest: int) -> None:
        """`newest` is the feed's newest time, which is later than the frame's if that is late."""
        detections = self._detections(frame)
        candidates = [
            _Candidate(storm, self.store.points_near(storm.id, frame.second, _COURSE_HOURS * HOUR), frame)
            for storm in self.store.storms(or_lost_after=frame.second)
        ]
        # Another satellite has seen these at this very time.
        free = [each for each in candidates if 0 < each.hours_away <= OUT_OF_SIGHT_HOURS]
        cyclones = [row for row in detections if row["stage"] == CYCLONE]
        sighted = self._pair(free, cyclones, self._cyclone_reach_km)
        taken = [id(row) for _, row in sighted]
        new = [row for row in cyclones if id(row) not in taken]
        waning = [each for each in free if self._may_wane(each) and all(each is not c for c, _ in sighted)]
        precursors = [row for row in detections if row["stage"] == PRECURSOR]
        sighted += self._pair(waning, precursors, self._precursor_reach_km)
        for row in new:
            storm = Storm(frame.second, frame.second, frame.second, frame.second, announced=time.time())
            self.store.save_storm(storm)
            candidates.append(_Candidate(storm, [], frame))
            sighted.append((candidates[-1], row))

        for (each, found), row in zip(sighted, _along_tracks(sighted, frame.second), strict=True):
            self._extend(each, Point(frame.second, found, row))
        for each in candidates:
            if each.storm.lost is None:
                self._judge(each, newest)
            self.store.save_storm(each.storm)

    def _detections(self, frame: Frame) -> list[Row]:
        """Those that the feed lacks, which are stored."""
        table = self._weighed(frame)
        begin_tables(self.store, list(table))
        leads_on = table["stage"] == CYCLONE
        if self.geography_threshold is not None:
            leads_on |= weighed_score(table, PRECURSOR) == 0
        held, rows = self.store.detections_at(frame.second), []
        for row, leads in zip(_rows(as_text_times(table)), leads_on.tolist(), strict=True):
            # One satellite's precursor must not hide another's cyclone.
            if not any(
                _km(row, old) < MIN_SEPARATION_KM and old["stage"] in (CYCLONE, row["stage"]) for old in held
            ):
                self.store.add_detection(frame.second, row, leads)
                rows.append(row)
        add_rows(self.store, DETECTIONS, rows)
        points = [
            point.row
            for storm in (self.store.storms(or_lost_after=frame.second) if held else ())
            for point in self.store.points_near(storm.id, frame.second, 0)
            if point.second == frame.second
        ]
        return [row for row in rows if all(_km(row, point) >= MIN_SEPARATION_KM for point in points)]

    def _weighed(self, frame: Frame) -> pd.DataFrame:
        if self.geography_threshold is None:
            return frame.peaks
        peaks = frame.peaks
        recent = self.store.detections_leading_on(frame.second - GOES_ON_HOURS * HOUR, frame.second)
        if recent:
            earlier = pd.DataFrame([row for _, row in recent], columns=list(peaks))
            earlier["time"] = from_seconds([second for second, _ in recent], frame.calendar)
            peaks = pd.concat([earlier, peaks], ignore_index=True) if len(peaks) else peaks
        weighed = weighed_by_geography(peaks, self.geography_threshold)
        return weighed[weighed["time"].isin(frame.peaks["time"])]

    def _cyclone_reach_km(self, each: _Candidate) -> float:
        # A storm that is hidden should not lay claim to every new one around it.
        kmh = self.rules.max_speed_kmh if each.in_view else PRECURSOR_DRIFT_KMH
        # Cyclones are never found closer together, so one that near is the same, badly placed.
        return max(POSITION_SLACK_KM + float(drift_km(np.array(each.hours_away), kmh)), MIN_SEPARATION_KM)

    def _precursor_reach_km(self, each: _Candidate) -> float:
        return POSITION_SLACK_KM + float(drift_km(np.array(each.hours_away), PRECURSOR_DRIFT_KMH))

    def _may_wane(self, each: _Candidate) -> bool:
        """Whether a precursor can carry it on."""
        decayed = (each.frame.second - each.storm.last_cyclone) / HOUR
        return (
            each.frame.second > each.storm.first_seen
            and each.hours_away <= self.rules.gap_hours + TIME_SLACK_HOURS
            and each.storm.missed_hours < PRECURSOR_GAP_HOURS
            and decayed <= self.rules.max_decay_hours + TIME_SLACK_HOURS
        )

    def _pair(
        self, candidates: list[_Candidate], rows: list[Row], reach_km: Callable[[_Candidate], float]
    ) -> list[tuple[_Candidate, Row]]:
        if not (candidates and rows):
            return []
        expected = np.array([each.expected for each in candidates])
        gain = closeness(expected, _places(rows), np.array([reach_km(each) for each in candidates]))
        # As in the linker, a storm seen a moment ago has a better claim than one lost for a day.
        gain /= np.array([[max(each.hours_away, 1)] for each in candidates])
        return [(candidates[storm], rows[row]) for storm, row in zip(*best_pairs(gain), strict=True)]

    def _extend(self, each: _Candidate, point: Point) -> None:
        storm, row = each.storm, point.row
        self.store.add_point(storm.id, point)
        if not each.points:
            self._announce("new", storm, row)
        elif point.second > storm.last_seen and storm.lost is None:
            before, after = ((end["stage"] == CYCLONE, end["grade"]) for end in (each.nearest.row, row))
            if after != before:
                self._announce("upgraded" if after > before else "downgraded", storm, row)
        if point.second >= storm.last_look:
            storm.last_look, storm.missed_hours, storm.absence = point.second, 0, None
        elif point.second > storm.last_seen:
            storm.missed_hours = min(storm.missed_hours, (storm.last_look - point.second) / HOUR)
        storm.first_seen, storm.last_seen = (
            min(storm.first_seen, point.second),
            max(storm.last_seen, point.second),
        )
        if point.found["stage"] == CYCLONE:
            storm.last_cyclone = max(storm.last_cyclone, point.second)
        if storm.confirmed:
            add_rows(self.store, TRACKS, [{"track_id": storm.id, **row}])
        elif self._persists(storm):
            storm.confirmed, track = True, [row for _, row in self.store.track(storm.id)]
            add_rows(self.store, TRACKS, [{"track_id": storm.id, **row} for row in track])
            if storm.lost is None:
                self._announce("confirmed", storm, track[-1])

    def _persists(self, storm: Storm) -> bool:
        seconds, stages = map(np.array, zip(*self.store.stages(storm.id), strict=True))
        return is_storm(seconds / HOUR, stages == CYCLONE, self.rules)

    def _judge(self, each: _Candidate, newest: int) -> None:
        """Count a frame that did not find an active storm, and give the storm up in the end."""
        storm, now = each.storm, each.frame.second
        if now > storm.last_look and each.in_view is not None:
            storm.absence = NOT_FOUND if each.in_view else NO_DATA
            if each.in_view:
                storm.missed_hours += min((now - storm.last_look) / HOUR, _MOST_HOURS_A_MISS)
                storm.last_look = now
        is_gone = storm.missed_hours >= self.rules.gap_hours - TIME_SLACK_HOURS
        if is_gone or newest - storm.last_seen > OUT_OF_SIGHT_HOURS * HOUR:
            storm.lost = newest
            last = self.store.track(storm.id, most=1)[0][1]
            self._announce("lost", storm, last | {"time": time_text(newest, each.frame.calendar)})

    def _announce(self, kind: str, storm: Storm, row: Row) -> None:
        event = {"kind": kind, "storm_id": storm.id}
        event |= {name: row.get(name) for name in ("time", "lat", "lon", "stage", "wind", "grade")}
        event["basin"] = basin_of(row["lat"], row["lon"]).item()
        add_rows(self.store, EVENTS, [{"number": self.store.add_event(event), **event}])


def time_text(second: int, calendar: str) -> str:
    return pd.Series(from_seconds([second], calendar))[0].isoformat()


def _along_tracks(sighted: list[tuple[_Candidate, Row]], second: int) -> list[Row]:
    """Each detection with its winds smoothed over its storm's past, and changing no faster than they can."""
    if not sighted or "wind" not in sighted[0][1]:
        return [row for _, row in sighted]
    table = pd.DataFrame(
        {"track_id": each.storm.id, "second": point.second, **point.found}
        for each, row in sighted
        for point in (*(point for point in each.points if point.second < second), Point(second, row, row))
    )
    table = smoothed(table, table["second"].to_numpy() / HOUR, past_only=True)
    table = table[table["second"] == second]
    wind = table["wind"].to_numpy()
    allowed = np.array([_within_rate(knots, each) for knots, (each, _) in zip(wind, sighted, strict=True)])
    table = with_winds(
        table, {name: table[name].to_numpy() + allowed - wind for name in WINDS if name in table}
    )
    return _rows(table.drop(columns=["track_id", "second"]))


def _within_rate(knots: float, each: _Candidate) -> float:
    for point in each.points:
        change = FASTEST_KNOTS_AN_HOUR * abs(each.frame.second - point.second) / HOUR
        knots = min(max(knots, point.row["wind"] - change), point.row["wind"] + change)
    return knots


def _rows(table: pd.DataFrame) -> list[Row]:
    columns = {str(name): cells.tolist() for name, cells in table.items()}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _places(rows: list[Row]) -> np.ndarray:
    return unit_vectors(*np.array([(row["lat"], row["lon"]) for row in rows]).T)


def _km(one: Row, other: Row) -> float:
    return float(distance_km(one["lat"], one["lon"], other["lat"], other["lon"]))
