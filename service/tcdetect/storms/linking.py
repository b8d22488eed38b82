"""Which detection follows which, in one ensemble member.

Cyclones are linked first and among themselves, so that the many false precursors cannot lead a storm's
track astray. Precursors then fill the gaps in those tracks, and lastly lengthen them at both ends.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from tcdetect.sphere import EARTH_RADIUS_KM, unit_vectors
from tcdetect.storms.link_rules import LinkRules

NONE = -1

# Two fixes of one system differ by this much even if it stands still.
POSITION_SLACK_KM = 150
# A precursor must lie near its track's course, since a wide search would always find a false one.
PRECURSOR_DRIFT_KMH = 30
PRECURSOR_GAP_HOURS = 12
# A storm strays in one direction for about this long, so the search then widens more slowly.
_STRAIGHT_HOURS = 6
_COURSE_MEMORY_HOURS = 12
# Times are rounded to a second, or worse in single precision.
TIME_SLACK_HOURS = 1 / 60
# Large enough that no number of links between precursors outweighs one with a cyclone.
_CYCLONE_PRIORITY = 1000


def drift_km(elapsed_hours: np.ndarray, kmh: float) -> np.ndarray:
    """How far a storm may stray in this time."""
    return kmh * np.minimum(elapsed_hours, np.sqrt(elapsed_hours * _STRAIGHT_HOURS))


def find_successors(
    hours: np.ndarray, lat: np.ndarray, lon: np.ndarray, is_cyclone: np.ndarray, rules: LinkRules
) -> np.ndarray:
    """For detections in time order, the index of the next one on the same track, or NONE."""
    chains = _Chains(hours, unit_vectors(lat, lon), is_cyclone, rules)
    chains.link_cyclones()
    chains.fill_gaps()
    chains.link_precursors()
    return chains.successor


class _Chains:
    def __init__(
        self, hours: np.ndarray, place: np.ndarray, is_cyclone: np.ndarray, rules: LinkRules
    ) -> None:
        self.hours, self.place, self.is_cyclone, self.rules = hours, place, is_cyclone, rules
        self.successor = np.full(len(hours), NONE)
        self.has_predecessor = np.zeros(len(hours), dtype=bool)
        self.velocity = np.zeros_like(place)
        self.last_cyclone = np.where(is_cyclone, hours, np.nan)

    def link_cyclones(self) -> None:
        cyclones = np.flatnonzero(self.is_cyclone)
        for ends, starts, elapsed in self._open_ends(cyclones, cyclones, self.rules.gap_hours):
            self._extend(ends, starts, elapsed, self.rules.max_speed_kmh)

    def fill_gaps(self) -> None:
        linked = np.flatnonzero(self.successor != NONE)
        times = np.unique(self.hours)
        frame = np.searchsorted(times, self.hours)
        gaps = linked[frame[self.successor[linked]] - frame[linked] > 1]
        gap_hours = self.hours[gaps]
        for now, starts in self._frames(np.flatnonzero(~self.is_cyclone)):
            first, last = np.searchsorted(gap_hours, [now - self.rules.gap_hours, now])
            still_open = first + np.flatnonzero(self.hours[self.successor[gaps[first:last]]] > now)
            if not still_open.size:
                continue
            before = gaps[still_open]
            after = self.successor[before]
            since, until = now - self.hours[before], self.hours[after] - now
            between = self.place[before] * until[:, None] + self.place[after] * since[:, None]
            gain = self._closeness(between, starts, PRECURSOR_DRIFT_KMH * np.minimum(since, until))
            gain *= self._in_reach(before, starts, since) & self._in_reach(after, starts, until)
            rows, columns = best_pairs(gain)
            self.successor[before[rows]], self.successor[starts[columns]] = starts[columns], after[rows]
            self.has_predecessor[starts[columns]] = True
            gaps[still_open[rows]] = starts[columns]

    def link_precursors(self) -> None:
        steps = np.diff(np.unique(self.hours))
        longest = min(self.rules.gap_hours, max(PRECURSOR_GAP_HOURS, np.median(steps) if steps.size else 0))
        loose_ends, loose_starts = (
            np.flatnonzero(self.successor == NONE),
            np.flatnonzero(~self.has_predecessor),
        )
        for ends, starts, elapsed in self._open_ends(loose_ends, loose_starts, longest):
            decayed = self.hours[starts[0]] - self.last_cyclone[ends]
            priority = np.where(np.isnan(decayed), 1, _CYCLONE_PRIORITY)
            priority[decayed > self.rules.max_decay_hours + TIME_SLACK_HOURS] = 0
            priority = priority[:, None] * np.where(self.is_cyclone[starts], _CYCLONE_PRIORITY, 1)
            self._extend(ends, starts, elapsed, PRECURSOR_DRIFT_KMH, priority)

    def _frames(self, detections: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        times, firsts = np.unique(self.hours[detections], return_index=True)
        return zip(times.tolist(), np.split(detections, firsts[1:]), strict=False)

    def _open_ends(
        self, ends: np.ndarray, starts: np.ndarray, longest: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each time: the recent `ends` that nothing follows yet, its `starts`, and the hours between."""
        end_hours = self.hours[ends]
        for now, frame in self._frames(starts):
            first, last = end_hours.searchsorted((now - longest - TIME_SLACK_HOURS, now))
            recent = ends[first:last]
            recent = recent[self.successor[recent] == NONE]
            if recent.size:
                yield recent, frame, now - self.hours[recent]

    def _extend(
        self,
        ends: np.ndarray,
        starts: np.ndarray,
        elapsed: np.ndarray,
        drift_kmh: float,
        priority: np.ndarray | int = 1,
    ) -> None:
        expected = self.place[ends] + self.velocity[ends] * elapsed[:, None]
        gain = self._closeness(expected, starts, drift_km(elapsed, drift_kmh))
        # A track seen a moment ago has a better claim than one lost for a day.
        gain *= self._in_reach(ends, starts, elapsed) * priority / elapsed[:, None]
        rows, columns = best_pairs(gain)
        ends, starts, elapsed = ends[rows], starts[columns], elapsed[rows, None]
        self.successor[ends], self.has_predecessor[starts] = starts, True
        self.last_cyclone[starts] = np.fmax(self.last_cyclone[starts], self.last_cyclone[ends])
        travelled = self.velocity[ends] * _COURSE_MEMORY_HOURS + self.place[starts] - self.place[ends]
        self.velocity[starts] = travelled / (_COURSE_MEMORY_HOURS + elapsed)

    def _closeness(self, expected: np.ndarray, starts: np.ndarray, strayed_km: np.ndarray) -> np.ndarray:
        return closeness(expected, self.place[starts], POSITION_SLACK_KM + strayed_km)

    def _in_reach(self, ends: np.ndarray, starts: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
        reach = POSITION_SLACK_KM + self.rules.max_speed_kmh * elapsed[:, None]
        return _distances_km(self.place[ends], self.place[starts]) <= reach


def closeness(expected: np.ndarray, places: np.ndarray, radius_km: np.ndarray) -> np.ndarray:
    """(expected, place): 1 where a detection lies as expected, falling to 0 at the edge of the search."""
    expected = expected / np.sqrt((expected**2).sum(axis=1, keepdims=True))
    return np.maximum(1 - (_distances_km(expected, places) / radius_km[:, None]) ** 2, 0)


def best_pairs(gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = scipy.optimize.linear_sum_assignment(gain, maximize=True)
    allowed = gain[rows, columns] > 0
    return rows[allowed], columns[allowed]


def _distances_km(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    return EARTH_RADIUS_KM * np.arccos(np.minimum(np.maximum(these @ those.T, -1), 1))
