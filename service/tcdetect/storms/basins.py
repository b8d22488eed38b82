"""The ocean basins of IBTrACS."""

import numpy as np
from numpy.typing import ArrayLike

from tcdetect.sphere import wrap_longitude

BASINS = {
    "NA": "North Atlantic",
    "EP": "Eastern North Pacific",
    "WP": "Western North Pacific",
    "NI": "North Indian",
    "SI": "South Indian",
    "SP": "South Pacific",
    "SA": "South Atlantic",
}

# The land between the Pacific and the Atlantic, as (lat, lon) from south to north.
_DIVIDE = np.array(
    [(0, -77), (8, -77), (9.2, -79.5), (8.5, -81), (10, -84), (14, -87), (17, -94), (20, -100)]
)


def basin_of(lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
    """A key of `BASINS` for each position. The arguments broadcast."""
    lat, lon = np.asarray(lat), wrap_longitude(lon)
    divide = np.interp(lat, *_DIVIDE.T)
    north = np.select([lon < divide, lon < 30, lon < 100], ["EP", "NA", "NI"], "WP")
    south = np.select([lon < -70, lon < 10, lon < 135], ["SP", "SA", "SI"], "SP")
    return np.where(lat >= 0, north, south)
