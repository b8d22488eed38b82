"""Generated model output whose grid lies in another file, or moves."""

from contextlib import ExitStack

import eccodes
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from fields.messages import GFS, HEADER
from tcdetect import Detector, InputError, find_detections, open_field
from tcdetect.batch import OutputFolder
from tcdetect.batch.results import FolderResults
from tcdetect.fields import as_olr

UUID = "a27b8de6-18c4-11e4-820a-b5b098c6a5c0"


@pytest.fixture(scope="module")
def field(field):
    """In a list of cells, the drawn storm's flat top would pass for a fill value."""
    return field.copy(data=field + np.random.default_rng(0).uniform(0, 1, field.shape).astype("f4"))


@pytest.fixture
def icon(field, tmp_path):
    """Output without its cells, and its grid file beside it."""
    cells = field[:2].stack(ncells=("lat", "lon"))
    lat, lon = (np.radians(cells[name].values) for name in ("lat", "lon"))
    attrs, folder = {"uuidOfHGrid": UUID}, tmp_path / "in"
    folder.mkdir()
    data = {"rlut": (cells.dims, cells.values, {"units": "W m-2"})}
    xr.Dataset(data, {"time": cells["time"]}, attrs).to_netcdf(folder / "run.nc")
    north, east = ({"units": "radian", "standard_name": f"grid_{axis}"} for axis in ("latitude", "longitude"))
    grid = {"vlat": ("vertex", lat[::2], north), "clat": ("cell", lat, north), "clon": ("cell", lon, east)}
    xr.Dataset(grid, attrs=attrs).to_netcdf(folder / "grid.nc")
    return folder


def test_a_grid_file_among_the_inputs(icon, field, tiny, score, out, monkeypatch):
    with pytest.raises(InputError, match="name it with `grid`"):
        score(icon / "run.nc")
    monkeypatch.chdir(icon)
    assert score(icon, grid="grid.nc").failures == {}
    monkeypatch.chdir(out)
    assert score(icon, grid=icon / "grid.nc").fields_scored == 0
    folder = OutputFolder(out)
    expected = Detector.load(tiny, "cpu").detect(field[:2])
    np.testing.assert_allclose(folder.maps()["probability"], expected["probability"], atol=1e-4)
    with folder.open_input(icon / "run.nc") as olr:
        assert olr["lat"].min() == pytest.approx(field["lat"].min())


def test_another_grid_is_refused_and_mpas_names_are_read(icon, field):
    grid, other = xr.load_dataset(icon / "grid.nc"), icon / "other.nc"
    for wrong, cause in (
        (grid.isel(cell=slice(99)), "other.nc has 99 cells"),
        (grid.assign_attrs(uuidOfHGrid=UUID.replace("a", "b")), "UUID"),
        (grid[["vlat"]], "no list of cell centres"),
    ):
        wrong.to_netcdf(other)
        with pytest.raises(InputError, match=cause):
            open_field(icon / "run.nc", grid=other)
    grid.rename(clat="latCell", clon="lonCell").drop_attrs().to_netcdf(other)
    assert as_olr(xr.load_dataset(icon / "run.nc"), grid=other)["lon"].max() == pytest.approx(field.lon.max())


def test_the_uuid_of_grib_is_checked(icon, field):
    def opened(uuid):
        handle = eccodes.codes_grib_new_from_samples("GRIB2")
        keys = {"gridType": "unstructured_grid", "numberOfDataPoints": field[0].size, "uuidOfHGrid": uuid}
        for key, value in (HEADER | GFS | {"stepRange": "0-3"} | keys).items():
            eccodes.codes_set(handle, key, value)
        eccodes.codes_set_values(handle, field[0].values.astype(float).ravel())
        (icon / "run.grib2").write_bytes(eccodes.codes_get_message(handle))
        return open_field(icon / "run.grib2", grid=icon / "grid.nc")

    np.testing.assert_allclose(opened(UUID.replace("-", ""))[0], field[0].values.ravel(), atol=0.01)
    with pytest.raises(InputError, match="UUID"):
        opened("12" * 16)


def nest_of(field, east):
    """Four steps of a WRF nest that moves north and west over the field, which is moved `east`."""
    steps = [field[n, 4 + 5 * n :, 35 - 6 * n :][:56, :56] for n in range(4)]
    lon, lat = np.transpose([np.meshgrid(step["lon"], step["lat"]) for step in steps], (1, 0, 2, 3))
    dims = ("Time", "south_north", "west_east")
    return xr.Dataset(
        {
            "OLR": (dims, np.array(steps), {"units": "W m-2"}),
            "XLAT": (dims, lat),
            "XLONG": (dims, (lon + east + 180) % 360 - 180),
            "Times": ("Time", field["time"][:4].dt.strftime("%Y-%m-%d_%H:%M:%S").values.astype("S")),
        }
    )


@pytest.mark.parametrize("east", [0, 36], ids=["west-pacific", "date-line"])
def test_a_moving_nest_in_one_file_or_a_file_a_step(field, tiny, score, tmp_path, small_parts, east):
    nest, detector = nest_of(field, east), Detector.load(tiny, "cpu")
    nest.isel(Time=[2, 0, 3, 1]).to_netcdf(tmp_path / "wrfout_d02")
    for step in range(4):
        nest.isel(Time=[step]).to_netcdf(tmp_path / f"step{step}.nc")
    alone = [detector.detect(nest.isel(Time=[step])) for step in range(4)]
    for name, inputs in (("one", "wrfout_d02"), ("many", "step*.nc")):
        assert score(tmp_path / inputs, out=tmp_path / name).scored_fraction == 1
        with ExitStack() as files:
            results = FolderResults(tmp_path / name, files, pytest.fail)
            assert results.maps.sizes["lon"] < 12
            for own, (maps, pixels) in zip(alone, results.steps(np.arange(4), 0), strict=True):
                scored = maps["probability"].dropna("lat", how="all").dropna("lon", how="all")
                np.testing.assert_allclose(scored, own["probability"][0], atol=1e-5)
                np.testing.assert_allclose(scored["lon"] % 360, own["lon"] % 360)
                assert pixels.shape == tuple(8 * np.array(maps["probability"].shape) + 56)
                assert np.isfinite(pixels[32:-31:8, 32:-31:8][maps["probability"].notnull()]).all()
    one, many = (OutputFolder(tmp_path / name).detections() for name in ("one", "many"))
    assert len(one) and len(find_detections(detector.detect(nest))) == len(one)
    pd.testing.assert_frame_equal(one, many)


def test_a_nest_may_leave_the_latitudes_that_are_scored(field, score, tmp_path):
    nest = nest_of(field, 0)
    nest["XLAT"][3] += 45
    nest.to_netcdf(tmp_path / "wrfout_d02")
    assert score(tmp_path / "wrfout_d02").scored_fraction == 0.75
