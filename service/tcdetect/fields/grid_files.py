"""Cell positions from a file of their own, as ICON and MPAS keep them."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.coordinates import Placement
from tcdetect.fields.formats import open_sources
from tcdetect.fields.source_variable import SourceVariable

# By name, since ICON's grid files also place edges and vertices, under the same standard names.
_CENTRES = (
    ("clat", "clon"),
    ("latcell", "loncell"),
    ("grid_center_lat", "grid_center_lon"),
    ("lat", "lon"),
    ("latitude", "longitude"),
)


def placement_from(path: Path, source: SourceVariable, time_dims: set[Hashable]) -> Placement:
    """Raises InputError unless the file has the field's number of cells, and its UUID if both state one."""
    sources, close = open_sources(path)
    try:
        found = {each.name.lower(): each for each in sources if each.field.ndim == 1}
        if not (names := next((pair for pair in _CENTRES if found.keys() >= set(pair)), None)):
            raise InputError(
                f"{path.name} has no list of cell centres; expected clat and clon, latCell and lonCell, or "
                "lat and lon. Give ⟦grid⟧ the model's grid file."
            )
        dim = _matching_dim(path.name, source, [found[name] for name in names], time_dims)
        centres = {name: found[name].field for name in names}
        loaded = {name: xr.Variable(dim, each.values, each.attrs) for name, each in centres.items()}
    finally:
        close()
    return Placement(replace(source, variables=loaded), (dim,), *names, None)


def _matching_dim(
    name: str, source: SourceVariable, centres: list[SourceVariable], time_dims: set[Hashable]
) -> Hashable:
    wanted, given = _uuid({**source.attrs, **source.field.attrs}), _uuid(centres[0].attrs)
    if wanted and given and wanted != given:
        raise InputError(
            f"{source.name} lies on the grid with the UUID {wanted}, and {name} has {given}. Give ⟦grid⟧ the "
            "file that the model ran with."
        )
    sizes = {dim: size for dim, size in source.field.sizes.items() if dim not in time_dims}
    cells = max(sizes.values(), default=0)
    if any(each.field.size != cells for each in centres):
        raise InputError(
            f"{name} has {centres[0].field.size:,} cells, and {source.name} has {cells:,} along its longest "
            "axis; expected the same. Give ⟦grid⟧ the file that the model ran with."
        )
    return max(sizes, key=sizes.__getitem__)


def _uuid(attrs: Mapping[Hashable, Any]) -> str:
    """ICON's, as hexadecimal digits. Empty if it is absent, or is GRIB's zeros."""
    digits = re.sub(
        r"[^0-9a-f]", "", str(attrs.get("uuidOfHGrid", attrs.get("GRIB_uuidOfHGrid", ""))).lower()
    )
    return digits if digits.strip("0") else ""
