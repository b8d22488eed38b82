"""The ensemble member of each stored plane."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from tcdetect.fields.source_variable import SourceVariable, strings_of
from tcdetect.fields.time.axes import first_named, own_dims, time_dims

_NAMES = (
    "reali[sz]ation",
    "member",
    "number",
    r"ens\d*|ensemble\d*|ens(emble)?_?member|member_id|mem|perturbation_?number",
)
# In lower case: CMIP6's, CORDEX's, CMIP5's, and GRIB's as converters keep them.
_LABEL_KEYS = ("variant_label", "driving_model_ensemble_member", "member_id", "ensemble_member")
_INDEX_KEYS = ("realization_index", "realization")
_GRIB_KEYS = ("grib_perturbationnumber", "grib_number")
_FIRST_VARIANT = r"r1i1p1(f\d+)?"


class Members(NamedTuple):
    """`places` gives the place in `labels` of each entry along `dims`."""

    labels: np.ndarray | None = None
    dims: tuple[Hashable, ...] = ()
    places: np.ndarray = np.array(0)
    # The label of a field that has no members unless others join it: ERA5 and a model's only run have one.
    first: Any = None


def find_members(source: SourceVariable, sizes: dict[Hashable, int]) -> Members:
    """`sizes` are the dimensions that are not horizontal."""
    candidates = {str(dim): xr.Variable(dim, np.arange(size)) for dim, size in sizes.items()}
    candidates |= {
        name: other
        for name, other in source.variables.items()
        if len(own_dims(other)) <= 1 and set(own_dims(other)) <= set(sizes)
    }
    along = {name: other for name, other in candidates.items() if own_dims(other)}
    if name := first_named(along, _NAMES):
        dims, labels = own_dims(along[name]), _labels(along[name])
        if dims[0] not in time_dims(source):
            return Members(labels, dims, np.arange(labels.size))
        labels, index = np.unique(labels, return_inverse=True)
        return Members(labels, dims, index) if labels.size > 1 else _lone(source, name, labels[0])
    # A member that the user selected from an opened field is meant to have no axis.
    if "source_variable" in source.field.attrs:
        return Members(first=source.field.attrs.get("first_member"))
    if name := first_named(candidates, _NAMES):
        return _lone(source, name, _labels(candidates[name]).item())
    attrs = {str(key).lower(): value for key, value in {**source.attrs, **source.field.attrs}.items()}
    for key in _LABEL_KEYS + _INDEX_KEYS + _GRIB_KEYS:
        if np.size(attrs.get(key, ())) == 1 and (label := str(np.ravel(attrs[key])[0]).strip()):
            if key == "realization" and "physics_version" in attrs:
                label = f"r{label}i{attrs.get('initialization_method', 1)}p{attrs['physics_version']}"
            return _lone(source, key, int(label) if label.isdecimal() else label, in_attribute=True)
    return Members()


def is_in_ensemble(source: SourceVariable) -> bool:
    """Whether GRIB's keys say so."""
    has_several = source.text("GRIB_totalNumber") not in ("", "0", "1")
    return has_several or source.text("GRIB_dataType") in ("cf", "pf")


def _labels(variable: xr.Variable) -> np.ndarray:
    return strings_of(variable) if variable.dtype.kind == "S" else variable.values


def _lone(source: SourceVariable, name: str, label: Any, in_attribute: bool = False) -> Members:
    if label != label:
        return Members()
    if name.lower() in ("number", *_GRIB_KEYS):
        is_first = label == 0 and not is_in_ensemble(source)
    else:
        is_first = in_attribute and (label == 1 or bool(re.fullmatch(_FIRST_VARIANT, str(label))))
    return Members(first=np.array(label).item()) if is_first else Members(np.array([label]))
