"""What a window cannot see: how usual a storm is at its latitude, in its season, and so far from the sea.

The tables are the same at every longitude and in both hemispheres, so no basin is ruled out in another
climate. `scripts/fit_geography.py` fits them to best tracks.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from tcdetect import grades
from tcdetect.calendars import elapsed_hours
from tcdetect.lattice import MAX_LATITUDE
from tcdetect.outputs import CYCLONE, DETECTION_COLUMNS, PRECURSOR
from tcdetect.sphere import EARTH_RADIUS_KM, unit_vectors
from tcdetect.storms.intensity import reconciled
from tcdetect.storms.linking import POSITION_SLACK_KM, drift_km

TABLES_FILE = Path(__file__).with_name("geography.npz")
LAND_CELL_DEGREES = 0.25
# Rows of 1° from the equator, and columns of a third of a month from the northern January.
LATITUDES, SEASONS = 60, 36
# The lower edges of the classes of distance from the sea. The first class is the sea itself.
INLAND_KM = (0, 1, 50, 100, 200, 400, 800)
# A storm goes on through unusual places, by hops of up to a day, for this long after its last usual one.
GOES_ON_HOURS = 96
_HOP_HOURS, _DRIFT_KMH = 24, 50
# Tables hold probabilities to six places.
_ROUNDING = 1e-6


def weighed_by_geography(peaks: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
    """The peaks that are likely where and when they lie, with the flag `over_land`.

    Where cyclones are unusual, the odds of a peak's `cyclone_probability` shrink in step, and must still
    reach those of `threshold`. Otherwise it is a precursor, and those are dropped where they are unusual. A
    peak that follows on from a cyclone is spared both. No later step is used, and no probability is changed.
    """
    was_cyclone = (peaks["stage"] == CYCLONE).to_numpy()
    if threshold is None:
        # Maps that have lost their attributes. The weakest cyclone is the nearest bound.
        threshold = peaks["cyclone_probability"].to_numpy()[was_cyclone].min(initial=1)
    is_cyclone = was_cyclone & (weighed_score(peaks, CYCLONE) >= threshold - _ROUNDING)
    is_usual = is_cyclone | (weighed_score(peaks, PRECURSOR) > 0)
    goes_on = _following(peaks, is_cyclone, ~is_cyclone & (was_cyclone | ~is_usual))
    is_cyclone |= was_cyclone & goes_on
    weighed = peaks.assign(
        stage=np.where(is_cyclone, CYCLONE, PRECURSOR),
        over_land=(inland_class(peaks["lat"], peaks["lon"]) > 0).astype(int),
    )[is_usual | goes_on]
    return reconciled(_in_order(weighed))


def weighed_score(peaks: pd.DataFrame, stage: str) -> np.ndarray:
    """What must reach the threshold of a stage: its probability, lowered where that stage is unusual."""
    usual = usualness(stage, peaks["lat"], peaks["lon"], peaks["time"])
    if stage == PRECURSOR:
        return peaks["probability"].to_numpy() * (usual >= 1)
    probability, weight = peaks["cyclone_probability"].to_numpy(), np.minimum(usual, 1)
    return np.where(weight < 1, probability * weight / (1 - probability * (1 - weight)), probability)


def _in_order(detections: pd.DataFrame) -> pd.DataFrame:
    """Columns as declared, and each step's cyclones first again."""
    step = detections.groupby(
        [key for key in ("time", "member") if key in detections], sort=False, dropna=False
    )
    is_cyclone = (detections["stage"] == CYCLONE).to_numpy()
    likelihood = np.where(is_cyclone, 1 + detections["cyclone_probability"], detections["probability"])
    rows = np.lexsort((-likelihood, step.ngroup()))
    columns = [name for name in DETECTION_COLUMNS if name in detections]
    return detections.iloc[rows][columns].reset_index(drop=True)


def _following(peaks: pd.DataFrame, is_cyclone: np.ndarray, is_doubtful: np.ndarray) -> np.ndarray:
    """Which doubtful peaks a chain of hops leads to, from an earlier cyclone of the same member."""
    hours = elapsed_hours(peaks["time"])
    member = pd.factorize(peaks["member"])[0] if "member" in peaks else np.zeros(len(peaks))
    places = EARTH_RADIUS_KM * unit_vectors(peaks["lat"].to_numpy(), peaks["lon"].to_numpy())
    # Scaled so that every hop lies within a cube of this half-width, and other members outside it.
    widest = POSITION_SLACK_KM + drift_km(np.array(_HOP_HOURS), _DRIFT_KMH)
    points = np.column_stack([places, hours * widest / _HOP_HOURS, 2 * widest * member])
    doubtful, front = (np.flatnonzero(rows & ~np.isnan(hours)) for rows in (is_doubtful, is_cyclone))
    if not (front.size and doubtful.size) or hours[doubtful].max() <= hours[front].min():
        return np.zeros_like(is_doubtful)
    last_usual, tree = np.where(is_cyclone, hours, -np.inf), scipy.spatial.KDTree(points[doubtful])
    while front.size:
        pairs = scipy.spatial.KDTree(points[front]).sparse_distance_matrix(
            tree, widest + 1, np.inf, output_type="ndarray"
        )
        earlier, later = front[pairs["i"]], doubtful[pairs["j"]]
        elapsed = hours[later] - hours[earlier]
        reach = POSITION_SLACK_KM + drift_km(np.maximum(elapsed, 0), _DRIFT_KMH)
        hops = (elapsed > 0) & (np.linalg.norm(places[later] - places[earlier], axis=1) <= reach)
        hops &= (last_usual[earlier] > last_usual[later]) & (
            hours[later] - last_usual[earlier] <= GOES_ON_HOURS
        )
        np.maximum.at(last_usual, later[hops], last_usual[earlier[hops]])
        front = np.unique(later[hops])
    return is_doubtful & np.isfinite(last_usual)


@cache
def _tables() -> dict[str, np.ndarray]:
    with np.load(TABLES_FILE) as stored:
        return dict(stored)


def inland_class(lat: ArrayLike, lon: ArrayLike, classes: np.ndarray | None = None) -> np.ndarray:
    """An index into `INLAND_KM` for positions in degrees: 0 at sea, and more over land."""
    classes = _tables()["inland"] if classes is None else classes
    rows = ((np.asarray(lat) + 90) // LAND_CELL_DEGREES).astype(int).clip(0, len(classes) - 1)
    return classes[rows, (np.asarray(lon) // LAND_CELL_DEGREES).astype(int) % classes.shape[1]]


def table_cells(lat: ArrayLike, times: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each position and time, in any calendar. The column is -1 without a time."""
    lat = np.asarray(lat)
    codes, distinct = pd.factorize(times)
    thirds = np.array([*(3 * (time.month - 1) + min(time.day - 1, 29) // 10 for time in distinct), 0])[codes]
    seasons = (thirds + (lat < 0) * SEASONS // 2) % SEASONS
    return np.minimum(abs(lat).astype(int), LATITUDES - 1), np.where(codes < 0, -1, seasons)


def usualness(stage: str, lat: ArrayLike, lon: ArrayLike, times: pd.Series) -> np.ndarray:
    """How often best tracks have this stage there, over the rate below which it counts as unusual.

    A row without a time gets its latitude's best season.
    """
    rates, by_land = _tables()[stage], _tables()[f"{stage}_by_land"]
    with_best_season = np.column_stack([rates, rates.max(axis=1)])
    return with_best_season[table_cells(lat, times)] * by_land[inland_class(lat, lon)]


def fixes_by_stage(tracks: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Of best tracks: the cyclones, and their positions before they first reach 34 kt."""
    tracks = tracks[tracks["lat"].abs() <= MAX_LATITUDE]
    cyclones = grades.is_cyclone(tracks["wind"], tracks["status"])
    genesis = tracks["time"].where(cyclones).groupby(tracks["track_id"]).transform("min")
    return {CYCLONE: tracks[cyclones], PRECURSOR: tracks[tracks["time"] < genesis]}
