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


def position_of(vector: np.ndarray) -> tuple[float, float]:
    """The latitude and longitude at which one vector of any length points."""
    x, y, z = vector
    return float(np.degrees(np.arctan2(z, np.hypot(x, y)))), float(np.degrees(np.arctan2(y, x)))


def bearing_degrees(lat_a: ArrayLike, lon_a: ArrayLike, lat_b: ArrayLike, lon_b: ArrayLike) -> np.ndarray:
    """The direction from a to b, clockwise from north. The arguments broadcast."""
    lat_a, lat_b, apart = (
        np.radians(np.asarray(angle)) for angle in (lat_a, lat_b, np.subtract(lon_b, lon_a))
    )
    north = np.cos(lat_a) * np.sin(lat_b) - np.sin(lat_a) * np.cos(lat_b) * np.cos(apart)
    return np.degrees(np.arctan2(np.cos(lat_b) * np.sin(apart), north)) % 360
