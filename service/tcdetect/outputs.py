"""What tcdetect puts out, declared once and by name: channels, stages, columns and CF attributes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tcdetect.grades import GRADE_NAMES, GRADES
from tcdetect.lattice import PIXEL_DEGREES

PRECURSOR, CYCLONE = "precursor", "cyclone"
# By their values in the maps' `detected`.
STAGES = ("nothing", PRECURSOR, CYCLONE)
PRECURSOR_CODE, CYCLONE_CODE = STAGES.index(PRECURSOR), STAGES.index(CYCLONE)


@dataclass(frozen=True)
class Column:
    """A number in each row of detections, tracks and classified patches."""

    low: float
    high: float
    decimals: int  # 0 for whole numbers
    at_centre: bool = False  # read from the map's cell at the storm's centre, and not at its peak

    @property
    def type(self) -> type:
        return float if self.decimals else int


@dataclass(frozen=True)
class Output:
    """One thing that a graph can say of each window."""

    long_name: str
    units: str = "1"
    channels: int = 1
    scale: float = 1.0  # from the graph's unit to `units`
    column: Column | None = None


_PROBABILITY = Column(0, 1, decimals=6)
_KNOTS = Column(0, 300, decimals=1, at_centre=True)
OUTPUTS = {
    "probability": Output("probability that a cyclone or a precursor is centred here", column=_PROBABILITY),
    "cyclone_probability": Output(
        "probability that a cyclone of 34 kt or more is centred here", column=_PROBABILITY
    ),
    "grade_probability": Output("probability of each wind class, given a system", channels=GRADES),
    "center_lat_offset": Output(
        "latitude of the system's centre minus this cell's", "degree", scale=PIXEL_DEGREES
    ),
    "center_lon_offset": Output(
        "longitude of the system's centre minus this cell's", "degree", scale=PIXEL_DEGREES
    ),
    "wind": Output("peak 1-minute wind of a system centred here", "knot", column=_KNOTS),
    "wind_low": Output("lower end of the 80% interval of the peak 1-minute wind", "knot", column=_KNOTS),
    "wind_high": Output("upper end of the 80% interval of the peak 1-minute wind", "knot", column=_KNOTS),
}
# Every graph has these, and one of format 1 has no others.
CORE_OUTPUTS = tuple(OUTPUTS)[:5]


class Channels:
    """Where a graph's outputs lie along its channel axis: `channels["wind"]` is an index or a slice."""

    def __init__(self, outputs: Iterable[str] = CORE_OUTPUTS) -> None:
        self._places: dict[str, int | slice] = {}
        self.count = 0
        for name in outputs:
            width = OUTPUTS[name].channels
            self._places[name] = self.count if width == 1 else slice(self.count, self.count + width)
            self.count += width

    def __getitem__(self, name: str) -> Any:
        return self._places[name]

    def named(self, scores: Any) -> dict[str, Any]:
        """Each output in its own units, from a NumPy or Dask array whose first axis is the channels."""
        return {name: scores[place] * OUTPUTS[name].scale for name, place in self._places.items()}


def _columns_of(names: Iterable[str]) -> dict[str, Column]:
    return {name: column for name in names if (column := OUTPUTS[name].column)}


# Every bundle gives these. `grade` is the likeliest of its wind classes.
CORE_MEASURES = _columns_of(CORE_OUTPUTS) | {"grade": Column(0, GRADES - 1, decimals=0, at_centre=True)}
WINDS = ("wind", "wind_low", "wind_high")
# Reasons to trust a detection less, as 0 or 1.
FLAGS = {
    "at_edge": "the centre lies at the edge of what was scored",
    "over_land": "the centre lies over land",
}
MEASURES = CORE_MEASURES | _columns_of(OUTPUTS) | dict.fromkeys(FLAGS, Column(0, 1, decimals=0))
# What linking needs of a detection, and all that it may have.
NEEDED_COLUMNS = ("time", "lat", "lon", "stage")
# Only a forecast has these: its start, and the hours from that to `time`. Maps give the start its CF name.
START, LEAD_HOURS, FORECAST_START = "start", "lead_hours", "forecast_reference_time"
FORECAST_COLUMNS = (START, LEAD_HOURS)
DATE_COLUMNS = ("time", START)
DETECTION_COLUMNS = (*NEEDED_COLUMNS, *MEASURES, *FORECAST_COLUMNS, "member")
PATCH_COLUMNS = tuple(dict.fromkeys(["probability", "cyclone_probability", "detected", *MEASURES]))

_GRADE_FLAGS = {"flag_values": np.arange(GRADES, dtype=np.int8), "flag_meanings": " ".join(GRADE_NAMES)}
ATTRIBUTES: dict[str, dict[str, Any]] = {
    **{name: {"long_name": output.long_name, "units": output.units} for name, output in OUTPUTS.items()},
    **{
        name: {"long_name": meaning, "flag_values": np.arange(2, dtype=np.int8), "flag_meanings": "no yes"}
        for name, meaning in FLAGS.items()
    },
    "detected": {
        "long_name": "stage reached at the thresholds",
        "flag_values": np.arange(len(STAGES), dtype=np.int8),
        "flag_meanings": " ".join(STAGES),
    },
    "grade": {"long_name": "most likely 10-minute wind class of a system centred here", **_GRADE_FLAGS},
    "scored_fraction": {"long_name": "share of the field's windows that were scored", "units": "1"},
    "grade_class": {"long_name": "10-minute wind class", **_GRADE_FLAGS},
    "lat": {"standard_name": "latitude", "units": "degrees_north", "axis": "Y"},
    "lon": {"standard_name": "longitude", "units": "degrees_east", "axis": "X"},
    "time": {"standard_name": "time", "axis": "T"},
    FORECAST_START: {"standard_name": FORECAST_START, "long_name": "start of the forecast"},
    LEAD_HOURS: {"standard_name": "forecast_period", "long_name": "time since the start", "units": "hours"},
    "member": {"standard_name": "realization", "long_name": "ensemble member"},
}
