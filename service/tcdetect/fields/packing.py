"""From stored numbers to values: scale, offset, and every way of marking a value as missing."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from tcdetect.bands import in_bands
from tcdetect.notices import warn

# What NetCDF leaves where nothing was written. Bytes have no default, since every value may be data.
_FLOAT_FILL = 9.969209968386869e36
_DEFAULT_FILLS = {
    "i2": -32767,
    "u2": 65535,
    "i4": 1 - 2**31,
    "u4": 2**32 - 1,
    "f4": _FLOAT_FILL,
    "f8": _FLOAT_FILL,
}
_UNBOUNDED = 2**61
_MOST_FLAGS, _SAMPLE = 3, 20_000
_SCALING = {"scale_factor": 1.0, "add_offset": 0.0}


@dataclass(frozen=True)
class Packing:
    """`fills`, `low` and `high` are in terms of the numbers that the variable holds."""

    scale: float
    offset: float
    unsigned: bool
    fills: tuple[float, ...]
    tolerance: float = 0.0
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def of(cls, variable: xr.Variable) -> "Packing":
        """Works on a variable as stored, and on one that xarray has already scaled."""
        told = {**variable.encoding, **variable.attrs}
        stored = np.dtype(variable.encoding.get("dtype", variable.dtype))
        scale, offset = ([*_numbers(told.get(key, neutral)), neutral][0] for key, neutral in _SCALING.items())
        unsigned = str(told.get("_Unsigned")).lower() == "true" and stored.kind == "i"

        def as_stored(marks: np.ndarray) -> np.ndarray:
            return marks % 2 ** (8 * stored.itemsize) if unsigned else marks

        default = () if "_FillValue" in told or unsigned else _DEFAULT_FILLS.get(stored.str[1:], ())
        marks = (variable.attrs.get("_FillValue", ()), told.get("missing_value", ()), default)
        fills = as_stored(np.concatenate([_numbers(mark) for mark in marks]))
        fills = np.unique(fills[np.isfinite(fills)])

        # Arithmetic in xarray keeps attributes and drops the encoding, and then a range is stale.
        valid = _valid_range(variable) if "dtype" in variable.encoding else None
        if valid is None:
            ends = np.array([-np.inf, np.inf])
        elif valid.dtype.kind == "f" and stored.kind != "f":
            ends = np.sort((valid - offset) / scale) + np.array([-0.5, 0.5])
        else:
            ends = as_stored(valid.astype(float))

        if _SCALING.keys() & variable.encoding.keys():
            margin = abs(scale) / 2 * (stored.kind != "f")
            low, high = np.sort(ends * scale + offset)
            return cls(1.0, 0.0, False, tuple(fills * scale + offset), margin, low - margin, high + margin)
        return cls(float(scale), float(offset), unsigned, tuple(fills), 0.0, *ends)

    def unpack(self, stored: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """A new array, NaN where missing."""
        if self.unsigned and stored.dtype.kind == "i":
            stored = stored.view(stored.dtype.str.replace("i", "u"))
        values = np.empty(stored.shape, dtype)
        whole, out = np.atleast_1d(stored, values)
        in_bands(lambda band: self._unpack_band(whole[band], out[band]), out)
        if np.isfinite([self.low, self.high]).any():
            invalid = ((stored < float(self.low)) | (stored > float(self.high))) & ~np.isnan(values)
            if self._is_stale(stored[invalid], int(np.count_nonzero(~np.isnan(values)))):
                warn("The file's valid_range excludes ordinary values, so it is out of date and was ignored.")
            else:
                values[invalid] = np.nan
        return values

    def _unpack_band(self, stored: np.ndarray, values: np.ndarray) -> None:
        values[...] = stored
        if self.scale != 1:
            values *= self.scale
        if self.offset:
            values += self.offset
        for fill in self.fills:
            # As a Python number, a fill is compared in the data's own precision.
            mark = int(fill) if stored.dtype.kind != "f" and fill.is_integer() else float(fill)
            with np.errstate(over="ignore"):
                missing = abs(stored - mark) <= self.tolerance if self.tolerance else stored == mark
            if missing.any():
                np.copyto(values, np.nan, where=missing)

    def _is_stale(self, excluded: np.ndarray, present: int) -> bool:
        """A range that outlived a change of unit cuts through the weather. A true one excludes flags."""
        levels = np.unique(excluded[:: excluded.size // _SAMPLE + 1]).astype(float)
        ends = [end for end in (self.low, self.high) if abs(end) < _UNBOUNDED]
        reach = np.ptp(ends) / 2 if len(ends) == 2 else abs(sum(ends)) / 2
        nearby = (levels > self.low - reach) & (levels < self.high + reach)
        return bool((levels.size if excluded.size == present else nearby.sum()) > _MOST_FLAGS)


def unpacked(variable: xr.Variable) -> np.ndarray:
    """A coordinate's values. Its valid range is ignored, as it often outlives a change of longitudes."""
    return replace(Packing.of(variable), low=-np.inf, high=np.inf).unpack(variable.values, np.float64)


def _numbers(attribute: object) -> np.ndarray:
    try:
        return np.array(attribute, float, ndmin=1)
    except ValueError:
        return np.array([np.nan])


def _valid_range(variable: xr.Variable) -> np.ndarray | None:
    attrs = variable.attrs
    if "valid_range" in attrs:
        ends = np.asarray(attrs["valid_range"])
    elif attrs.keys() & {"valid_min", "valid_max"}:
        ends = np.array([attrs.get("valid_min", -(2**62)), attrs.get("valid_max", 2**62 - 1)])
    else:
        return None
    return ends if ends.shape == (2,) and ends.dtype.kind in "iuf" else None
