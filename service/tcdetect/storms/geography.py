"""What a window cannot see: how usual a storm is at its latitude, in its season, and so far from the sea.

The tables are the same at every longitude and in both hemispheres, so no basin is ruled out in another
climate. `scripts/fit_geography.py` fits them to best tracks.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

TABLES_FILE = Path(__file__).with_name("geography.npz")
LAND_CELL_DEGREES = 0.25
# Rows of 1° from the equator, and columns of a third of a month from the northern January.
LATITUDES, SEASONS = 60, 36
# The lower edges of the classes of distance from the sea. The first class is the sea itself.
INLAND_KM = (0, 1, 50, 100, 200, 400, 800)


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
