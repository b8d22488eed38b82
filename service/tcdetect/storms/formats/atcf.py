"""Tracks as the decks of ATCF, the Automated Tropical Cyclone Forecasting system.

A b-deck holds what happened, and an a-deck what each technique forecast from a start. Widths are fixed.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from tcdetect.calendars import HOUR, STAMP_YEAR, from_seconds, stamps, to_seconds
from tcdetect.errors import InputError
from tcdetect.grades import CYCLONE_KNOTS, GRADE_FLOORS_KNOTS, one_minute_wind
from tcdetect.notices import warn
from tcdetect.outputs import CYCLONE
from tcdetect.sphere import wrap_longitude
from tcdetect.storms.basins import basin_of
from tcdetect.storms.ensembles import group_tracks

_BASINS = {"NA": "AL", "EP": "EP", "WP": "WP", "NI": "IO", "SI": "SH", "SP": "SH", "SA": "SL"}
_CENTRAL_PACIFIC_EDGE = -140
_HURRICANE_KNOTS = 64
_HURRICANES = {"AL": "HU", "EP": "HU", "CP": "HU", "WP": "TY"}
_MOST_STORMS, _LONGEST_LEAD, _MOST_MEMBERS = 99, 999, 1000
# Readers take one number for one storm if it comes again within so many seconds, even in a new year.
_REUSE_SECONDS = 62 * 24 * HOUR


def deck_text(tracks: pd.DataFrame, first_time: Any = None) -> str:
    """An a-deck for a forecast or an ensemble, and otherwise a b-deck.

    Members that state no start count from `first_time`, or else from the tracks' own first time.
    """
    if tracks.empty:
        return ""
    tracks = tracks.reset_index(drop=True)
    seconds, calendar = to_seconds(tracks["time"])
    points = tracks.assign(seconds=seconds, wind=_knots(tracks), stamp=stamps(tracks["time"]))
    if (start := _starts(points, first_time)) is None:
        points = points.assign(storm=points["track_id"], technique="BEST", lead=0, issued=points["stamp"])
        points["sorting"] = [f"{minute:02d}" if minute else "" for minute in points["stamp"] % 100]
    else:
        points = _as_forecasts(points, start // HOUR * HOUR, calendar)
    points = points.join(_numbered(points), on="storm")
    points["status"] = _statuses(points)
    order = ["basin", "year", "number", "issued", "technique", "lead"]
    return "".join(map(_line, points.sort_values(order).to_dict("records")))


def _starts(points: pd.DataFrame, first_time: Any) -> np.ndarray | None:
    """In seconds. Short forecasts joined end to end, as in a reanalysis, have none."""
    if "start" in points and points["start"].notna().all():
        is_lagged = "member" in points and points.groupby("member")["start"].nunique().max() == 1
        if is_lagged or points["start"].nunique() == 1:
            return to_seconds(points["start"])[0]
    if "member" not in points:
        return None
    first = points["seconds"].min() if first_time is None else to_seconds(pd.Series([first_time]))[0][0]
    warn("The members state no start of their forecast, so the deck's leads count from their first time.")
    return np.full(len(points), first)


def _as_forecasts(points: pd.DataFrame, start: np.ndarray, calendar: str) -> pd.DataFrame:
    hours = (points["seconds"].to_numpy() - start) / HOUR
    if hours.max() > _LONGEST_LEAD:
        raise InputError(
            f"The tracks run for {hours.max():,.0f} hours, and an ATCF forecast for {_LONGEST_LEAD} at most. "
            "Choose another ⟦format⟧."
        )
    storm = group_tracks(points, hours)
    points = points.assign(
        # A track that never becomes a cyclone is a system of its own.
        storm=storm.where(storm > 0, -1 - pd.factorize(points["track_id"])[0]),
        technique=_techniques(points["member"]) if "member" in points else "TCDT",
        sorting="03",
        issued=stamps(from_seconds(start, calendar)),
        lead=np.floor(hours + 0.5).astype(int),
    )
    # Leads are whole hours, and each takes the nearest point.
    nearest = points.assign(off=abs(hours - points["lead"])).sort_values(["off", "stage"])
    return nearest.drop_duplicates(["storm", "technique", "issued", "lead"])


def _techniques(members: pd.Series) -> pd.Series:
    """Four letters each: T, and the number that ends the member's label."""
    labels = sorted(members.unique().tolist())
    numbers = [int(end[0]) if (end := re.search(r"\d+$", str(label))) else None for label in labels]
    if len({number for number in numbers if number is not None and number < _MOST_MEMBERS}) < len(labels):
        if len(labels) > _MOST_MEMBERS:
            raise InputError(f"An ATCF deck has room for {_MOST_MEMBERS:,} members. Choose another ⟦format⟧.")
        numbers = list(range(len(labels)))
        warn(f"In the deck, {', '.join(f'T{n:03d} is {label}' for n, label in enumerate(labels))}.")
    return members.map({label: f"T{number:03d}" for label, number in zip(labels, numbers, strict=True)})


def _knots(tracks: pd.DataFrame) -> np.ndarray:
    """Whole, and on their stage's side of 34. Without a wind, a grade's least; and 0 is unknown."""
    floors = np.r_[0, one_minute_wind(GRADE_FLOORS_KNOTS, 10)]
    knots = pd.Series(floors[tracks["grade"]] if "grade" in tracks else 0.0, tracks.index)
    knots = (tracks["wind"].fillna(knots) if "wind" in tracks else knots).round()
    below, above = knots.clip(upper=CYCLONE_KNOTS - 1), knots.clip(lower=CYCLONE_KNOTS)
    return np.where(tracks["stage"] == CYCLONE, above, below).astype(int)


def _numbered(points: pd.DataFrame) -> pd.DataFrame:
    """Each storm's basin at its genesis, the year of its first point, and its number in both."""
    by_storm = points.sort_values(["stage", "seconds"]).groupby("storm")
    storms = by_storm[["lat", "lon"]].first()
    storms = storms.assign(first=by_storm["seconds"].min(), last=by_storm["seconds"].max())
    basin = pd.Series(basin_of(storms["lat"], storms["lon"]), storms.index).map(_BASINS)
    is_central = (basin == "EP") & (wrap_longitude(storms["lon"]) < _CENTRAL_PACIFIC_EDGE)
    storms = storms.assign(basin=basin.mask(is_central, "CP"), year=by_storm["stamp"].min() // STAMP_YEAR)
    storms = storms.sort_values(["basin", "first"], kind="stable")
    numbers: list[int] = []
    before: dict[Any, Any] = {}
    for storm in storms.to_dict("records"):
        same_basin = storm["basin"] == before.get("basin")
        is_soon = same_basin and numbers[-1] == 1 and storm["first"] - before["last"] < _REUSE_SECONDS
        numbers.append(numbers[-1] + 1 if is_soon or (same_basin and storm["year"] == before["year"]) else 1)
        if numbers[-1] > _MOST_STORMS:
            raise InputError(
                f"The basin {storm['basin']} has more than {_MOST_STORMS} systems in {storm['year']}, "
                "which is all that ATCF can number. Keep fewer tracks, or choose another ⟦format⟧."
            )
        before = storm
    return storms[["basin", "year"]].assign(number=numbers)


def _statuses(points: pd.DataFrame) -> np.ndarray:
    weaker = [points["wind"] < CYCLONE_KNOTS, points["wind"] < _HURRICANE_KNOTS]
    return np.select(weaker, ["DB", "TS"], points["basin"].map(_HURRICANES).fillna("TC").to_numpy(str))


def _line(point: dict[Any, Any]) -> str:
    """The pressure and the wind radii are not known, which is written as 0."""
    lat, lon = round(10 * point["lat"]), round(10 * float(wrap_longitude(point["lon"])))
    return (
        "{basin}, {number:02d}, {hour:010d}, {sorting:>2}, {technique}, {lead:3d}, {north:>4}, {east:>5}, "
        "{wind:3d},    0, {status},   0,    ,    0,    0,    0,    0, \n"
    ).format(
        hour=point["issued"] // 100,
        north=f"{abs(lat)}{'SN'[lat >= 0]}",
        east=f"{abs(lon)}{'WE'[lon >= 0]}",
        **point,
    )
