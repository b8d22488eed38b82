"""GRIB 1 and 2, message by message.

cfgrib's hypercubes lose each message's averaging period and pad ragged forecasts with empty steps,
so only its messages are used. No index file is written.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.lazy import PlaneArray
from tcdetect.fields.source import Source

_ECCODES_LOCK = threading.Lock()
_ECCODES_MISSING = 2**31 - 1
_CELL_METHODS = {"avg": "mean", "accum": "sum", "max": "maximum", "min": "minimum"}
_TIME_ATTRS = {"units": "seconds since 1970-01-01", "calendar": "proleptic_gregorian"}
# Local tables of some centres leave these (discipline, category, number) unnamed in ecCodes.
_LONGWAVE_PARAMETERS = {(0, 5, 4): "ulwrf", (0, 5, 5): "nlwrf"}


class _Kind(NamedTuple):
    """What the messages of one variable share."""

    name: str
    level: str
    step_type: str
    long_name: str
    units: str
    wavenumber: float | None
    grid: str
    shape: tuple[int, ...]


class _Message(NamedTuple):
    offset: Any
    reference: int
    start: int
    end: int
    member: int


def open_grib(path: Path) -> tuple[list[Source], Callable[[], None]]:
    """One source for each parameter, level and kind of step."""
    import cfgrib

    groups = defaultdict(list)
    with _ECCODES_LOCK:
        for offset, message in cfgrib.FileStream(str(path), errors="raise").items():
            groups[_kind_of(message)].append(_place(offset, message))
    names = _distinct_names(list(groups))
    return [_source(path, name, *group) for name, group in zip(names, groups.items(), strict=True)], _nothing


def _nothing() -> None:
    """The file is open only while a message is read."""


def _kind_of(message: Any) -> _Kind:
    name, units = message["shortName"], message["units"]
    code = tuple(message.get(key) for key in ("discipline", "parameterCategory", "parameterNumber"))
    if name == "unknown" and code in _LONGWAVE_PARAMETERS:
        name = _LONGWAVE_PARAMETERS[code]
        units = "J m-2" if message["stepType"] == "accum" else "W m-2"
    level = f"{message.get('typeOfLevel', '')} {message.get('level') or ''}".strip()
    wavenumber = message.get("scaledValueOfCentralWaveNumber")
    if wavenumber:
        wavenumber /= 10 ** message.get("scaleFactorOfCentralWaveNumber", 0)
    shape: tuple[int, ...] = message.get("Nj", _ECCODES_MISSING), message.get("Ni", _ECCODES_MISSING)
    if shape[0] * shape[1] != message["numberOfPoints"]:
        shape = (message["numberOfPoints"],)
    elif message.get("jPointsAreConsecutive"):
        shape = shape[::-1]
    step_type = message.get("stepType", "instant")
    return _Kind(name, level, step_type, message["name"], units, wavenumber, message["md5GridSection"], shape)


def _place(offset: Any, message: Any) -> _Message:
    from cfgrib.cfmessage import from_grib_date_time

    reference = from_grib_date_time(message)
    start = end = 0
    if "endStep" in message:
        message["stepUnits"] = "s"
        start, end = message["startStep:int"], message["endStep:int"]
    return _Message(offset, reference, reference + start, reference + end, message.get("number", 0))


def _distinct_names(kinds: list[_Kind]) -> list[str]:
    """Short names, lengthened only where two variables would share one."""
    names = [kind.name for kind in kinds]
    for suffixes in (
        [kind.level.replace(" ", "") for kind in kinds],
        [kind.step_type for kind in kinds],
        range(len(kinds)),
    ):
        counts = Counter(names)
        names = [
            f"{name}@{tag}" if counts[name] > 1 else name for name, tag in zip(names, suffixes, strict=True)
        ]
    return names


def _source(path: Path, name: str, kind: _Kind, messages: list[_Message]) -> Source:
    offsets, *columns = zip(*messages, strict=True)
    reference, start, end, member = map(np.array, columns)
    dims = ("y", "x") if len(kind.shape) == 2 else ("cell",)

    def planes(key: str, leading: tuple[int, ...], dtype: type) -> Any:
        return PlaneArray(_Reader(path, offsets, key, kind.shape), leading, kind.shape, dtype).lazily()

    attrs: dict[str, Any] = {
        "long_name": kind.long_name,
        "units": kind.units,
        "GRIB_typeOfLevel": kind.level,
        "GRIB_stepType": kind.step_type,
    }
    if kind.wavenumber:
        attrs["wavelength"] = 1e6 / kind.wavenumber
    time_attrs = dict(_TIME_ATTRS)
    if kind.step_type in _CELL_METHODS and (end > start).any():
        time_attrs["bounds"] = "period"
        attrs["cell_methods"] = f"time: {_CELL_METHODS[kind.step_type]}"
    variables = {
        "valid_time": xr.Variable("message", end, time_attrs),
        "period": xr.Variable(("message", "ends"), np.stack([start, end], axis=1)),
        "step": xr.Variable("message", end - reference, {"units": "seconds"}),
        "number": xr.Variable("message", member),
        "latitude": xr.Variable(dims, planes("latitudes", (), np.float64)),
        "longitude": xr.Variable(dims, planes("longitudes", (), np.float64)),
    }
    field = xr.Variable(("message", *dims), planes("values", (len(messages),), np.float32), attrs)
    return Source(name, field, variables, {})


@dataclass(frozen=True)
class _Reader:
    path: Path
    offsets: tuple[Any, ...]
    key: str
    shape: tuple[int, ...]

    def __call__(self, index: int = 0) -> np.ndarray:
        import cfgrib
        from cfgrib.dataset import get_values_in_order

        with _ECCODES_LOCK:
            message = cfgrib.FileStream(str(self.path), errors="raise")[self.offsets[index]]
            if self.key != "values":
                return self._coordinates(message)
            values = np.reshape(get_values_in_order(message, self.shape), self.shape)
            return np.where(values == message["missingValue"], np.nan, values)

    def _coordinates(self, message: Any) -> np.ndarray:
        if (coordinates := message.get(self.key)) is None:
            raise InputError(
                f"{self.path.name} has the grid type {message['gridType']} and no latitudes and longitudes. "
                "Add them from the model's grid file: cdo -f nc4 setgrid,GRID.nc IN OUT.nc"
            )
        return np.reshape(coordinates, self.shape)
