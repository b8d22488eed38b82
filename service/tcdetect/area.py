"""A rectangle of latitude and longitude, which may cross the date line."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tcdetect.errors import InputError
from tcdetect.lattice import HALF_WINDOW_DEGREES
from tcdetect.sphere import wrap_longitude


class Area(NamedTuple):
    """East is greater than west, so it can pass 180."""

    south: float
    north: float
    west: float
    east: float

    @classmethod
    def around(cls, lat: np.ndarray, lon: np.ndarray, margin: float) -> "Area":
        """Ascending centres with a margin around them, and once round the globe at most."""
        west, east = float(lon[0] - margin), float(lon[-1] + margin)
        if east - west > 360:
            west, east = float(lon[0]), float(lon[0] + 360)
        return cls(float(lat[0] - margin), float(lat[-1] + margin), west, east)

    @classmethod
    def seen_by(cls, lat: np.ndarray, lon: np.ndarray) -> "Area":
        """What the windows at a map's coordinates cover."""
        return cls.around(lat, lon, HALF_WINDOW_DEGREES)

    @classmethod
    def parse(cls, south: float, north: float, west: float, east: float) -> "Area":
        """A user's edges. An eastern edge below the western one lies across the date line."""
        width = (east - west) % 360 or abs(east - west)
        if not (-90 <= south <= north - 1 <= 89 and 1 <= width <= 360):
            raise InputError(
                f"⟦area⟧ is {south:g} {north:g} {west:g} {east:g}; expected south, north, west and east "
                "edges at least 1° apart, such as 0 40 100 180."
            )
        west = float(wrap_longitude(west))
        return cls(south, north, west, west + width)

    def require_overlap(self, data: "Area") -> None:
        if not (self.south < data.north and self.north > data.south and self.shifts(data.west, data.east)):
            edges = " ".join(f"{edge:.0f}" for edge in data)
            raise InputError(
                f"⟦area⟧ lies outside the maps, whose edges are {edges}. Choose one within them."
            )

    @property
    def width(self) -> float:
        return self.east - self.west

    @property
    def height(self) -> float:
        return self.north - self.south

    def unwrap(self, lon: ArrayLike) -> np.ndarray:
        """The same longitudes, as near to this area's middle as they can be."""
        middle = (self.west + self.east) / 2
        return middle + wrap_longitude(np.asarray(lon) - middle)

    def contains(self, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        lat, lon = np.asarray(lat), self.unwrap(lon)
        return (self.south <= lat) & (lat <= self.north) & (self.west <= lon) & (lon <= self.east)

    def shifts(self, west: float, east: float) -> list[int]:
        """The whole turns, in degrees, that bring something with these edges into view."""
        return [
            shift for shift in range(-720, 721, 360) if west + shift < self.east and east + shift > self.west
        ]


GLOBE = Area(-90, 90, -180, 180)
