"""The rim of a geostationary imager's view, where the slant path makes clear sky look like cold cloud."""

import numpy as np

from tcdetect.sphere import EARTH_RADIUS_KM

MAX_DEGREES_FROM_NADIR = 70.0

_ORBIT_KM = 42164.0
_SAMPLES = 24
_FEWEST_SAMPLES = 30
# Of the scan angles' spread. The Earth's flattening and the imagers' two ways to sweep stay within this.
_MOST_MISFIT = 0.01


def in_view(lat: np.ndarray, lon: np.ndarray, satellite_lon: float) -> np.ndarray:
    """Whether each place is near enough to the point below the satellite."""
    nearness = np.cos(np.radians(lat)) * np.cos(np.radians(lon - satellite_lon))
    return np.asarray(nearness >= np.cos(np.radians(MAX_DEGREES_FROM_NADIR)))


def satellite_of(lat: np.ndarray, lon: np.ndarray) -> float | None:
    """The longitude of the geostationary satellite in whose view these rows and columns are evenly spaced.

    None if there is none, or if the cells stay clear of its limb. Cells off the Earth are NaN.
    """
    steps = (np.linspace(0, size - 1, _SAMPLES).round().astype(int) for size in lat.shape)
    rows, columns = map(np.ravel, np.meshgrid(*steps))
    known = np.isfinite(lat[rows, columns] + lon[rows, columns])
    if known.sum() < _FEWEST_SAMPLES or min(lat.shape) < _SAMPLES:
        return None
    rows, columns = rows[known], columns[known]
    north, east = np.radians(lat[rows, columns]), np.radians(lon[rows, columns])
    even = np.linalg.qr(np.c_[np.ones(rows.size), rows, columns])[0]

    def misfits(satellites: np.ndarray) -> np.ndarray:
        turned = east - np.radians(satellites)[:, None]
        toward = np.cos(north) * np.cos(turned)
        away = _ORBIT_KM / EARTH_RADIUS_KM - toward
        angles = np.arctan(
            [np.cos(north) * np.sin(turned), np.broadcast_to(np.sin(north), away.shape)] / away
        )
        unexplained = np.square(angles - angles @ even @ even.T).mean(axis=2).sum(axis=0)
        misfit = np.sqrt(unexplained / (angles.var(axis=2).sum(axis=0) + np.finfo(float).tiny))
        return np.where((toward > 0).all(axis=1), misfit, np.inf)

    whole = np.arange(-180.0, 180, 3)
    tenths = whole[misfits(whole).argmin()] + np.arange(-30, 31) / 10
    misfit = misfits(tenths)
    satellite = float(tenths[misfit.argmin()])
    # The samples may fall a little short of the outermost cells.
    nearest = np.cos(north) * np.cos(east - np.radians(satellite))
    reaches_limb = nearest.min() < np.cos(np.radians(MAX_DEGREES_FROM_NADIR - 15))
    return satellite if misfit.min() < _MOST_MISFIT and reaches_limb else None
