"""Fit service/tcdetect/storms/geography.npz to best tracks up to 2010 and Natural Earth's coastlines.

python scripts/fit_geography.py ../shared/data/best-tracks-1980-2024.csv
"""

import sys

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from tcdetect.area import Area
from tcdetect.evaluation.best_tracks import read_best_tracks
from tcdetect.outputs import CYCLONE, PRECURSOR
from tcdetect.plots.coastlines import coastlines
from tcdetect.sphere import EARTH_RADIUS_KM, unit_vectors
from tcdetect.storms import geography
from tcdetect.storms.geography import INLAND_KM, LAND_CELL_DEGREES, LATITUDES, SEASONS

LAST_YEAR = 2010
SMOOTHING = (1.0, 1.5)  # degrees of latitude, and thirds of a month
# The share of the fixes of each stage that lie where it counts as unusual. Precursors are dropped there, and
# later tracks begin earlier and further afield, so their share leaves room to keep 97% of those.
UNUSUAL_SHARES = {CYCLONE: 0.08, PRECURSOR: 0.007}

LAT = np.arange(-90, 90, LAND_CELL_DEGREES) + LAND_CELL_DEGREES / 2
LON = np.arange(0, 360, LAND_CELL_DEGREES) + LAND_CELL_DEGREES / 2


def inland_classes() -> np.ndarray:
    """(lat, lon) classes of distance from the sea. Lakes and inland seas count as land."""
    picture = Image.new("1", (LON.size, LAT.size))
    for ring in coastlines(Area(-90, 90, 0, 360)):
        ImageDraw.Draw(picture).polygon(((ring + np.array([0, 90])) / LAND_CELL_DEGREES).ravel().tolist(), 1)
    is_land = np.asarray(picture)
    places = unit_vectors(*(axis.ravel() for axis in np.meshgrid(LAT, LON, indexing="ij")))
    km = np.zeros(is_land.shape)
    km[is_land] = KDTree(places[~is_land.ravel()]).query(places[is_land.ravel()])[0] * EARTH_RADIUS_KM
    return (np.digitize(km, INLAND_KM) - 1).astype(np.uint8)


def fit(fixes: pd.DataFrame, inland: np.ndarray, unusual_share: float) -> tuple[np.ndarray, np.ndarray]:
    """Fixes for each area of sea by latitude and season, and the factor for each class of land."""
    rows, seasons = geography.table_cells(fixes["lat"], fixes["time"])
    classes = geography.inland_class(fixes["lat"], fixes["lon"], inland)
    areas = np.zeros((LATITUDES, len(INLAND_KM)))
    bands = np.minimum(abs(LAT).astype(int), LATITUDES - 1)
    np.add.at(areas, (bands[:, None], inland), np.cos(np.radians(LAT))[:, None])
    counts = np.zeros((LATITUDES, SEASONS))
    np.add.at(counts, (rows[classes == 0], seasons[classes == 0]), 1)
    # One fix more in all, so that no place is impossible.
    rates = gaussian_filter(counts / areas[:, :1], SMOOTHING, mode=("reflect", "wrap"))
    rates += 1 / (SEASONS * areas[:, 0].sum())
    by_land = (np.bincount(classes, minlength=len(INLAND_KM)) + 1) / (rates.sum(axis=1) @ areas)
    by_land = np.minimum.accumulate(by_land / by_land[0])
    unusual = np.quantile(rates[rows, seasons] * by_land[classes], unusual_share)
    return (rates / unusual).astype(np.float32), by_land.astype(np.float32)


if __name__ == "__main__":
    best_tracks, tables = read_best_tracks(sys.argv[1]), {"inland": inland_classes()}
    for stage, known in geography.fixes_by_stage(
        best_tracks[best_tracks["time"].dt.year <= LAST_YEAR]
    ).items():
        tables[stage], tables[f"{stage}_by_land"] = fit(known, tables["inland"], UNUSUAL_SHARES[stage])
    np.savez_compressed(geography.TABLES_FILE, **tables)
