"""GRIB 1 and 2, message by message.

cfgrib's hypercubes lose each message's averaging period and pad ragged forecasts with empty steps,
so only its messages are used. No index file is written.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import xarray as xr
from xarray.backends import CachingFileManager

from tcdetect.calendars import EPOCH, REAL_CALENDAR
from tcdetect.errors import InputError
from tcdetect.fields.formats.compression import inflated
from tcdetect.fields.formats.damage import reporting_damage
from tcdetect.fields.formats.grib_frames import Frame, find_frames, read_field, stray_bytes
from tcdetect.fields.plane_array import PlaneArray
from tcdetect.fields.source_variable import GRID_APART, Opened, SourceVariable
from tcdetect.notices import warn
from tcdetect.wording import counted, name_some

_ECCODES_LOCK = threading.Lock()
_ECCODES_MISSING = 2**31 - 1
_PLACES_SHOWN = 3
_ORIGIN_KEYS = ("marsClass", "typeOfProcessedData", "uuidOfHGrid")
_CELL_METHODS = {"avg": "mean", "accum": "sum", "max": "maximum", "min": "minimum"}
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
    span: range
    parts: tuple[range, ...]
    reference: int
    start: int
    end: int
    member: int | None
    in_ensemble: bool
    origin: tuple[str, ...]  # the values of _ORIGIN_KEYS


def open_grib(path: Path) -> Opened:
    """One source for each parameter, level and kind of step. What is no sound message is warned of."""
    files = CachingFileManager(_open_file, path, mode="rb")
    groups = defaultdict(list)
    with reporting_damage(path.name), files.acquire_context() as file:
        for frame in find_frames(file):
            for kind, message in _describe(file, frame):
                groups[kind].append(message)
        for kind in _with_a_damaged_grid(groups):
            del groups[kind]
        spans = {message.span for messages in groups.values() for message in messages}
        sound = sorted(spans, key=lambda span: span.start)
        if not sound:
            raise InputError(
                f"{path.name} holds no whole GRIB message; it is truncated or damaged. Copy or download it "
                "again."
            )
        stray = stray_bytes(file, sound)
    if stray:
        _warn_of_stray_bytes(path.name, stray, len(sound))
    names = _distinct_names(list(groups))
    sources = [
        _source(_Reader(files, path.name, tuple(message.parts for message in messages)), name, kind, messages)
        for name, (kind, messages) in zip(names, groups.items(), strict=True)
    ]
    return sources, files.close


def _open_file(path: Path, mode: Any) -> Any:
    with inflated(path) as plain:
        return plain.open(mode)


def _decoder(encoded: bytes) -> Any:
    import cfgrib
    import eccodes

    return cfgrib.Message(eccodes.codes_new_from_message(encoded), errors="raise")


def _describe(file: BinaryIO, frame: Frame) -> list[tuple[_Kind, _Message]]:
    """Each field of a message, or none if its headers make no sense."""
    from eccodes import GribInternalError

    with _ECCODES_LOCK:
        try:
            decoders = ((parts, _decoder(read_field(file, parts))) for parts in frame.fields)
            return [(_kind_of(message), _place(frame.span, parts, message)) for parts, message in decoders]
        except (GribInternalError, KeyError, TypeError, ValueError, OverflowError):
            return []


def _with_a_damaged_grid(groups: Mapping[_Kind, list[_Message]]) -> list[_Kind]:
    """Each is one message, at a time that its variable otherwise lacks, on a grid that is its own."""
    series = {
        kind._replace(grid="", shape=()): {(message.end, message.member) for message in messages}
        for kind, messages in groups.items()
        if len(messages) > 1
    }
    return [
        kind
        for kind, (message, *others) in groups.items()
        if not others and (held := series.get(kind._replace(grid="", shape=())))
        if (message.end, message.member) not in held
    ]


def _warn_of_stray_bytes(name: str, stray: list[range], sound: int) -> None:
    places = name_some([f"{gap.start:,} to {gap.stop:,}" for gap in stray], _PLACES_SHOWN)
    warn(
        f"{name} is damaged or truncated: bytes {places}{' places' * (len(stray) > _PLACES_SHOWN)} are no "
        f"readable GRIB messages, so any steps there are left out. Its {counted(sound, 'sound message')} "
        "can be read. Copy or download it again."
    )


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
    if shape[0] * shape[1] != (points := int(message["numberOfPoints"])):
        shape = (points,)
    elif message.get("jPointsAreConsecutive"):
        shape = shape[::-1]
    if not isinstance(step_type := message.get("stepType", "instant"), str):
        raise ValueError("its period is malformed")
    return _Kind(name, level, step_type, message["name"], units, wavenumber, message["md5GridSection"], shape)


def _place(span: range, parts: tuple[range, ...], message: Any) -> _Message:
    from cfgrib.cfmessage import from_grib_date_time

    reference = from_grib_date_time(message)
    start = end = 0
    if "endStep" in message:
        message["stepUnits"] = "s"
        start, end = message["startStep:int"], message["endStep:int"]
    # ECMWF numbers its deterministic fields 0, and gives them an ensemble of none.
    number = message.get("number")
    in_ensemble = number is not None and ("typeOfEnsembleForecast" in message or message.get("totalNumber"))
    origin = tuple(message.get(f"{key}:str", "") for key in _ORIGIN_KEYS)
    times = reference, reference + start, reference + end
    return _Message(span, parts, *times, number, bool(in_ensemble), origin)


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


def _source(reader: "_Reader", name: str, kind: _Kind, messages: list[_Message]) -> SourceVariable:
    _, _, *columns, origins = zip(*messages, strict=True)
    reference, start, end, member, in_ensemble = map(np.array, columns)
    dims = ("y", "x") if len(kind.shape) == 2 else ("cell",)

    def coordinate(key: str) -> xr.Variable:
        read = partial(reader.coordinates, kind.shape, key)
        return xr.Variable(dims, PlaneArray(read, (), kind.shape, np.float64).lazily())

    attrs: dict[str, Any] = {
        "long_name": kind.long_name,
        "units": kind.units,
        "GRIB_typeOfLevel": kind.level,
        "GRIB_stepType": kind.step_type,
        **{f"GRIB_{key}": value for key, value in zip(_ORIGIN_KEYS, origins[0], strict=True)},
        "GRIB_dataType": "pf" if in_ensemble.any() else "fc",
    }
    if kind.wavenumber:
        attrs["wavelength"] = 1e6 / kind.wavenumber
    time_attrs = {"units": EPOCH, "calendar": REAL_CALENDAR}
    if kind.step_type in _CELL_METHODS and (end > start).any():
        time_attrs["bounds"] = "period"
        attrs["cell_methods"] = f"time: {_CELL_METHODS[kind.step_type]}"
    variables = {
        "valid_time": xr.Variable("message", end, time_attrs),
        "period": xr.Variable(("message", "ends"), np.stack([start, end], axis=1)),
        "step": xr.Variable("message", end - reference, {"units": "seconds"}),
        "latitude": coordinate("latitudes"),
        "longitude": coordinate("longitudes"),
    }
    if any(number is not None for number in member):
        variables["number"] = xr.Variable("message", [number or 0 for number in member])
    values = PlaneArray(partial(reader.values, kind.shape), (len(messages),), kind.shape, np.float32)
    field = xr.Variable(("message", *dims), values.lazily(), attrs)
    return SourceVariable(name, field, variables, {})


@dataclass(frozen=True)
class _Reader:
    files: CachingFileManager
    name: str
    fields: tuple[tuple[range, ...], ...]

    def values(self, shape: tuple[int, ...], index: int) -> np.ndarray:
        from cfgrib.dataset import get_values_in_order

        with self._message(index) as message:
            values = np.reshape(get_values_in_order(message, shape), shape)
            return np.where(values == message["missingValue"], np.nan, values)

    def coordinates(self, shape: tuple[int, ...], key: str) -> np.ndarray:
        """ecCodes decodes a message's values to place them, so a damaged one is passed over."""
        for index in range(len(self.fields)):
            tolerated = [InputError] * (index < len(self.fields) - 1)
            with suppress(*tolerated), self._message(index) as message:
                if (coordinates := message.get(key)) is not None:
                    return np.reshape(coordinates, shape)
                grid_type = message["gridType"]
                break
        raise InputError(
            f"{self.name} has the grid type {grid_type} and no latitudes and longitudes. {GRID_APART}"
        )

    @contextmanager
    def _message(self, index: int) -> Iterator[Any]:
        parts = self.fields[index]
        with _ECCODES_LOCK, reporting_damage(f"The message at byte {parts[0].start:,} of {self.name}"):
            yield _decoder(read_field(self.files.acquire(), parts))
