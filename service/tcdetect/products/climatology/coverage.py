"""When and where a track file can tell of storms. It does not say, and its silence elsewhere is no calm."""

import cftime
import numpy as np
import pandas as pd

from tcdetect.calendars import (
    DAY,
    EPOCH,
    STAMP_YEAR,
    YEAR,
    Period,
    from_seconds,
    span_text,
    stamps,
    to_seconds,
)
from tcdetect.evaluation.best_tracks.timeline import known_spans
from tcdetect.notices import warn
from tcdetect.storms.basins import BASINS, basin_of
from tcdetect.wording import name_some

# A silence at an end is believed unless other years have so many storms then. Three would all fail one
# time in twenty. A period that the user gave needs more against it.
_STORMS_AGAINST_YEAR, _STORMS_AGAINST_PERIOD = 3, 8
# Without other years, a file that spans most of one is taken to cover a silence this long.
_MOST_OF_A_YEAR, _SHORT_SILENCE = 300 * DAY, 31 * DAY
# Tracks that begin just across a border do not make a basin covered.
_LEAST_SHARE = 0.01
_RARE_BASIN = "SA"


def covered_days(tracks: pd.DataFrame, period: Period, name: str, matters: Period) -> np.ndarray:
    """The stamps of the first and last minute of each day in the period of which the tracks can tell.

    Holes are named if they lie in the time that `matters`.
    """
    seconds, calendar = to_seconds(tracks["time"])
    year = _new_year(2370, calendar) / 400
    track = pd.factorize(tracks["track_id"])[0]
    begins, members = pd.Series(seconds).groupby(track).min().to_numpy(), members_in(tracks)
    # Members can be quiet together, so a silence is judged by what one of them usually has.
    starts, track = np.sort(begins), begins.argsort().argsort()[track] // members
    # `known_spans` compares each silence with the same days of other years, of the real length.
    stretched = np.rint(seconds * YEAR / year).astype("M8[s]")
    spans = known_spans(pd.DataFrame({"track_id": track, "time": stretched}))
    spans = np.rint(spans.astype(float) * year / YEAR / 60) * 60
    first_year, last_year = stamps(from_seconds(starts[[0, -1]], calendar)) // STAMP_YEAR
    year_start, year_end = _new_year(first_year, calendar), _new_year(last_year + 1, calendar) - 60
    is_long = np.ptp(seconds) >= _MOST_OF_A_YEAR

    def is_calm(first: float, last: float, is_given: bool) -> bool:
        shifts = np.arange(-(count := np.ptp(seconds) // year + 1), count + 1) * year
        is_known = (spans[:, :1] <= first + shifts) & (last + shifts <= spans[:, 1:])
        shifts = shifts[is_known.any(axis=0) & (shifts != 0)]
        if not len(shifts):
            return last - first <= (year if is_given else _SHORT_SILENCE * is_long)
        usual = np.mean(starts.searchsorted(last + shifts) - starts.searchsorted(first + shifts)) / members
        return bool(usual < (_STORMS_AGAINST_PERIOD if is_given else _STORMS_AGAINST_YEAR))

    given = _given_ends(period, calendar)
    first, last = spans[0, 0], spans[-1, 1]
    if given[0] < first and is_calm(given[0], first, True):
        first = given[0]
    elif is_calm(year_start, first, False):
        first = year_start
    if given[1] > last and is_calm(last, given[1], True):
        last = given[1]
    # A storm that lives into January does not make that month covered.
    elif is_long if last > year_end else is_calm(last, year_end, False):
        last = year_end
    spans[0, 0], spans[-1, 1] = first, last
    holes = stamps(from_seconds(spans.ravel()[1:-1], calendar)).reshape(-1, 2)
    if named := [span_text(hole) for hole in holes if hole[1] > matters.start and hole[0] < matters.end]:
        warn(f"{name} has no track from {name_some(named)}. That is too long for a calm, so it is left out.")
    days = np.unique(np.concatenate([np.arange(start // DAY, end // DAY + 1) for start, end in spans]))
    times = (stamps(from_seconds(days * DAY, calendar))[:, None] + [0, 2359]).ravel()
    return times[period.pick(times)]


def covered_basins(tracks: pd.DataFrame) -> list[str] | None:
    """Those in which tracks begin. None for the whole globe."""
    starts = tracks.drop_duplicates("track_id")
    shares = pd.Series(basin_of(starts["lat"], starts["lon"])).value_counts(normalize=True)
    if set(shares.index) >= set(BASINS) - {_RARE_BASIN}:
        return None
    return [basin for basin in BASINS if shares.get(basin, 0) >= _LEAST_SHARE]


def members_in(tracks: pd.DataFrame) -> int:
    return int(tracks["member"].nunique()) if "member" in tracks else 1


def _new_year(year: int, calendar: str) -> float:
    return float(cftime.date2num(cftime.datetime(year, 1, 1, calendar=calendar), EPOCH, calendar))


def _given_ends(period: Period, calendar: str) -> tuple[float, float]:
    """The first and last day of a period in seconds, and NaN for an open end."""
    ends = []
    for end, place in zip(period, (0, -1), strict=True):
        if not STAMP_YEAR <= end < np.inf:
            ends.append(np.nan)
            continue
        year = int(end // STAMP_YEAR)
        days = np.arange(_new_year(year, calendar), _new_year(year + 1, calendar), DAY)
        held = days[period.holds(stamps(from_seconds(days, calendar)))]
        ends.append(held[place] if len(held) else np.nan)
    return ends[0], ends[1]
