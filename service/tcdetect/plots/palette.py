"""The colours and labels that the pictures and the web page share."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from PIL.ImageColor import getcolor

from tcdetect.grades import GRADE_FLOORS_KNOTS, one_minute_wind

# In 1-minute winds, like every wind that is shown beside them.
_FLOORS = [round(knots) for knots in one_minute_wind(GRADE_FLOORS_KNOTS, 10).tolist()]
GRADE_LABELS = (
    f"below {_FLOORS[0]} kt",
    *(f"{low}–{high - 1} kt" for low, high in pairwise(_FLOORS)),
    f"{_FLOORS[-1]} kt or more",
)


def wind_label(detection: Mapping[Any, Any]) -> str:
    """Its wind, or its grade's range if the bundle gives no wind."""
    return f"{detection['wind']:.0f} kt" if "wind" in detection else GRADE_LABELS[detection["grade"]]


GRADE_COLOURS = ("#4aa8d8", "#f5c211", "#f7771e", "#e0245e")
PRECURSOR_COLOUR = "#8be9e0"
COAST_COLOUR = "#bfa25a"
MISSING_COLOUR = "#5c4a3a"

_LEVELS = 255


@dataclass(frozen=True)
class Ramp:
    """Colours spread evenly from `low` to `high`."""

    label: str
    low: float
    high: float
    colours: tuple[str, ...]
    missing: str = f"{MISSING_COLOUR}70"

    def table(self) -> np.ndarray:
        """256 rows of RGBA. The last is for missing values."""
        stops = np.array([getcolor(colour, "RGBA") for colour in self.colours])
        places = np.linspace(0, len(stops) - 1, _LEVELS)
        blended = np.column_stack([np.interp(places, range(len(stops)), band) for band in stops.T])
        return np.vstack([blended.round(), np.array(getcolor(self.missing, "RGBA"))]).astype(np.uint8)

    def levels(self, values: np.ndarray) -> np.ndarray:
        """Each value's row in the table."""
        share = ((values - self.low) / (self.high - self.low)).clip(0, 1)
        return np.where(np.isnan(values), _LEVELS, np.rint(share * (_LEVELS - 1))).astype(np.uint8)


RAMPS = {
    "olr": Ramp(
        "OLR (W m⁻²)", 90, 300, ("#ffffff", "#c3ccd8", "#6b7b92", "#2c3b52", "#0c1626"), MISSING_COLOUR
    ),
    # Translucent, so that a storm's eye and bands show through.
    "cyclone_probability": Ramp(
        "Cyclone probability", 0, 1, ("#7048e800", "#7048e81c", "#6a4cf04c", "#7238f56c", "#8a1fff7c")
    ),
    "probability": Ramp(
        "Cyclone or precursor probability",
        0,
        1,
        ("#0ca6c400", "#0ca6c41c", "#0cb8b450", "#12c98a70", "#3fdc4a80"),
    ),
}
