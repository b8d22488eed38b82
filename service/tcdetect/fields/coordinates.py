"""Finding where a field's cells lie, under the names `lat` and `lon`, or `y`, `x` and `crs`."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.grids.limb import in_view, satellite_of
from tcdetect.fields.healpix_cells import HealpixCells
from tcdetect.fields.packing import unpacked
from tcdetect.fields.source_variable import GRID_APART, SourceVariable, text_of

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
_CF_UNITS = {"latitude": "degrees?(_north|_?N)", "longitude": "degrees?(_east|_?E)"}
_ALWAYS_RADIANS = ("latcell", "loncell")
_KILOMETRES = ("km", "kilometer", "kilometers", "kilometre", "kilometres")
_SATELLITE_HEIGHT = "perspective_point_height"
_SAME_DEGREES = 1e-4
_TIMES_COMPARED = 5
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

    @cached_property
    def moves_along(self) -> Hashable | None:
        """The time axis along which the cells move. WRF repeats a fixed grid's coordinates along it too."""
        for variable in (self.source.variables[name] for name in (self.north, self.east)):
            for dim in (dim for dim in variable.dims if dim not in self.dims and variable.sizes[dim] > 1):
                _, *later = np.unique(np.linspace(0, variable.sizes[dim] - 1, _TIMES_COMPARED).astype(int))
                first = unpacked(variable.isel({dim: 0}))
                others = (unpacked(variable.isel({dim: time})) for time in later)
                if not all(np.allclose(first, other, equal_nan=True) for other in others):
                    return dim
        return None

    def load(self, time: int = 0) -> tuple[dict[Hashable, Hashable], dict[str, xr.Variable]]:
        """The horizontal dimensions in their new order with their new names, and the coordinates.

        `time` is a place along `moves_along`.
        """
        if self.mapping is not None:
            return self._projected(self.mapping)
        lat, lon = self._degrees(self.north, time), self._degrees(self.east, time)
        if lat.dims == lon.dims and lat.ndim == 2 and not self.moves_along:
            lat, lon = _as_axes(lat, lon)
        if lat.ndim == lon.ndim == 1 and lat.dims != lon.dims and not self.moves_along:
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
        north, east = (angle.where(on_earth).set_dims(sizes).values for angle in (lat, lon))
        if north.ndim == 2 and (satellite := satellite_of(north, east)) is not None:
            north = np.where(in_view(north, east, satellite), north, np.nan)
        return names, {
            name: xr.Variable(names.values(), angle, _ATTRS[name])
            for name, angle in (("lat", north), ("lon", east))
        }

    def _degrees(self, name: str, time: int) -> xr.Variable:
        variable = self.source.variables[name]
        repeats = [dim for dim in variable.dims if dim not in self.dims]
        plane = variable.isel({dim: time if dim == self.moves_along else 0 for dim in repeats})
        values = unpacked(plane)
        units = text_of(variable, "units").lower()
        radians = units.startswith("rad") if units else name.lower() in _ALWAYS_RADIANS
        return xr.Variable(plane.dims, np.degrees(values) if radians else values)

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


def find_placement(source: SourceVariable, time_dims: set[Hashable]) -> Placement | HealpixCells:
    """HEALPix, latitudes and longitudes, or a projection: the first of these that the field has."""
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
    # A crs may outlive regridding, or a selection that left only latitudes and longitudes.
    healpix = HealpixCells.find(source, time_dims)
    if healpix and (geographic is None or (geographic.dims == healpix.dims and healpix.are_numbered)):
        return healpix
    mapping = source.variables.get(text_of(source.field, "grid_mapping").partition(":")[0])
    if mapping is not None and y and x and len(dims_of(y, x)) == 2:
        # The projection tells exactly where a satellite's limb is.
        from_space = _SATELLITE_HEIGHT in mapping.attrs and lat and len(dims_of(lat)) == 2
        if geographic is None or from_space:
            return Placement(source, dims_of(y, x), y, x, dict(mapping.attrs))
    if geographic is None:
        raise InputError(
            f"{source.name} has the dimensions {', '.join(map(str, source.field.dims))} and no latitude and "
            f"longitude; expected those, or x and y with a grid_mapping. {GRID_APART} "
            "In Python, pass the whole Dataset."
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
    return name.lower() in _NAMES[axis] or bool(re.fullmatch(_CF_UNITS[axis], text_of(variable, "units")))


def _as_axes(lat: xr.Variable, lon: xr.Variable) -> tuple[xr.Variable, xr.Variable]:
    """One latitude for each row and one longitude for each column, if that is all that they hold."""
    for row, column in (lat.dims, lat.dims[::-1]):
        rows, columns = lat.isel({column: 0}), lon.isel({row: 0})
        if (abs(lat - rows) < _SAME_DEGREES).all() and (abs(lon - columns) < _SAME_DEGREES).all():
            return rows, columns
    return lat, lon


def _extent(axis: xr.Variable) -> str:
    return f"{axis.values.min():.6g} to {axis.values.max():.6g}"
