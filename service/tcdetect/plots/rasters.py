"""OLR and probabilities as coloured images that know where they lie."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from tcdetect.lattice import PIXEL_DEGREES, STRIDE_DEGREES
from tcdetect.plots.area import Area
from tcdetect.plots.palette import RAMPS


class Raster(NamedTuple):
    image: Image.Image  # with a palette, north at the top
    area: Area


def olr_raster(pixels: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> Raster:
    """`pixels` are a regridder's, and `lat` and `lon` the centres of its windows."""
    area = Area.seen_by(lat, lon)
    # A global field's pixels repeat across the seam.
    first = round((area.west - Area.seen_by(lat, lon[:1]).west) / PIXEL_DEGREES)
    return Raster(_coloured("olr", pixels[:, first : first + round(area.width / PIXEL_DEGREES)]), area)


def probability_raster(name: str, values: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> Raster:
    return Raster(_coloured(name, values), Area.around(lat, lon, STRIDE_DEGREES / 2))


def _coloured(name: str, values: np.ndarray) -> Image.Image:
    image = Image.fromarray(RAMPS[name].levels(values[::-1]))
    image.putpalette(RAMPS[name].table().tobytes(), "RGBA")
    return image
