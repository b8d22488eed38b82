"""One step as compact images for the web page."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np

from tcdetect.lattice import Region
from tcdetect.plots.rasters import Raster, olr_raster, probability_raster

_JPEG_QUALITY = 80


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
