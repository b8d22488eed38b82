"""GOES ABI files: level 1b radiances as brightness temperature, and flagged pixels as missing."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from tcdetect.fields.packing import Packing, unpacked
from tcdetect.fields.plane_array import PlaneArray
from tcdetect.fields.source_variable import SourceVariable, text_of
from tcdetect.notices import warn

# The attribute that marks a temperature as made from radiances.
FROM_RADIANCES = "from_radiances"

_RADIANCE = "toa_outgoing_radiance_per_unit_wavenumber"
_PLANCK = ("planck_fk1", "planck_fk2", "planck_bc1", "planck_bc2")
# Planck's second radiation constant in µm K. Divided by the band's wavelength, it is `planck_fk2`.
_SECOND_CONSTANT = 14387.77
# The other two flags are "good" and "conditionally usable".
_UNUSABLE = r"(out_of_range|no_value)_pixels?_qf|focal_plane_temperature_threshold_exceeded_qf"
_NOTABLE_SHARE = 0.01
_PACKING_ATTRS = ("scale_factor", "add_offset", "_Unsigned", "_FillValue", "missing_value")


def calibrated(source: SourceVariable) -> SourceVariable:
    """The same source, unless it has ABI's quality flags or Planck constants. No plane is read."""
    field = source.field
    constants, (flags, unusable) = _planck_constants(source), _quality_flags(source)
    if field.ndim < 2 or not (constants or unusable):
        return source
    attrs: dict[Any, Any] = {key: value for key, value in field.attrs.items() if key not in _PACKING_ATTRS}
    attrs |= {key: text for key in ("coordinates", "grid_mapping") if (text := text_of(field, key))}
    if constants:
        attrs |= {"units": "K", "standard_name": "toa_brightness_temperature", FROM_RADIANCES: 1}
        attrs["wavelength"] = _SECOND_CONSTANT / float(constants[1].max())
    others = [each.squeeze(set(each.dims) - set(field.dims)) for each in (flags, *constants)]
    derived = _plane_by_plane(partial(_calibrate, source.name, Packing.of(field), unusable), field, *others)
    derived.attrs = attrs
    return replace(source, field=derived)


def _planck_constants(source: SourceVariable) -> list[xr.Variable]:
    """All four, or none. Those of a visible band are missing values."""
    if source.text("standard_name") != _RADIANCE or not source.variables.keys() >= set(_PLANCK):
        return []
    stored = [source.variables[name] for name in _PLANCK]
    constants = [xr.Variable(each.dims, unpacked(each).astype(np.float32)) for each in stored]
    return constants if (constants[1] > 0).all() else []


def _quality_flags(source: SourceVariable) -> tuple[xr.Variable, list[int]]:
    """The field's flags, and those of their values that mark a pixel as unusable."""
    for name in text_of(source.field, "ancillary_variables").split():
        if (flags := source.variables.get(name)) is not None and flags.sizes == source.field.sizes:
            values, meanings = np.ravel(flags.attrs.get("flag_values", ())), text_of(flags, "flag_meanings")
            marked = zip(values.tolist(), meanings.split(), strict=False)
            return flags, [value for value, meaning in marked if re.fullmatch(_UNUSABLE, meaning)]
    return xr.Variable((), 0), []


def _calibrate(
    name: str,
    packing: Packing,
    unusable: list[int],
    stored: np.ndarray,
    flags: np.ndarray,
    *planck: np.ndarray,
) -> np.ndarray:
    values = packing.unpack(stored, np.float32)
    for flag in unusable:
        # Space has no value and no flag.
        if (flagged := flags == flag).any():
            if np.count_nonzero(~np.isnan(values[flagged])) > _NOTABLE_SHARE * values.size:
                warn(f"The quality flags of {name} mark pixels as unusable. They count as missing.")
            values[flagged] = np.nan
    if planck:
        fk1, fk2, bc1, bc2 = planck
        values[values <= 0] = np.nan
        # In place, since a full disk has 29 million pixels.
        np.log1p(np.divide(fk1, values, out=values), out=values)
        np.divide(fk2, values, out=values)
        values -= bc1
        values /= bc2
    return values


def _plane_by_plane(
    compute: Callable[..., np.ndarray], field: xr.Variable, *others: xr.Variable
) -> xr.Variable:
    """`compute` of the variables' values, as lazy as the field is."""
    if field.chunks:
        return xr.apply_ufunc(compute, field, *others, dask="parallelized", output_dtypes=[np.float32])
    widest = sorted(field.dims, key=field.sizes.__getitem__)[-2:]
    plane, leading = ([dim for dim in field.dims if (dim in widest) == wanted] for wanted in (True, False))
    read = partial(_computed, compute, (field, *others), leading, plane)
    shapes = (tuple(field.sizes[dim] for dim in dims) for dims in (leading, plane))
    return xr.Variable((*leading, *plane), PlaneArray(read, next(shapes), next(shapes), np.float32).lazily())


def _computed(
    compute: Callable[..., np.ndarray],
    variables: tuple[xr.Variable, ...],
    leading: list[Any],
    plane: list[Any],
    *index: int,
) -> np.ndarray:
    place = dict(zip(leading, index, strict=True))
    cuts = (variable.isel(place, missing_dims="ignore") for variable in variables)
    return compute(*(xr.Variable(cut.dims, cut.values).set_dims(plane).values for cut in cuts))
