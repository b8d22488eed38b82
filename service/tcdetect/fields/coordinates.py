"""Finding where a field's cells lie, under the names `lat` and `lon`, or `y`, `x` and `crs`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from cf_xarray.criteria import coordinate_criteria

from tcdetect.errors import InputError
from tcdetect.fields.packing import unpacked
from tcdetect.fields.source_variable import SourceVariable, text_of

# Names by axis, for files that carry no CF metadata.
_NAMES = {
    "latitude": ("lat", "latitude", "xlat", "xlat_m", "clat", "latcell", "lats", "nav_lat", "grid_yt"),
    "longitude": ("lon", "longitude", "xlong", "xlong_m", "clon", "loncell", "lons", "nav_lon", "grid_xt"),
    "y": ("y", "rlat"),
    "x": ("x", "rlon"),
}
_STANDARD_NAMES = {
    "latitude": ("latitude",),
    "longitude": ("longitude",),
    "y": ("projection_y_coordinate", "projection_y_angular_coordinate", "grid_latitude"),
    "x": ("projection_x_coordinate", "projection_x_angular_coordinate", "grid_longitude"),
}
_ALWAYS_RADIANS = ("latcell", "loncell")
_KILOMETRES = ("km", "kilometer", "kilometers", "kilometre", "kilometres")
_SATELLITE_HEIGHT = "perspective_point_height"
_SAME_DEGREES = 1e-4
_ATTRS = {
    "lat": {"standard_name": "latitude", "units": "degrees_north"},
    "lon": {"standard_name": "longitude", "units": "degrees_east"},
}


@dataclass(frozen=True)
class Placement:
    """The variables that place the cells. Finding them reads no values."""

    source: SourceVariable
    dims: tuple[Hashable, ...]
    north: str
    east: str
    mapping: dict[Any, Any] | None

    def load(self) -> tuple[dict[Hashable, Hashable], dict[str, xr.Variable]]:
        """The horizontal dimensions in their new order with their new names, and the coordinates."""
        if self.mapping is not None:
            return self._projected(self.mapping)
        lat, lon = self._degrees(self.north), self._degrees(self.east)
        if lat.dims == lon.dims and lat.ndim == 2:
            lat, lon = _as_axes(lat, lon)
        if lat.ndim == lon.ndim == 1 and lat.dims != lon.dims:
            if not ((abs(lat) <= 90.01).all() and (abs(lon) <= 720).all()):
                raise InputError(
                    f"{self.north} and {self.east} run over {_extent(lat)} and {_extent(lon)}; expected "
                    "degrees of latitude and longitude, none missing. Correct them, or add a grid_mapping "
                    "if they are projected."
                )
            axes = {"lat": lat, "lon": lon}
            return {axis.dims[0]: name for name, axis in axes.items()}, {
                name: xr.Variable(name, axis.values, _ATTRS[name]) for name, axis in axes.items()
            }
        sizes = {dim: self.source.field.sizes[dim] for dim in self.dims}
        on_earth = (abs(lat) <= 90.01) & (abs(lon) <= 720)
        names: dict[Hashable, Hashable] = {dim: f"{dim}_index" if dim in _ATTRS else dim for dim in self.dims}
        return names, {
            name: xr.Variable(names.values(), angle.where(on_earth).set_dims(sizes).values, _ATTRS[name])
            for name, angle in (("lat", lat), ("lon", lon))
        }

    def _degrees(self, name: str) -> xr.Variable:
        variable = self.source.variables[name]
        repeats = [dim for dim in variable.dims if dim not in self.dims]
        first = variable.isel(dict.fromkeys(repeats, 0))
        values = unpacked(first)
        last = variable.isel(dict.fromkeys(repeats, -1))
        if repeats and not np.allclose(values, unpacked(last), equal_nan=True):
            raise InputError(
                f"{name} changes with time, as in a moving nest; expected one grid. Give one step at a time."
            )
        units = text_of(variable, "units").lower()
        radians = units.startswith("rad") if units else name.lower() in _ALWAYS_RADIANS
        return xr.Variable(first.dims, np.degrees(values) if radians else values)

    def _projected(self, mapping: dict[Any, Any]) -> tuple[dict[Hashable, Hashable], dict[str, xr.Variable]]:
        coords = {"crs": xr.Variable((), 0, mapping)}
        for axis, name in (("y", self.north), ("x", self.east)):
            variable = self.source.variables[name]
            values, units = unpacked(variable), text_of(variable, "units").lower()
            scale = 1000 if units in _KILOMETRES else 1
            # A geostationary imager's coordinates are scan angles.
            if _SATELLITE_HEIGHT in mapping and ("rad" in units or np.abs(values).max() < 1):
                scale = mapping[_SATELLITE_HEIGHT] * (1e-6 if units.startswith("micro") else 1)
            attrs = {"units": units if units.startswith("deg") else "m"}
            coords[axis] = xr.Variable(axis, values * scale, attrs)
        return dict(zip(self.dims, ("y", "x"), strict=True)), coords


def find_placement(source: SourceVariable, time_dims: set[Hashable]) -> Placement:
    """Latitudes and longitudes if there are any, and otherwise a projection."""
    companions = source.companions()

    def dims_of(*names: str) -> tuple[Hashable, ...]:
        dims = (dim for name in names for dim in source.variables[name].dims if dim not in time_dims)
        return tuple(dict.fromkeys(dims))

    def find(axis: str) -> str | None:
        names = [name for name, other in companions.items() if dims_of(name) and _is(axis, name, other)]
        # Beside true coordinates, a cubed sphere has nominal ones with fewer dimensions.
        names.sort(key=lambda name: (-len(dims_of(name)), name.lower() not in _NAMES[axis]))
        return next(iter(names), None)

    lat, lon, y, x = map(find, ("latitude", "longitude", "y", "x"))
    geographic = Placement(source, dims_of(lat, lon), lat, lon, None) if lat and lon else None
    mapping = source.variables.get(text_of(source.field, "grid_mapping").partition(":")[0])
    if mapping is not None and y and x and len(dims_of(y, x)) == 2:
        # Only the projection tells where a satellite's limb is.
        from_space = _SATELLITE_HEIGHT in mapping.attrs and lat and len(dims_of(lat)) == 2
        if geographic is None or from_space:
            return Placement(source, dims_of(y, x), y, x, dict(mapping.attrs))
    if geographic is None:
        raise InputError(
            f"{source.name} has the dimensions {', '.join(map(str, source.field.dims))} and no latitude and "
            "longitude; expected those, or x and y with a grid_mapping. If the grid is in another file, copy "
            "it in (cdo setgrid,GRID.nc IN OUT, or ncks -A). In Python, pass the whole Dataset."
        )
    return geographic


def _is(axis: str, name: str, variable: xr.Variable) -> bool:
    if variable.dtype.kind not in "iuf":
        return False
    for other, standard_names in _STANDARD_NAMES.items():
        if text_of(variable, "standard_name") in standard_names:
            return other == axis
    if axis in ("x", "y"):
        return name.lower() in _NAMES[axis] or text_of(variable, "axis").lower() == axis
    return name.lower() in _NAMES[axis] or text_of(variable, "units") in coordinate_criteria[axis]["units"]


def _as_axes(lat: xr.Variable, lon: xr.Variable) -> tuple[xr.Variable, xr.Variable]:
    """One latitude for each row and one longitude for each column, if that is all that they hold."""
    for row, column in (lat.dims, lat.dims[::-1]):
        rows, columns = lat.isel({column: 0}), lon.isel({row: 0})
        if (abs(lat - rows) < _SAME_DEGREES).all() and (abs(lon - columns) < _SAME_DEGREES).all():
            return rows, columns
    return lat, lon


def _extent(axis: xr.Variable) -> str:
    return f"{axis.values.min():.6g} to {axis.values.max():.6g}"
