"""Natural Earth's coasts in an area."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from tcdetect.area import Area

COASTLINES_FILE = Path(__file__).with_name("coastlines.json")


def coastlines(area: Area) -> list[np.ndarray]:
    """Closed (lon, lat) rings, at the longitudes where the area shows them."""
    return [
        ring + np.array([shift, 0])
        for ring, (west, south), (east, north) in _rings()
        if south < area.north and north > area.south
        for shift in area.shifts(west, east)
    ]


@cache
def _rings() -> list[tuple[np.ndarray, list[float], list[float]]]:
    rings = map(np.array, json.loads(COASTLINES_FILE.read_bytes())["coordinates"])
    return [(ring, ring.min(axis=0).tolist(), ring.max(axis=0).tolist()) for ring in rings]
