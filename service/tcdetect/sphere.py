"""Distances and longitudes on a spherical Earth."""

import numpy as np
from numpy.typing import ArrayLike

EARTH_RADIUS_KM = 6371.0


def wrap_longitude(lon: ArrayLike) -> np.ndarray:
    """The same longitude in [-180, 180)."""
    return (np.asarray(lon) + 180) % 360 - 180


def distance_km(lat_a: ArrayLike, lon_a: ArrayLike, lat_b: ArrayLike, lon_b: ArrayLike) -> np.ndarray:
    """Great-circle distance. The arguments broadcast."""
    lat_a, lon_a, lat_b, lon_b = (np.radians(np.asarray(angle)) for angle in (lat_a, lon_a, lat_b, lon_b))
    haversine = np.sin((lat_a - lat_b) / 2) ** 2
    haversine = haversine + np.cos(lat_a) * np.cos(lat_b) * np.sin((lon_a - lon_b) / 2) ** 2
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))


def unit_vectors(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """(point, 3). In three dimensions, nothing is special about the date line or the poles."""
    lat, lon = np.radians(lat), np.radians(lon)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
