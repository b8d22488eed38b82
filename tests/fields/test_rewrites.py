"""However a field is written, if nothing is lost its map is the same."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from fields.scenes import kelvin, relabel, scene
from tcdetect import Detector, open_field
from tcdetect.fields import as_olr
from tcdetect.sphere import wrap_longitude

SCORES = ["probability", "cyclone_probability"]

QUANTITIES = {
    "flux": lambda olr: relabel(olr, "rlut", units="W/m2"),
    "net flux": lambda olr: relabel(olr, "mtnlwrf", -olr, units="W m**-2"),
    "sums": lambda olr: relabel(olr, "ttr", olr * -3600.0, units="J m**-2"),
    "temperature": lambda olr: relabel(olr, "Tb", kelvin(olr), units="Kelvin"),
}
AXES = {
    "southward": lambda field: field.isel(lat=slice(None, None, -1)),
    "westward": lambda field: field.isel(lon=slice(None, None, -1)),
    "0 to 360": lambda field: field.assign_coords(lon=field.lon % 360).sortby("lon"),
    "-180 to 180": lambda field: field.assign_coords(lon=wrap_longitude(field.lon)),
    "rolled": lambda field: field.roll(lon=17, roll_coords=True),
    "seam": lambda field: xr.concat(
        [field, field.isel(lon=[0]).assign_coords(lon=field.lon[:1].values + 360)], "lon"
    ),
    "transposed": lambda field: field.transpose(),
}


def with_two_dimensional_coordinates(field):
    lat, lon = (axis.variable.to_base_variable() for axis in xr.broadcast(field.lat, field.lon))
    return field.drop_vars(["lat", "lon"]).assign_coords(XLAT=lat, XLONG=lon).rename(lat="j", lon="i")


def as_shuffled_cells(field):
    flat = field.stack(cell=("lat", "lon")).reset_index("cell")
    flat = flat.isel(cell=np.random.default_rng(0).permutation(flat.sizes["cell"]))
    radians = {
        f"c{name}": ("cell", np.radians(flat[name].values), {"units": "radian"}) for name in ("lat", "lon")
    }
    return flat.drop_vars(["lat", "lon"]).assign_coords(radians)


LAYOUTS = {
    "axes": lambda field: field.rename(lat="latitude", lon="longitude", time="valid_time"),
    "two-dimensional": with_two_dimensional_coordinates,
    "cells": as_shuffled_cells,
    "no time": lambda field: field.isel(time=0, drop=True),
    "member": lambda field: field.expand_dims("number"),
    "no leap years": lambda field: field.convert_calendar("noleap"),
}
REWRITES = {
    "quantity": st.sampled_from(list(QUANTITIES)),
    "axes": st.lists(st.sampled_from(list(AXES)), unique=True),
    "layout": st.sampled_from(list(LAYOUTS)),
    "file_format": st.sampled_from(["NETCDF3_64BIT", "NETCDF4"]),
}


@pytest.fixture(scope="module")
def detector():
    return Detector.load(device="cpu", threads=1)


def clouds(**extent):
    field = scene(steps=1, spacing=0.25, **extent)
    return field + np.random.default_rng(0).normal(0, 5, field.shape).astype("float32")


@pytest.fixture(scope="module", params=["across 0°", "across 180°", "Irma"])
def original(request, detector):
    if request.param == "Irma":
        with open_field(request.getfixturevalue("real_data") / "fields" / "atlantic-2017-test.nc") as olr:
            field = olr[8:9].sel(lat=slice(11, 24), lon=slice(-68, -54)).load()
    else:
        west = {"across 0°": -7, "across 180°": 173}[request.param]
        field = clouds(lat=(5, 17), lon=(west, west + 14))
    return field, detector.detect(field)


@settings(max_examples=12)
@given(**REWRITES)
def test_lossless_rewrites_give_the_same_map(
    detector, original, tmp_path_factory, quantity, axes, layout, file_format
):
    field, expected = original
    field = QUANTITIES[quantity](field)
    for name in axes:
        field = AXES[name](field)
    path = tmp_path_factory.mktemp("rewrite") / "field.nc"
    LAYOUTS[layout](field).to_netcdf(path, format=file_format)
    with open_field(path) as olr:
        maps = detector.detect(olr)
    for name in ["lat", "lon", *SCORES]:
        np.testing.assert_allclose(maps[name].squeeze(), expected[name].squeeze(), atol=1e-3, rtol=0)


@pytest.fixture(scope="module", params=["generated", "observed"])
def belt(request, detector):
    if request.param == "observed":
        with open_field(request.getfixturevalue("real_data") / "fields" / "global-val.nc") as olr:
            field = olr[:1].sel(lat=slice(8, 21)).load()
    else:
        field = as_olr(clouds(lat=(8, 21), lon=(0, 360))).load()
    return field, detector.detect(field)


@settings(max_examples=12)
@given(
    centre=st.sampled_from([0, 180]) | st.floats(-180, 180), reach=st.floats(6, 12), trim=st.integers(0, 6)
)
def test_a_regional_cut_gives_the_global_values(detector, belt, centre, reach, trim):
    field, expected = belt
    cut = detector.detect(
        field.isel(lon=abs(wrap_longitude(field.lon - centre)) < reach, lat=slice(trim, None))
    )
    expected = expected.sel(lat=cut.lat.values, lon=wrap_longitude(cut.lon))
    for name in SCORES:
        np.testing.assert_allclose(cut[name], expected[name], atol=1e-3, rtol=0)
