import errno
import fcntl
import os
import pickle

import dask
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr

from fields.scenes import scene
from tcdetect import InputError, InputWarning, open_field
from tcdetect.errors import TooLargeError
from tcdetect.fields import as_olr
from tcdetect.fields.formats import netcdf_store, reporting_damage
from tcdetect.files import netcdf_name

OLR = scene()
NETCDF_FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA", "NETCDF4"]


def raw_file(path, dtype, stored, **attrs):
    with netCDF4.Dataset(path, "w") as file:
        for name in ("lat", "lon"):
            file.createDimension(name, OLR.sizes[name])
            file.createVariable(name, "f4", name)[:] = OLR[name].values
        variable = file.createVariable("olr", dtype, ("lat", "lon"), fill_value=attrs.pop("_FillValue", None))
        variable.set_auto_maskandscale(False)
        variable.setncatts(attrs)
        variable[:] = stored
    return path


@pytest.mark.parametrize("unlimited", [[], ["time"]])
@pytest.mark.parametrize("file_format", NETCDF_FORMATS)
def test_a_whole_file_is_read_and_a_truncated_one_refused(save, file_format, unlimited):
    path = save(OLR, format=file_format, engine="netcdf4", unlimited_dims=unlimited)
    with open_field(path) as olr:
        xr.testing.assert_equal(olr, OLR)
    whole = path.read_bytes()
    for length in (len(whole) - 4, len(whole) // 2, 40):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            open_field(path)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_zarr(tmp_path, version):
    holed = OLR.where(OLR.lat > 7)
    packed = {"rlut": {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -1}}
    holed.to_dataset().to_zarr(tmp_path / "store", zarr_format=version, encoding=packed)
    with open_field((tmp_path / "store").rename(tmp_path / "a::b\\c")) as olr:
        xr.testing.assert_allclose(olr, holed, atol=0.006)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"lat,lon\n", "unknown format"), (b"PK\x03\x04..", "Unzip"), (b"<html>", "web page")],
)
def test_other_files_are_named_for_what_they_are(tmp_path, content, message):
    (tmp_path / "olr.nc").write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_field(tmp_path / "olr.nc")


@pytest.mark.parametrize("name", ["a\\b.nc", os.fsdecode(b"caf\xe9/caf\xe9.nc"), "a#mode=zarr", "[é] ?.nc"])
@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_any_path_is_written_and_read(tmp_path, name, file_format):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    with netcdf_name(path) as plain:
        OLR.to_netcdf(plain, engine="netcdf4", format=file_format)
    with open_field(path) as olr, xr.open_dataset(netcdf_store(path), chunks=-1) as opened:
        copies = pickle.dumps([olr, opened.rlut])
    for copy in pickle.loads(copies):
        np.testing.assert_array_equal(copy, OLR)


def test_sound_files_are_not_called_damaged(save, tmp_path):
    with (path := save(OLR)).open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        with pytest.raises(InputError, match="open for writing"):
            open_field(path)
    zarr.create_group(tmp_path / "store").create_array("olr", data=OLR.values)
    with pytest.raises(InputError, match="no dimension names"):
        open_field(tmp_path / "store")
    with pytest.raises(InputError, match=r"read: Too many open files\.$"), reporting_damage("olr.nc"):
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))


def test_our_own_errors_are_not_blamed_on_the_file(save, monkeypatch):
    monkeypatch.setattr("tcdetect.fields.field.plan_steps", None)
    with pytest.raises(TypeError):
        open_field(save(OLR))


def test_a_damaged_coordinate_is_refused(save):
    path = save(OLR, encoding={"lat": {"fletcher32": True}})
    path.write_bytes(path.read_bytes().replace(OLR.lat.values.tobytes()[:80], bytes(80)))
    with pytest.raises(InputError, match="damaged"):
        open_field(path)


def test_wrong_paths(tmp_path):
    with pytest.raises(InputError, match="no file"):
        open_field(tmp_path / "absent.nc")
    with pytest.raises(InputError, match="folder without Zarr"):
        open_field(tmp_path)


def test_a_damaged_step_is_missing_and_named(save):
    path = save(OLR, encoding={"rlut": {"fletcher32": True, "chunksizes": (1, *OLR.shape[1:])}})
    path.write_bytes(path.read_bytes().replace(OLR.values[2].tobytes()[:400], bytes(400)))
    with open_field(path) as olr, pytest.warns(InputWarning, match="12:00:00.*damaged"):
        np.testing.assert_array_equal(olr, OLR.where(OLR.time < OLR.time[2]))


@pytest.mark.parametrize(
    ("dtype", "scale", "offset", "fill", "attrs"),
    [
        ("f4", 1, 0, 9.969209968386869e36, {}),
        ("f4", 1, 0, -999, {}),
        ("f4", 1, 0, 330.1, {"missing_value": 330.1}),
        ("f4", 1, 0, 330, {"missing_value": "330"}),
        ("f4", 1, 0, 400, {"valid_max": np.float32(350)}),
        ("i2", -0.004, 200, -32767, {}),
        ("i2", 0.004, 200, 30000, {"valid_range": np.int16([-25000, 25000])}),
        ("i2", 0.004, 200, 30000, {"valid_range": np.float32([100, 300])}),
        ("i2", 0.006, 0, -1, {"_Unsigned": "true", "_FillValue": -1, "valid_range": np.int16([0, -6])}),
    ],
)
def test_packed_and_missing_values(tmp_path, dtype, scale, offset, fill, attrs):
    stored = (OLR.values[0] - offset) / scale
    stored = stored if dtype == "f4" else stored.round().astype(int).astype(dtype)
    stored[:10] = fill
    scaling = {} if scale == 1 else {"scale_factor": scale, "add_offset": float(offset)}
    path = raw_file(tmp_path / "olr.nc", dtype, stored, **scaling, **attrs)
    expected = OLR[0].where(OLR.lat >= 10)
    with open_field(path) as olr, xr.open_dataset(path, engine="netcdf4") as opened_by_user:
        np.testing.assert_allclose(olr[0], expected, atol=0.004)
        np.testing.assert_allclose(as_olr(opened_by_user)[0], expected, atol=0.004)


@pytest.mark.parametrize(("sizes", "what"), [((1, 10, 10**10), "cells"), ((10**10, 10, 10), "steps")])
def test_a_tiny_file_that_declares_a_huge_field_is_refused(tmp_path, sizes, what):
    with netCDF4.Dataset(tmp_path / "huge.nc", "w") as file:
        for name, size in zip(("time", "lat", "lon"), sizes, strict=True):
            file.createDimension(name, size)
            file.createVariable(name, "f8", name, chunksizes=(1,))
        file["time"].units = "hours since 2000-01-01"
        file.createVariable("olr", "f4", ("time", "lat", "lon"), chunksizes=(1, 1, 1))
        file.createVariable("notes", str, ("time", "lon"), chunksizes=(1, 1))
    with pytest.raises(TooLargeError, match=what):
        open_field(tmp_path / "huge.nc")


def test_limits_can_be_lowered(save):
    with pytest.raises(TooLargeError, match="3 steps; the limit is 2"):
        open_field(save(OLR), max_steps=2)


def test_any_selection_of_the_lazy_field(save):
    with open_field(save(OLR)) as olr:
        for key in [1, slice(0, 0), (slice(None, None, -1), 2, 3), ([2, 0], [5, 1, 1], [4, 9]), (0, 0, 0)]:
            xr.testing.assert_equal(olr[key], OLR[key])


def test_chunks_survive_pickling_after_the_file_is_closed(save):
    with open_field(save(OLR)) as olr:
        copies = pickle.dumps([olr, olr.chunk(time=1)])
    for copy in pickle.loads(copies):
        np.testing.assert_array_equal(copy, OLR)


@pytest.mark.parametrize(
    "handle",
    [
        lambda olr: olr.isel(time=1),
        lambda olr: olr.transpose("lon", "time", "lat"),
        lambda olr: olr.sel(lat=slice(8, 20)).roll(lon=7, roll_coords=True),
        lambda olr: olr.chunk(lon=9),
        lambda olr: olr * 1,
        lambda olr: olr.rename(lat="latitude"),
        lambda olr: olr.to_dataset(),
    ],
)
def test_olr_passes_through_again_unchanged(save, handle):
    with open_field(save((-3600 * OLR).rename("ttr").assign_attrs(units="J m-2"))) as olr:
        again = as_olr(handle(olr))
        assert again.attrs == olr.attrs and again.dims[0] == "time"
        xr.testing.assert_equal(again.transpose(*olr.dims), olr.sel(again.coords))


def test_arithmetic_on_olr_is_checked_again():
    with xr.set_options(keep_attrs=True), pytest.raises(InputError, match="implausible"):
        as_olr(as_olr(OLR) * 3600)


def test_dask_arrays_stay_lazy():
    def never(*_, **__):
        raise AssertionError("computed")

    ttr = (-3600 * OLR).rename("ttr").assign_attrs(units="J m-2").transpose("lon", "time", "lat")
    with dask.config.set(scheduler=never):
        olr = as_olr(ttr.chunk(time=2, lon=20))
    np.testing.assert_allclose(olr, OLR, rtol=1e-6)
