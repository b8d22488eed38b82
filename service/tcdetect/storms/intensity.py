"""Winds that agree with their row's stage and grade, and that change along a track as a storm's can."""

import numpy as np
import pandas as pd

from tcdetect.grades import CYCLONE_KNOTS, grade_of, ten_minute_wind
from tcdetect.outputs import CYCLONE, MEASURES, PRECURSOR, WINDS

# Of 85,003 six-hour changes in best tracks to 2010, 99.85% are no faster.
FASTEST_KNOTS_AN_HOUR = 5.0
# The width of the Gaussian that gave the least error on the validation storms, with or without the future.
SMOOTHING_HOURS = 6.0
_REACH_HOURS = 3 * SMOOTHING_HOURS
# A precursor amid cyclone points is a frame on which the networks were unsure, and says little of the wind.
_UNSURE_WEIGHT = 1e-3


def reconciled(table: pd.DataFrame) -> pd.DataFrame:
    """The rows with `wind` and `grade` on their stage's side of 34 kt, and the wind within its interval."""
    is_cyclone = (table["stage"] == CYCLONE).to_numpy()
    if "grade" in table:
        table = table.assign(grade=np.maximum(table["grade"], 1) * is_cyclone)
    if "wind" not in table:
        return table
    wind = table["wind"].to_numpy(float)
    wind = np.where(is_cyclone, np.maximum(wind, CYCLONE_KNOTS), np.minimum(wind, CYCLONE_KNOTS - 1))
    ends = {"wind_low": np.minimum, "wind_high": np.maximum}
    return table.assign(
        wind=wind, **{name: end(table[name], wind) for name, end in ends.items() if name in table}
    )


def smoothed(tracks: pd.DataFrame, hours: np.ndarray, *, past_only: bool = False) -> pd.DataFrame:
    """Tracks whose winds are smoothed along each, with the stage and grade of the smoothed wind.

    Args:
        tracks: Rows sorted by `track_id` and time. They come back as they are unless all have a wind.
        hours: Each row's time, in hours from any origin.
        past_only: Use no later row, as a live feed must. The caller then limits the rate of change.
    """
    winds = [name for name in WINDS if name in tracks]
    if "wind" not in winds or tracks.empty or tracks[winds].isna().any(axis=None):
        return tracks
    track = pd.factorize(tracks["track_id"])[0]
    is_cyclone = (tracks["stage"] == CYCLONE).to_numpy()
    begun = _so_far(is_cyclone, track)
    is_amid = begun & (past_only | _so_far(is_cyclone[::-1], track[::-1])[::-1])
    weights = np.where(is_amid & ~is_cyclone, _UNSURE_WEIGHT, 1.0)
    means = _running_means(tracks[winds].to_numpy(float), weights, track, hours, past_only)

    wind = np.where(is_amid, means[:, 0], np.minimum(means[:, 0], CYCLONE_KNOTS - 1))
    wind = np.where(is_cyclone, np.maximum(wind, CYCLONE_KNOTS), wind)
    if not past_only:
        wind = _within_rate(wind, track, hours)
    return with_winds(tracks, dict(zip(winds, (means + (wind - means[:, 0])[:, None]).T, strict=True)))


def with_winds(table: pd.DataFrame, winds: dict[str, np.ndarray]) -> pd.DataFrame:
    """The rows with these 1-minute winds in knots, and the stage and grade that go with them."""
    rounded = {name: np.maximum(knots, 0).round(MEASURES[name].decimals) for name, knots in winds.items()}
    grade = grade_of(ten_minute_wind(rounded["wind"], 1))
    table = table.assign(**rounded, stage=np.where(grade > 0, CYCLONE, PRECURSOR))
    return table.assign(grade=grade) if "grade" in table else table


def _so_far(values: np.ndarray, track: np.ndarray) -> np.ndarray:
    """The greatest value of each row's track up to that row."""
    return pd.Series(values).groupby(track).cummax().to_numpy()


def _running_means(
    values: np.ndarray, weights: np.ndarray, track: np.ndarray, hours: np.ndarray, past_only: bool
) -> np.ndarray:
    weighted = np.column_stack([values * weights[:, None], weights])
    totals, later = weighted.copy(), np.arange(len(track))
    for apart in range(1, len(track)):
        later = later[later >= apart]
        later = later[
            (track[later] == track[later - apart]) & (hours[later] - hours[later - apart] <= _REACH_HOURS)
        ]
        if not later.size:
            break
        nearness = np.exp(-0.5 * ((hours[later] - hours[later - apart]) / SMOOTHING_HOURS) ** 2)[:, None]
        totals[later] += nearness * weighted[later - apart]
        if not past_only:
            totals[later - apart] += nearness * weighted[later]
    return totals[:, :-1] / totals[:, -1:]


def _within_rate(wind: np.ndarray, track: np.ndarray, hours: np.ndarray) -> np.ndarray:
    """Raise each wind that is too far below another of its track, so that a cyclone stays one."""
    ramp = FASTEST_KNOTS_AN_HOUR * hours
    after = _so_far(wind + ramp, track) - ramp
    before = _so_far((wind - ramp)[::-1], track[::-1])[::-1] + ramp
    return np.maximum(after, before)
