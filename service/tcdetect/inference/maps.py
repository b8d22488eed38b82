"""Scores as a CF dataset."""

from collections.abc import Hashable
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import NetCDF4DataStore
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from tcdetect.fields import regridder_for
from tcdetect.files import atomic_path
from tcdetect.grades import GRADE_NAMES, GRADES
from tcdetect.inference import session
from tcdetect.inference.bundle import GRAPH_FILE, Bundle
from tcdetect.inference.manifest import Thresholds
from tcdetect.lattice import PIXEL_DEGREES, Region

FORMAT_VERSION = 1
STAGES = ("nothing", "precursor", "cyclone")

_GRADE_FLAGS = {"flag_values": np.arange(GRADES, dtype=np.int8), "flag_meanings": " ".join(GRADE_NAMES)}
ATTRIBUTES: dict[str, dict[str, Any]] = {
    "probability": {"long_name": "probability that a cyclone or a precursor is centred here", "units": "1"},
    "cyclone_probability": {
        "long_name": "probability that a cyclone of 34 kt or more is centred here",
        "units": "1",
    },
    "detected": {
        "long_name": "stage reached at the thresholds",
        "flag_values": np.arange(len(STAGES), dtype=np.int8),
        "flag_meanings": " ".join(STAGES),
    },
    "grade": {"long_name": "most likely 10-minute wind class of a system centred here", **_GRADE_FLAGS},
    "grade_probability": {"long_name": "probability of each wind class, given a system", "units": "1"},
    "center_lat_offset": {
        "long_name": "latitude of the system's centre minus this cell's",
        "units": "degree",
    },
    "center_lon_offset": {
        "long_name": "longitude of the system's centre minus this cell's",
        "units": "degree",
    },
    "grade_class": {"long_name": "10-minute wind class", **_GRADE_FLAGS},
    "lat": {"standard_name": "latitude", "units": "degrees_north", "axis": "Y"},
    "lon": {"standard_name": "longitude", "units": "degrees_east", "axis": "X"},
    "time": {"standard_name": "time", "axis": "T"},
    "member": {"standard_name": "realization", "long_name": "ensemble member"},
}
_FLAGS = ("detected", "grade")
_SOURCE = f"tcdetect {version('tcdetect')}"


@dataclass(frozen=True)
class MapLayout:
    """All that maps take from a field, but its values. Small enough to pass between processes."""

    region: Region
    steps: dict[Hashable, int]  # the sizes of time and, if there is one, member
    coords: dict[Hashable, np.ndarray]
    attrs: dict[str, Any]

    @classmethod
    def of(cls, olr: xr.DataArray) -> "MapLayout":
        regrid = regridder_for(olr)
        steps = {dim: size for dim, size in olr.sizes.items() if dim not in regrid.dims}
        attrs = {
            "input": olr.attrs.get("source") or "an array in memory",
            "input_variable": olr.attrs["source_variable"],
            "input_conversion": olr.attrs["conversion"],
            "input_averaging_hours": olr.attrs["averaging_hours"],
            "input_south_north_west_east": list(regrid.bounds),
        }
        return cls(regrid.region, steps, {d: olr[d].to_numpy() for d in steps if d in olr.coords}, attrs)


def interpret(scores: Any, thresholds: Thresholds) -> dict[str, Any]:
    """Name the graph's channels, which are the first axis of a NumPy or Dask array. Add stage and grade."""
    probability, cyclone = scores[session.PROBABILITY], scores[session.CYCLONE_PROBABILITY]
    grades, unscored = scores[session.GRADE_PROBABILITY], np.isnan(probability)
    stage = np.where(cyclone >= thresholds.cyclone_probability, 2, probability >= thresholds.probability)
    return {
        "probability": probability,
        "cyclone_probability": cyclone,
        "detected": np.where(unscored, np.nan, stage).astype(np.float32),
        "grade": np.where(unscored, np.nan, grades.argmax(axis=0)).astype(np.float32),
        "grade_probability": grades,
        "center_lat_offset": scores[session.OFFSET_NORTH] * PIXEL_DEGREES,
        "center_lon_offset": scores[session.OFFSET_EAST] * PIXEL_DEGREES,
    }


def build_maps(scores: Any, layout: MapLayout, bundle: Bundle) -> xr.Dataset:
    """`scores` is a NumPy or Dask array of (*steps, channel, row, column)."""
    manifest = bundle.manifest
    layers = interpret(np.moveaxis(scores, -3, 0), manifest.thresholds)
    variables = {name: ([*layout.steps, "lat", "lon"], layer) for name, layer in layers.items()}
    variables["grade_probability"] = (
        [*layout.steps, "grade_class", "lat", "lon"],
        np.moveaxis(layers["grade_probability"], 0, -3),
    )
    places = {"lat": layout.region.lat, "lon": layout.region.lon}
    maps = xr.Dataset(variables, {"grade_class": _GRADE_FLAGS["flag_values"], **layout.coords, **places})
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
    if "member" in maps.coords:
        _encode_members(maps.variables["member"])
    return maps.assign_attrs(
        Conventions="CF-1.8",
        title="Tropical cyclones and their precursors",
        source=_SOURCE,
        history=f"Scored by {_SOURCE} with the model {manifest.name}",
        format_version=FORMAT_VERSION,
        model=manifest.name,
        model_sha256=manifest.sha256[GRAPH_FILE],
        threshold_recall=manifest.thresholds.recall,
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


def write_maps(maps: xr.Dataset, path: Path) -> None:
    with atomic_path(path) as scratch:
        if maps.chunks:
            maps.to_netcdf(scratch, engine="netcdf4")
            return
        # to_netcdf would import distributed to look for a cluster, and on one ask its scheduler for locks.
        with closing(NetCDF4DataStore.open(scratch, mode="w", lock=NETCDF4_PYTHON_LOCK)) as store:
            maps.dump_to_store(store)
