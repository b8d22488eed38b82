"""Generated OLR, for the demo and for tests. It is a drawing, not weather."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter

from tcdetect.sphere import wrap_longitude

_CLEAR_OLR, _COLDEST_OLR = 283.0, 92.0


class DrawnStorm(NamedTuple):
    """A storm for `synthetic_field`.

    Attributes:
        lat: Its centre at the first time, in degrees north.
        lon: The same in degrees east.
        north_per_day: Its movement, in degrees of latitude a day.
        east_per_day: The same in degrees of longitude.
        eye: Whether its centre is clear.
    """

    lat: float
    lon: float
    north_per_day: float = 1.6
    east_per_day: float = -4.0
    eye: bool = True

    def after(self, hours: float) -> tuple[float, float]:
        """Its latitude and longitude so long after the first time."""
        return self.lat + self.north_per_day * hours / 24, self.lon + self.east_per_day * hours / 24


DEMO_STORMS = (DrawnStorm(17.3, 134.6), DrawnStorm(13.1, 153.2, eye=False))


def synthetic_field(
    storms: Sequence[DrawnStorm] = DEMO_STORMS,
    *,
    south_north_west_east: tuple[float, float, float, float] = (0, 36, 108, 162),
    spacing: float = 0.125,
    steps: int = 4,
    step_hours: int = 6,
    start: str = "2000-09-01",
    seed: int = 0,
) -> xr.DataArray:
    """Draw spiral storms that move over scattered cloud.

    Args:
        storms: The storms to draw. With none, there is only the cloud.
        south_north_west_east: The field's edges, in degrees north and east.
        spacing: The size of a cell, in degrees.
        steps: The number of times.
        step_hours: The hours from one time to the next.
        start: The first time, in ISO 8601 and UTC.
        seed: The same seed draws the same cloud.

    Returns:
        CF-labelled OLR as float32 in W m-2, with the dimensions (time, lat, lon).

    Examples:
        >>> olr = synthetic_field([DrawnStorm(15, 130)], spacing=0.5, steps=2)
        >>> olr.shape
        (2, 72, 108)
        >>> bool(olr[0].sel(lat=16, lon=130, method="nearest") < 120)
        True
    """
    south, north, west, east = south_north_west_east
    lat = south + spacing * (np.arange(round((north - south) / spacing)) + 0.5)
    lon = west + spacing * (np.arange(round((east - west) / spacing)) + 0.5)
    hours = np.arange(steps) * step_hours
    rng = np.random.default_rng(seed)

    def noise(degrees: float) -> np.ndarray:
        white = rng.standard_normal((len(lat), len(lon)), dtype=np.float32)
        smooth = gaussian_filter(white, degrees / spacing, mode="wrap", truncate=3)
        return smooth / smooth.std()

    texture = 0.8 * noise(0.35) + 0.6 * noise(0.1)
    background = 0.04 + 0.02 * texture + 0.14 * np.maximum(noise(1.2) + 0.6 * texture - 0.8, 0)
    olr = np.empty((steps, len(lat), len(lon)), dtype=np.float32)
    for step, hour in enumerate(hours.tolist()):
        cloud = background
        for storm in storms:
            cloud = np.maximum(cloud, _spiral(storm, hour, lat, lon, texture))
        olr[step] = _CLEAR_OLR - (_CLEAR_OLR - _COLDEST_OLR) * cloud.clip(0, 1)
    return xr.DataArray(
        olr,
        coords={
            "time": np.datetime64(start, "s") + hours.astype("m8[h]"),
            "lat": ("lat", lat, {"units": "degrees_north"}),
            "lon": ("lon", lon, {"units": "degrees_east"}),
        },
        dims=("time", "lat", "lon"),
        name="olr",
        attrs={
            "standard_name": "toa_outgoing_longwave_flux",
            "units": "W m-2",
            "comment": "Synthetic: drawn by tcdetect, not observed or simulated weather",
        },
    )


def _spiral(
    storm: DrawnStorm, hour: float, lat: np.ndarray, lon: np.ndarray, texture: np.ndarray
) -> np.ndarray:
    """Cloud from 0 (clear) to 1 (the coldest tops)."""
    centre_lat, centre_lon = storm.after(hour)
    # Storms turn the other way south of the equator.
    y = ((lat[:, None] - centre_lat) * np.copysign(1, centre_lat)).astype(np.float32)
    x = wrap_longitude(lon - centre_lon).astype(np.float32)
    radius = np.hypot(y, x) + np.float32(1e-3)
    arms = 0.5 + 0.5 * np.cos(2 * np.arctan2(y, x) + 6 * np.log(radius) - hour / 4)
    bands = (0.3 + 0.6 * arms + 0.11 * texture) * np.exp(-((radius / 4.6) ** 4))
    overcast = (0.98 + 0.015 * texture) * np.exp(-((radius / 2.1) ** 4))
    cloud = np.maximum(overcast, bands) + 0.3 * np.minimum(overcast, bands) * (1 - overcast)
    return cloud * (1 - 0.85 * storm.eye * np.exp(-((radius / 0.2) ** 2)))
