"""OLR and probabilities as coloured images that know where they lie, for pictures and the web page."""

from base64 import b64encode
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from tcdetect.area import Area
from tcdetect.lattice import PIXEL_DEGREES, STRIDE_DEGREES, Region
from tcdetect.plots.palette import RAMPS

_JPEG_QUALITY = 80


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


def encode_layers(
    olr_pixels: np.ndarray, scores: dict[str, np.ndarray], region: Region
) -> dict[str, dict[str, Any]]:
    """`olr`, `probability` and `cyclone_probability`, each an `image` (a data URL) and its four edges."""
    layers = {"olr": _encoded(olr_raster(olr_pixels, region.lat, region.lon), "jpeg")}
    for name in ("probability", "cyclone_probability"):
        layers[name] = _encoded(probability_raster(name, scores[name], region.lat, region.lon), "png")
    return layers


def _encoded(raster: Raster, kind: str) -> dict[str, Any]:
    content = BytesIO()
    if kind == "jpeg":
        raster.image.convert("RGB").save(content, kind, quality=_JPEG_QUALITY)
    else:
        raster.image.save(content, kind)
    return {
        "image": f"data:image/{kind};base64,{b64encode(content.getvalue()).decode()}",
        **raster.area._asdict(),
    }
