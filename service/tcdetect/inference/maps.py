"""Scores as a CF dataset."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tcdetect import __version__
from tcdetect.calendars import hours_between
from tcdetect.fields import regridder_for
from tcdetect.fields.formats.deflated import LEAST_BYTES, write_netcdf
from tcdetect.fields.nests import SWEPT, is_moving, swept_region
from tcdetect.files import atomic_path, netcdf_name
from tcdetect.grades import GRADE_FLOORS_KNOTS, one_minute_wind
from tcdetect.inference.bundle import GRAPH_FILE
from tcdetect.inference.manifest import Manifest, Thresholds
from tcdetect.lattice import Region
from tcdetect.outputs import ATTRIBUTES, CYCLONE_CODE, FORECAST_START, LEAD_HOURS

FORMAT_VERSION = 1
_FLAGS = ("detected", "grade")
_SOURCE = f"tcdetect {__version__}"


@dataclass(frozen=True)
class MapLayout:
    """All that maps take from a field, but its values. Small enough to pass between processes."""

    region: Region
    # Of those in the region, how many lie within the field's outline. A nest's are counted as it is scored.
    windows: int | np.ndarray
    steps: dict[Hashable, int]  # the sizes of time and, if there is one, member
    coords: dict[Hashable, np.ndarray]
    attrs: dict[str, Any]
    starts: np.ndarray | None = None  # of a forecast, for each time

    @classmethod
    def of(cls, olr: xr.DataArray) -> "MapLayout":
        if is_moving(olr):
            region, bounds, windows = swept_region(olr), olr.attrs[SWEPT], 0
        else:
            regrid = regridder_for(olr)
            region, bounds, windows = regrid.region, regrid.bounds, int(regrid.inside.sum())
        steps: dict[Hashable, int] = {
            dim: size for dim, size in olr.sizes.items() if dim in ("time", "member")
        }
        attrs = {
            # A file's name need not be UTF-8, and an attribute must.
            "input": (olr.attrs.get("source") or "an array in memory").encode(errors="replace").decode(),
            "input_variable": olr.attrs["source_variable"],
            "input_units": olr.attrs["source_units"],
            "input_conversion": olr.attrs["conversion"],
            "input_averaging_hours": olr.attrs["averaging_hours"],
            "input_south_north_west_east": list(bounds),
        }
        coords = {dim: olr[dim].to_numpy() for dim in steps if dim in olr.coords}
        is_forecast = FORECAST_START in olr.coords and olr[FORECAST_START].dims in ((), ("time",))
        starts = np.resize(olr[FORECAST_START].to_numpy(), steps["time"]) if is_forecast else None
        return cls(region, windows, steps, coords, attrs, starts)


def with_forecast(maps: xr.Dataset, starts: np.ndarray) -> xr.Dataset:
    """The same maps with the coordinates of a forecast, given the date of its start for each time."""
    along_time = {FORECAST_START: starts, LEAD_HOURS: hours_between(starts, maps["time"].to_numpy())}
    encoding = {"dtype": "float64", "_FillValue": None}
    return maps.assign_coords(
        {name: xr.Variable("time", values, ATTRIBUTES[name], encoding) for name, values in along_time.items()}
    )


def interpret(scores: Any, manifest: Manifest) -> dict[str, Any]:
    """Name the graph's channels, which are the first axis of a NumPy or Dask array. Add stage and grade."""
    layers = manifest.channels.named(scores)
    stage = stage_at(layers, manifest.thresholds)
    flags = {
        "detected": stage,
        "grade": np.maximum(layers["grade_probability"].argmax(axis=0), stage == CYCLONE_CODE),
    }
    if "wind" in layers:
        layers |= _winds_within_grade(layers, flags["grade"])
    unscored = np.isnan(layers["probability"])
    return layers | {
        name: np.where(unscored, np.nan, flag).astype(np.float32) for name, flag in flags.items()
    }


def stage_at(layers: Any, thresholds: Thresholds) -> Any:
    """The code of the stage that each window's two probabilities reach."""
    is_cyclone = layers["cyclone_probability"] >= thresholds.cyclone_probability
    return np.where(is_cyclone, CYCLONE_CODE, layers["probability"] >= thresholds.probability)


def _winds_within_grade(layers: dict[str, Any], grade: Any) -> dict[str, Any]:
    """The networks estimate the class and the knots apart, and near a boundary the two can disagree."""
    floors = one_minute_wind(GRADE_FLOORS_KNOTS, 10).astype(np.float32)
    wind = layers["wind"]
    for higher, floor in enumerate(floors, 1):
        wind = np.where(grade >= higher, np.maximum(wind, floor), np.minimum(wind, floor - np.float32(0.1)))
    low, high = np.minimum(layers["wind_low"], wind), np.maximum(layers["wind_high"], wind)
    return {"wind": wind, "wind_low": low, "wind_high": high}


def build_maps(scores: Any, layout: MapLayout, manifest: Manifest, precision: str) -> xr.Dataset:
    """`scores` is a NumPy or Dask array of (*steps, channel, row, column)."""
    layers = interpret(np.moveaxis(scores, -3, 0), manifest)
    variables = {name: ([*layout.steps, "lat", "lon"], layer) for name, layer in layers.items()}
    variables["grade_probability"] = (
        [*layout.steps, "grade_class", "lat", "lon"],
        np.moveaxis(layers["grade_probability"], 0, -3),
    )
    scored = np.isfinite(layers["probability"]).sum(axis=(-2, -1))
    variables["scored_fraction"] = (list(layout.steps), (scored / layout.windows).astype(np.float32))
    classes = ATTRIBUTES["grade_class"]["flag_values"]
    places = {"lat": layout.region.lat, "lon": layout.region.lon}
    maps = xr.Dataset(variables, {"grade_class": classes, **layout.coords, **places})
    for name, variable in maps.variables.items():
        variable.attrs = dict(ATTRIBUTES.get(str(name), {}))
        if name in maps.coords:
            variable.encoding = {"_FillValue": None}
        else:
            variable.encoding = {"zlib": True, "complevel": 1, "shuffle": True}
            if name in _FLAGS:
                variable.encoding |= {"dtype": "int8", "_FillValue": -1}
    if "time" in maps.coords:
        # CF 1.8 has no 64-bit integers, which xarray would choose.
        maps["time"].encoding["dtype"] = "float64"
        maps = maps if layout.starts is None else with_forecast(maps, layout.starts)
    if "member" in maps.coords:
        _encode_members(maps.variables["member"])
    return maps.assign_attrs(
        Conventions="CF-1.8",
        title="Tropical cyclones and their precursors",
        source=_SOURCE,
        history=f"Scored by {_SOURCE} with the model {manifest.name}",
        format_version=FORMAT_VERSION,
        model=manifest.name,
        precision=precision,
        model_sha256=manifest.sha256[GRAPH_FILE],
        threshold_recall=manifest.thresholds.recall or np.nan,
        threshold_probability=manifest.thresholds.probability,
        threshold_cyclone_probability=manifest.thresholds.cyclone_probability,
        **layout.attrs,
    )


def _encode_members(member: xr.Variable) -> None:
    if member.dtype.kind not in "iuf":
        # CDO cannot read an axis of strings, but can one of characters.
        member.encoding["dtype"] = "S1"
        del member.attrs["standard_name"]
        return
    member.attrs["units"] = "1"
    member.encoding["dtype"] = (
        "int32" if (member.values.astype(np.int32) == member.values).all() else "float64"
    )


def write_maps(maps: xr.Dataset, path: Path, durable: bool = True) -> None:
    with atomic_path(path, durable) as file:
        if maps.chunks:
            with netcdf_name(file) as name:
                maps.to_netcdf(name, engine="netcdf4")
        else:
            layers = [name for name, layer in maps.items() if "lat" in layer.dims]
            write_netcdf(maps, file, deflated=layers if maps.nbytes >= LEAST_BYTES else ())
