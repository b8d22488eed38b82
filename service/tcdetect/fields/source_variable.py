"""One variable as its maker wrote it, whatever the format."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

GRID_APART = (
    "If the cells are in a grid file, name it with ⟦grid⟧, or for an upload copy them in: "
    "cdo -f nc4 setgrid,GRID.nc IN OUT.nc."
)

_LONGEST_TEXT = 256


@dataclass(frozen=True)
class SourceVariable:
    """A variable with the other variables and the global attributes that may describe it."""

    name: str
    field: xr.Variable
    variables: Mapping[str, xr.Variable]
    attrs: Mapping[Hashable, Any]

    def text(self, *keys: str) -> str:
        """Some of the field's attributes as one lower-case string."""
        return " ".join(text_of(self.field, key) for key in keys).strip().lower()

    def companions(self) -> dict[str, xr.Variable]:
        """The variables that could be coordinates, because they have no dimension that the field lacks."""
        dims = set(self.field.dims)
        return {
            name: other
            for name, other in self.variables.items()
            if name != self.name and set(other.dims) <= dims
        }


# A file's variables, and a function that closes it.
Opened = tuple[list[SourceVariable], Callable[[], None]]


def text_of(variable: xr.Variable, key: str) -> str:
    """An attribute, which xarray may have moved to the encoding, or an empty string."""
    return str(variable.attrs.get(key, variable.encoding.get(key, ""))).strip()


def number_in(attrs: Mapping[Hashable, Any], key: str) -> float:
    """An attribute, or NaN if it is absent or is not one number."""
    try:
        return float(np.asarray(attrs[key]).item())
    except (KeyError, TypeError, ValueError):
        return np.nan


def is_characters(variable: xr.Variable) -> bool:
    """Whether its last dimension spells out strings, as in WRF's `Times`."""
    return variable.dtype == "S1" and variable.ndim > 0 and variable.shape[-1] <= _LONGEST_TEXT


def strings_of(variable: xr.Variable) -> np.ndarray:
    """The text of a variable of bytes or characters."""
    values = variable.values
    if is_characters(variable):
        values = np.ascontiguousarray(values).view(f"S{values.shape[-1]}")[..., 0]
    return np.char.strip(np.char.decode(values, "latin-1"))


def sources_among(
    variables: Mapping[Hashable, xr.Variable], attrs: Mapping[Hashable, Any]
) -> list[SourceVariable]:
    """Every numeric variable that is not an axis."""
    named = {str(name): variable for name, variable in variables.items()}
    return [
        SourceVariable(name, variable, named, attrs)
        for name, variable in named.items()
        if variable.ndim and name not in variable.dims and variable.dtype.kind in "iuf"
    ]
