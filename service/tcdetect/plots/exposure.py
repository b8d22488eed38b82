"""Where and on which days a run could have found a cyclone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain, islice

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter

from tcdetect.calendars import YEAR_IN_DAYS, days_of
from tcdetect.errors import InputError
from tcdetect.lattice import GLOBAL_COLUMNS, MAX_LATITUDE, STRIDE_DEGREES
from tcdetect.plots.area import Area

# A storm this many cells outside a map still makes a peak at its edge.
_REACH_CELLS = 2
# The first and last rows lie beyond any map's reach.
_EQUATOR_ROW = round(MAX_LATITUDE / STRIDE_DEGREES) + _REACH_CELLS + 2
_SHAPE = (2 * _EQUATOR_ROW + 1, GLOBAL_COLUMNS)
_LAT, _LON = (np.indices(_SHAPE) - np.array([_EQUATOR_ROW, 0])[:, None, None]) * STRIDE_DEGREES
# Through Africa, which no track crosses.
_SEAM_DEGREES = 25
_FRAMES_IN_MEMORY = 1024


@dataclass(frozen=True)
class Exposure:
    """For each day and place, how many members were scored at some time of that day."""

    days: np.ndarray  # ascending, as `days_of` gives them
    pattern_of_day: np.ndarray
    patterns: np.ndarray  # (pattern, row, column); most days share one
    area: Area  # the narrowest that shows all that was scored

    @classmethod
    def of(cls, probability: xr.DataArray, fraction: np.ndarray, times: np.ndarray) -> "Exposure":
        """`probability` is (time, member, lat, lon), `fraction` its scored share and `times` its stamps."""
        if not fraction.any():
            raise InputError("The maps are all missing; expected scored windows. Check the input's coverage.")
        rows, columns = _cells(probability["lat"], probability["lon"])
        days, starts = np.unique(days_of(times), return_index=True)
        kind, ever = np.min_scalar_type(fraction.shape[1]), np.zeros(_SHAPE, dtype=bool)
        numbers: dict[bytes, int] = {}
        pattern_of_day, before = [], np.empty(0)
        for windows in _scored_by_day(probability, fraction, starts):
            if not np.array_equal(windows, before):
                scored, before = np.zeros((len(windows), *_SHAPE), dtype=bool), windows
                scored[:, rows[:, None], columns] = windows
                ever |= scored.any(axis=0)
                reached = maximum_filter(scored, 2 * _REACH_CELLS + 1, mode=["constant", "wrap"], axes=(1, 2))
                number = numbers.setdefault(reached.sum(axis=0, dtype=kind).tobytes(), len(numbers))
            pattern_of_day.append(number)
        patterns = np.frombuffer(b"".join(numbers), kind).reshape(-1, *_SHAPE)
        return cls(days, np.array(pattern_of_day), patterns, _narrowest_area(ever))._without_blank_days()

    def inside(self, area: Area) -> "Exposure":
        edges = np.array(area) + np.array([-0.5, 0.5, -0.5, 0.5]) * STRIDE_DEGREES
        return replace(self, patterns=self.patterns * Area(*edges).contains(_LAT, _LON))._without_blank_days()

    def observed(self) -> "Exposure":
        """The same days and places, seen once."""
        return replace(self, patterns=self.patterns.clip(max=1))

    def observed_on(self, days: np.ndarray) -> "Exposure":
        """Days of other years, each with the places that were ever scored on that day of the year."""
        seasons, samples = self._by_season
        patterns = (samples > 0).astype(np.uint8)
        return replace(
            self, days=days, pattern_of_day=seasons.searchsorted(days % YEAR_IN_DAYS), patterns=patterns
        )

    def members(self, days: ArrayLike, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        """How many were scored on each of these days, at its place."""
        index = self.days.searchsorted(days).clip(max=len(self.days) - 1)
        return self.patterns[self.pattern_of_day[index], *_cells(lat, lon)] * (self.days[index] == days)

    def samples(self, days: ArrayLike, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        """In how many years and members each place was scored on that day of the year."""
        seasons, samples = self._by_season
        return samples[seasons.searchsorted(np.asarray(days) % YEAR_IN_DAYS), *_cells(lat, lon)]

    def contains(self, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        """Whether each place was ever scored."""
        return self._ever[_cells(lat, lon)]

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """The latitudes and longitudes of all that ever were."""
        return _LAT[self._ever], _LON[self._ever]

    @cached_property
    def _ever(self) -> np.ndarray:
        return self.patterns.max(axis=0) > 0

    @cached_property
    def _by_season(self) -> tuple[np.ndarray, np.ndarray]:
        seasons, season_of_day = np.unique(self.days % YEAR_IN_DAYS, return_inverse=True)
        samples = np.zeros((len(seasons), *_SHAPE), dtype=np.uint32)
        for season, pattern in zip(season_of_day, self.pattern_of_day, strict=True):
            samples[season] += self.patterns[pattern]
        return seasons, samples

    def _without_blank_days(self) -> "Exposure":
        kept = self.patterns.max(axis=(1, 2))[self.pattern_of_day] > 0
        if not kept.any():
            raise InputError("Nothing was scored in that area and period. Choose others.")
        return replace(self, days=self.days[kept], pattern_of_day=self.pattern_of_day[kept])


def _scored_by_day(
    probability: xr.DataArray, fraction: np.ndarray, starts: np.ndarray
) -> Iterator[np.ndarray]:
    """(member, lat, lon) for each day, given its first step. A day with a whole frame needs no reading."""
    step, member = np.unravel_index(fraction.argmax(), fraction.shape)
    fullest = probability[step, member].notnull().to_numpy()
    is_whole = np.logical_or.reduceat(fraction >= 1, starts)
    day_of_step = starts.searchsorted(np.arange(len(fraction)), "right") - 1
    partial = np.flatnonzero(((fraction > 0) & ~is_whole[day_of_step]).any(axis=1))
    size = max(_FRAMES_IN_MEMORY // fraction.shape[1], 1)
    blocks = (probability.isel(time=partial[first : first + size]) for first in range(0, len(partial), size))
    frames = chain.from_iterable(block.notnull().to_numpy() for block in blocks)
    for whole, count in zip(is_whole, np.bincount(day_of_step[partial], minlength=len(starts)), strict=True):
        yield reduce(np.logical_or, islice(frames, count), whole[:, None, None] & fullest)


def _narrowest_area(scored: np.ndarray) -> Area:
    lat, lon = _LAT[scored.any(axis=1), 0], _LON[0, scored.any(axis=0)]
    gaps = np.diff(lon, prepend=lon[-1] - 360)
    west = lon[gaps.argmax()] if len(lon) < GLOBAL_COLUMNS else _SEAM_DEGREES
    return Area.seen_by(lat, west + np.array([0, 360 - gaps.max()]))


def _cells(lat: ArrayLike, lon: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (np.rint(np.asarray(angle) / STRIDE_DEGREES).astype(int) for angle in (lat, lon))
    return (rows + _EQUATOR_ROW).clip(0, _SHAPE[0] - 1), columns % GLOBAL_COLUMNS
