"""Where and on which days a run could have found a cyclone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter

from tcdetect.area import Area
from tcdetect.batch.windows import EQUATOR_ROW, unpacked
from tcdetect.calendars import YEAR_IN_DAYS, days_of
from tcdetect.errors import InputError
from tcdetect.lattice import GLOBAL_COLUMNS, STRIDE_DEGREES
from tcdetect.storms.basins import BASINS, basin_of

# A storm this many cells outside a map still makes a peak at its edge.
_REACH_CELLS = 2
# The first and last rows lie beyond any map's reach, and stand for all that is nearer the poles.
_EQUATOR_ROW = EQUATOR_ROW + _REACH_CELLS + 2
_SHAPE = (2 * _EQUATOR_ROW + 1, GLOBAL_COLUMNS)
_LAT, _LON = (np.indices(_SHAPE) - np.array([_EQUATOR_ROW, 0])[:, None, None]) * STRIDE_DEGREES
# Through Africa, which no track crosses.
_SEAM_DEGREES = 25
_DAYS_IN_ALL_CALENDARS = 358
# Where tcdetect can find a storm at all.
WITHIN_REACH = Area(_LAT[2, 0], _LAT[-3, 0], -180, 180)


@dataclass(frozen=True)
class Exposure:
    """For each day and place, how many members were scored at some time of that day."""

    days: np.ndarray  # ascending, as `days_of` gives them
    pattern_of_day: np.ndarray
    patterns: np.ndarray  # (pattern, row, column); most days share one
    area: Area  # the narrowest that shows all that was scored

    @classmethod
    def of(cls, masks: Sequence[str], numbers: np.ndarray, times: np.ndarray) -> "Exposure":
        """`masks` and their `numbers` by time and member are those of `ScoredWindows`. `times` are stamps."""
        if not any(masks[number] for number in np.unique(numbers)):
            raise InputError("The maps are all missing; expected scored windows. Check the input's coverage.")
        days, starts = np.unique(days_of(times), return_index=True)
        kind, ever = np.min_scalar_type(numbers.shape[1]), np.zeros(_SHAPE, dtype=bool)
        found: dict[bytes, int] = {}

        @lru_cache(maxsize=64)
        def pattern(members: frozenset[tuple[frozenset[int], int]]) -> int:
            counts = np.zeros(_SHAPE, kind)
            for held, alike in members:
                scored = np.any([unpacked(masks[number]) for number in held], axis=0)
                scored = np.pad(scored, [(_EQUATOR_ROW - EQUATOR_ROW,) * 2, (0, 0)])
                ever[scored] = True
                counts[maximum_filter(scored, 2 * _REACH_CELLS + 1, mode=["constant", "wrap"])] += alike
            return found.setdefault(counts.tobytes(), len(found))

        by_day = (Counter(map(frozenset, day.T.tolist())) for day in np.split(numbers, starts[1:]))
        pattern_of_day = np.array([pattern(frozenset(members.items())) for members in by_day])
        patterns = np.frombuffer(b"".join(found), kind).reshape(-1, *_SHAPE)
        return cls(days, pattern_of_day, patterns, _narrowest_area(ever))._without_blank_days()

    @classmethod
    def throughout(
        cls, days: np.ndarray, basins: Sequence[str] | None = None, members: int = 1
    ) -> "Exposure":
        """All of these days, from pole to pole in these basins or in all."""
        places = np.ones(_SHAPE, bool) if basins is None else np.isin(basin_of(_LAT, _LON), basins)
        patterns = (places[None] * members).astype(np.min_scalar_type(members))
        return cls(days, np.zeros(len(days), int), patterns, _narrowest_area(places))

    def inside(self, area: Area) -> "Exposure":
        edges = np.array(area) + np.array([-0.5, 0.5, -0.5, 0.5]) * STRIDE_DEGREES
        return replace(self, patterns=self.patterns * Area(*edges).contains(_LAT, _LON))._without_blank_days()

    def observed(self, members: int = 1) -> "Exposure":
        """The same days and places, seen once or by so many members."""
        return replace(self, patterns=((self.patterns > 0) * members).astype(np.min_scalar_type(members)))

    def observed_on(self, days: np.ndarray) -> "Exposure":
        """Days of other years, each with the places that were ever scored on that day of the year."""
        return replace(Exposure.throughout(days).limited_to(self), area=self.area)

    def limited_to(self, other: "Exposure") -> "Exposure":
        """Only the places that the other ever had on the same day of the year."""
        seasons, table_of_season, samples = other._by_season
        index = seasons.searchsorted(self.days % YEAR_IN_DAYS).clip(max=len(seasons) - 1)
        shared = seasons[index] == self.days % YEAR_IN_DAYS
        both = np.column_stack([self.pattern_of_day, table_of_season[index]])[shared]
        pairs, pair_of_day = np.unique(both, axis=0, return_inverse=True)
        found: dict[bytes, int] = {}
        cut = (self.patterns[own] * (samples[others] > 0) for own, others in pairs)
        numbers = np.array([found.setdefault(pattern.tobytes(), len(found)) for pattern in cut], int)
        patterns = np.frombuffer(b"".join(found), self.patterns.dtype).reshape(-1, *_SHAPE)
        return Exposure(self.days[shared], numbers[pair_of_day], patterns, self.area)._without_blank_days()

    def on_days(self, days: np.ndarray) -> "Exposure":
        """Only those of its days that are among these."""
        kept = np.isin(self.days, days)
        return replace(
            self, days=self.days[kept], pattern_of_day=self.pattern_of_day[kept]
        )._without_blank_days()

    def equals(self, other: "Exposure") -> bool:
        if not np.array_equal(self.days, other.days):
            return False
        pairs = np.unique(np.column_stack([self.pattern_of_day, other.pattern_of_day]), axis=0)
        return all(np.array_equal(self.patterns[own], other.patterns[others]) for own, others in pairs)

    def members(self, days: ArrayLike, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        """How many were scored on each of these days, at its place."""
        index = self.days.searchsorted(days).clip(max=len(self.days) - 1)
        return self.patterns[self.pattern_of_day[index], *_cells(lat, lon)] * (self.days[index] == days)

    def samples(self, days: ArrayLike, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        """In how many years and members each place was scored on that day of the year."""
        seasons, table_of_season, samples = self._by_season
        tables = table_of_season[seasons.searchsorted(np.asarray(days) % YEAR_IN_DAYS)]
        return samples[tables, *_cells(lat, lon)]

    def contains(self, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        """Whether each place was ever scored."""
        return self._ever[_cells(lat, lon)]

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """The latitudes and longitudes of all that ever were."""
        return _LAT[self._ever], _LON[self._ever]

    def share_of_year(self) -> float:
        """Of the days of a year, those that were scored in any year."""
        return len(self._by_season[0]) / _DAYS_IN_ALL_CALENDARS

    def basins(self) -> list[str]:
        found = set(basin_of(*self.places()).tolist())
        return [basin for basin in BASINS if basin in found]

    def shown_with(self, others: Sequence["Exposure"]) -> Area:
        """The narrowest area that shows all that it and the others scored."""
        return _narrowest_area(np.any([exposure._ever for exposure in (self, *others)], axis=0))

    @cached_property
    def _ever(self) -> np.ndarray:
        return self.patterns.max(axis=0) > 0

    @cached_property
    def _by_season(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The days of the year, and each one's place among the sums of patterns. Most share one."""
        seasons, season_of_day = np.unique(self.days % YEAR_IN_DAYS, return_inverse=True)
        found: dict[tuple[int, ...], int] = {}
        held = (
            tuple(np.sort(self.pattern_of_day[season_of_day == season])) for season in range(len(seasons))
        )
        table_of_season = np.array([found.setdefault(numbers, len(found)) for numbers in held])
        samples = np.zeros((len(found), *_SHAPE), dtype=np.uint32)
        for table, numbers in zip(samples, found, strict=True):
            for number, years in Counter(numbers).items():
                table += self.patterns[number] * np.uint32(years)
        return seasons, table_of_season, samples

    def _without_blank_days(self) -> "Exposure":
        kept = self.patterns.max(axis=(1, 2), initial=0)[self.pattern_of_day] > 0
        if not kept.any():
            raise InputError("Nothing was scored in that area and period. Choose others.")
        used, pattern_of_day = np.unique(self.pattern_of_day[kept], return_inverse=True)
        return Exposure(self.days[kept], pattern_of_day, self.patterns[used], self.area)


def _narrowest_area(scored: np.ndarray) -> Area:
    lat, lon = _LAT[scored.any(axis=1), 0], _LON[0, scored.any(axis=0)]
    gaps = np.diff(lon, prepend=lon[-1] - 360)
    west = lon[gaps.argmax()] if len(lon) < GLOBAL_COLUMNS else _SEAM_DEGREES
    return Area.seen_by(lat, west + np.array([0, 360 - gaps.max()]))


def _cells(lat: ArrayLike, lon: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (np.rint(np.asarray(angle) / STRIDE_DEGREES).astype(int) for angle in (lat, lon))
    return (rows + _EQUATOR_ROW).clip(0, _SHAPE[0] - 1), columns % GLOBAL_COLUMNS
