"""Frames of ready-made peaks, with which a feed can be tried and aged without scoring anything."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tcdetect.batch.feed_store import FrameOrigin
from tcdetect.batch.windows import packed
from tcdetect.calendars import HOUR, REAL_CALENDAR, from_seconds
from tcdetect.grades import CYCLONE_KNOTS, grade_of, ten_minute_wind
from tcdetect.inference.bundle import checksum
from tcdetect.lattice import GLOBAL_COLUMNS, Region
from tcdetect.outputs import CYCLONE, PRECURSOR
from tcdetect.products.feeds.frames import Frame

GLOBE = Region(-40, 81, -GLOBAL_COLUMNS // 2, GLOBAL_COLUMNS)
START = int(pd.Timestamp("2000-09-01").timestamp())


class Peak(NamedTuple):
    lat: float
    lon: float
    wind: float
    probability: float = 0.999


def ready_made_frame(
    hours: float,
    peaks: Sequence[Peak],
    region: Region = GLOBE,
    blind: tuple[float, float, float, float] = (0, 0, 0, 0),
    calendar: str = REAL_CALENDAR,
) -> Frame:
    """`blind` is missing data: south, north, west and east. The frame's map file is empty."""
    second, (south, north, west, east) = START + round(hours * HOUR), blind
    lat, lon, wind, probability = np.array(peaks, float).reshape(-1, 4).T
    table = {
        "time": from_seconds([second], calendar).repeat(len(peaks)),
        "lat": lat.round(3),
        "lon": lon.round(3),
        "stage": np.where(wind >= CYCLONE_KNOTS, CYCLONE, PRECURSOR),
        "probability": probability,
        "cyclone_probability": probability * (wind >= CYCLONE_KNOTS),
        "grade": grade_of(ten_minute_wind(wind, 1)),
        "wind": wind,
        "wind_low": wind - 10,
        "wind_high": wind + 10,
    }
    scored = ~np.outer((region.lat > south) & (region.lat < north), (region.lon > west) & (region.lon < east))
    origin = FrameOrigin("ready-made", "", "olr", "W m-2", region, packed(scored, region), scored.mean(), [])
    digest = checksum(repr((peaks, region, blind)).encode())[:16]
    return Frame(second, calendar, digest, origin, pd.DataFrame(table), scored, b"")
