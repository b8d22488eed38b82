"""Make service/tcdetect/plots/coastlines.json from Natural Earth's 1:50m land.

npm pack world-atlas@2.0.2 && tar xzf world-atlas-2.0.2.tgz
python scripts/make_coastlines.py package/land-50m.json > service/tcdetect/plots/coastlines.json
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from shapely import Polygon

TOLERANCE_DEGREES = 0.05
# Maps end here, so only tracks need what lies beyond, and it is drawn coarsely.
DETAILED_LATITUDE = 50
COARSE_TOLERANCE_DEGREES = 0.3


def rings(topology: dict[str, Any]) -> Iterator[np.ndarray]:
    scale, translate = (topology["transform"][key] for key in ("scale", "translate"))
    arcs = [np.cumsum(arc, axis=0) * scale + translate for arc in topology["arcs"]]
    for polygon in topology["objects"]["land"]["geometries"][0]["arcs"]:
        for ring in polygon:
            points = np.concatenate([arcs[index] if index >= 0 else arcs[~index][::-1] for index in ring])
            # Land that crosses the date line stays in one piece, so no false coast is drawn there.
            points[:, 0] = np.unwrap(points[:, 0], period=360)
            points[:, 0] -= 360 * round((points[:, 0].min() + points[:, 0].max()) / 720)
            yield points


def simplified(ring: np.ndarray) -> list[list[float]]:
    detailed = np.abs(ring[:, 1]).min() < DETAILED_LATITUDE
    outline = Polygon(ring).simplify(TOLERANCE_DEGREES if detailed else COARSE_TOLERANCE_DEGREES)
    is_antarctic = ring[:, 1].max() < -60
    if is_antarctic or outline.area < (0.004 if detailed else 1):
        return []
    return np.round(outline.exterior.coords, 2).tolist()


if __name__ == "__main__":
    outlines = map(simplified, rings(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))))
    coastlines = {
        "type": "MultiLineString",
        "source": "Natural Earth 4.1.0, 1:50m land (public domain), simplified",
        "coordinates": [outline for outline in outlines if outline],
    }
    print(json.dumps(coastlines, separators=(",", ":")))
