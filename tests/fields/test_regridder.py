import pickle

import numpy as np
import pyproj
import pytest
import xarray as xr

from fields.scenes import cells, kelvin, on_lattice, relabel, scene, smooth_olr
from tcdetect import InputError, open_field
from tcdetect.fields import as_olr, check_scorable, regridder_for, spacing_degrees
from tcdetect.lattice import PIXEL_DEGREES, Region

REGION = Region(first_row=5, rows=3, first_column=158, columns=4)


def assert_reproduces_the_scene(data, atol):
    region, pixels = on_lattice(data)
    error = pixels - smooth_olr(region.pixel_lat[:, None], region.pixel_lon)
    assert pixels.dtype == np.float32 and np.isfinite(error).mean() > 0.7
    assert np.nanmax(abs(error)) < atol
    return region, pixels


def noise(cells_in_pixel):
    offsets = ((np.arange(cells_in_pixel) + 0.5) / cells_in_pixel - 0.5) * PIXEL_DEGREES
    lat, lon = ((axis[:, None] + offsets).ravel() for axis in (REGION.pixel_lat, REGION.pixel_lon))
    values = np.random.default_rng(0).uniform(100, 300, (lat.size, lon.size)).astype("float32")
    return xr.DataArray(values, {"lat": lat, "lon": lon}, name="olr")


def test_a_field_on_the_lattice_is_unchanged():
    region, pixels = on_lattice(noise(1))
    assert region == REGION
    np.testing.assert_array_equal(pixels, noise(1))


def test_finer_cells_are_averaged_and_gaps_do_not_spread():
    field = noise(3)
    field[:3, :2] = field[:3, 3] = np.nan
    expected = field.coarsen(lat=3, lon=3).mean()
    expected[0, 0] = np.nan
    np.testing.assert_allclose(on_lattice(field)[1], expected, rtol=1e-6)


def test_coarser_cells_are_interpolated_linearly():
    region, pixels = on_lattice(scene())
    np.testing.assert_allclose(
        pixels, scene()[0].interp(lat=region.pixel_lat, lon=region.pixel_lon), rtol=1e-6
    )


@pytest.mark.parametrize(("lon", "spacing"), [((0, 360), 0.5), ((-180, 180.1), 0.5), ((-180, 180), 0.07)])
def test_global_grids_are_periodic(lon, spacing):
    region, pixels = assert_reproduces_the_scene(scene(steps=1, lat=(-5, 6), lon=lon, spacing=spacing), 0.8)
    assert region.periodic and np.isfinite(pixels).all()


def test_gaussian_latitudes():
    lat = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(400)[0]))[::-1]
    field = cells(*np.meshgrid(lat, np.arange(0, 20, 0.45), indexing="ij"), ("j", "i"))
    assert assert_reproduces_the_scene(field, 0.8)[0].rows == 81


def test_a_hole_in_an_axis_is_missing_not_bridged():
    region, pixels = on_lattice(scene().drop_sel(lon=np.arange(130, 135, 0.5)))
    in_hole = (region.pixel_lon > 129.75) & (region.pixel_lon < 134.75)
    np.testing.assert_array_equal(np.isnan(pixels).all(axis=0), in_hole)


def test_weights_are_shared_by_equal_grids_and_can_be_pickled():
    regrid = regridder_for(as_olr(scene()))
    assert regrid is regridder_for(as_olr(scene(steps=1)))
    assert regrid is not regridder_for(as_olr(scene(lon=(121, 146))))
    assert regrid.bounds == (4.75, 24.75, 119.75, 144.75)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(regrid))(scene().values[0]), on_lattice(scene())[1]
    )


@pytest.mark.parametrize("spacing", [0.4, 0.12, 0.04])
def test_a_curvilinear_grid_across_the_date_line(spacing):
    y, x = np.mgrid[-7:7:spacing, -7:7:spacing]
    lat, lon = 15 + 0.96 * y + 0.28 * x, 180 + 0.96 * x - 0.28 * y
    field = cells(lat, (lon + 180) % 360 - 180, ("south_north", "west_east"))
    region, _ = assert_reproduces_the_scene(field, 0.8)
    assert region.lon[0] < 180 < region.lon[-1]
    assert spacing_degrees(as_olr(field)) == pytest.approx(spacing, rel=0.03)


def fibonacci_sphere(spacing):
    count = round(4 * np.pi / np.radians(spacing) ** 2)
    index = np.arange(count)
    return np.degrees(np.arcsin(1 - (2 * index + 1) / count)), index * 180 * (3 - 5**0.5) % 360


def test_unstructured_cells_in_radians_around_the_globe():
    lat, lon = fibonacci_sphere(0.5)
    lat, lon = lat[abs(lat) < 6], lon[abs(lat) < 6]
    mpas = xr.Dataset(
        {
            "olrtoa": ("nCells", smooth_olr(lat, lon)),
            "latCell": ("nCells", np.radians(lat)),
            "lonCell": ("nCells", np.radians(lon)),
        }
    )
    region, pixels = assert_reproduces_the_scene(mpas, 1)
    assert region.periodic and np.isfinite(pixels).all()
    assert spacing_degrees(as_olr(mpas)) == pytest.approx(0.5, rel=0.03)


def test_a_hole_among_cells_is_missing_not_bridged():
    lat, lon = fibonacci_sphere(0.4)
    kept = (abs(lat) < 6) & (lon < 40) & (np.hypot(lat, lon - 20) > 2)
    region, pixels = on_lattice(cells(lat[kept], lon[kept], "cell"))
    from_centre = np.hypot(region.pixel_lat[:, None], region.pixel_lon - 20)
    assert np.isnan(pixels[from_centre < 1.3]).all() and np.isfinite(pixels[from_centre > 2.5]).all()


def projected(mapping, y, x, units, to_native=1):
    crs = pyproj.CRS.from_cf({"prime_meridian_name": "Greenwich"} | mapping)
    inverse = pyproj.Transformer.from_crs(crs, crs.source_crs, always_xy=True)
    lon, lat = inverse.transform(*np.meshgrid(x * to_native, y * to_native))
    with np.errstate(invalid="ignore"):
        values = kelvin(smooth_olr(lat, lon))
    attrs = {"standard_name": "toa_brightness_temperature", "units": "K", "grid_mapping": "projection"}
    coords = {"y": ("y", y, {"units": units}), "x": ("x", x, {"units": units})}
    return xr.Dataset({"CMI": (("y", "x"), values, attrs), "projection": ((), 0, mapping)}, coords)


HEIGHT = 35786023.0
GOES = {
    "grid_mapping_name": "geostationary",
    "perspective_point_height": HEIGHT,
    "semi_major_axis": 6378137.0,
    "semi_minor_axis": 6356752.31414,
    "longitude_of_projection_origin": -137.0,
    "sweep_angle_axis": "x",
}
LAMBERT = {
    "grid_mapping_name": "lambert_conformal_conic",
    "standard_parallel": [20.0, 30.0],
    "longitude_of_central_meridian": 0.0,
    "latitude_of_projection_origin": 25.0,
}
ROTATED = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 70.0,
    "grid_north_pole_longitude": -60.0,
}
MERCATOR = {
    "grid_mapping_name": "mercator",
    "standard_parallel": 0.0,
    "longitude_of_projection_origin": 180.0,
}


@pytest.mark.parametrize(
    ("mapping", "axis", "units", "to_native", "spacing"),
    [
        (LAMBERT, np.arange(-800, 800, 2.8), "km", 1000, 0.025),
        (ROTATED, np.arange(-8, 8, 0.44), "degrees", 1, 0.44),
        (MERCATOR, np.arange(-1e6, 1e6, 27830), "m", 1, 0.25),
    ],
)
def test_projections(mapping, axis, units, to_native, spacing):
    data = projected(mapping, axis[::-1], axis, units, to_native)
    assert_reproduces_the_scene(data, 0.8)
    assert spacing_degrees(as_olr(data)) == pytest.approx(spacing, rel=0.03)


def test_a_geostationary_disk_without_its_limb(save):
    angles = np.linspace(-0.1518, 0.1518, 500)
    data = projected(GOES, angles[::-1], angles, "rad", HEIGHT)
    data["t"] = (), 6e8, {"units": "seconds since 2000-01-01 12:00:00"}
    with open_field(save(data)) as olr:
        region, pixels = assert_reproduces_the_scene(olr, 4)
        inside = regridder_for(olr).inside
        assert inside[40].all() and not inside[0, 0]
        assert str(olr.time.values[0]).startswith("2019-01-05T22:40")
    assert np.isnan(pixels[0, 0]) and np.isfinite(pixels[352]).all()
    assert 68 < region.pixel_lon[-1] - (360 - 137) < 70


@pytest.mark.parametrize("sweep", ["x", "y"])
@pytest.mark.parametrize(("south", "west"), [(-0.1518, -0.1518), (0.01, 0.05)], ids=["disk", "sector"])
def test_the_limb_is_found_from_latitudes_and_longitudes_alone(sweep, south, west):
    y, x = np.linspace(0.1518, south, 200), np.linspace(west, 0.1518, 220)
    lon, lat = pyproj.Proj(proj="geos", h=HEIGHT, lon_0=140.7, sweep=sweep)(
        *np.meshgrid(x * HEIGHT, y * HEIGHT), inverse=True
    )
    with np.errstate(invalid="ignore"):
        olr = as_olr(cells(lat, lon, ("line", "pixel")))
        from_nadir = np.degrees(np.arccos(np.cos(np.radians(lat)) * np.cos(np.radians(lon - 140.7))))
    used = olr["lat"].notnull().values
    assert used[from_nadir < 69.5].all() and not used[from_nadir > 70.5].any()


@pytest.mark.parametrize(
    "projection",
    [
        "+proj=lcc +lat_1=20 +lat_2=40 +lon_0=-90",
        "+proj=stere +lat_0=90",
        "+proj=laea +lat_0=10",
        "+proj=merc",
        "+proj=tmerc",
    ],
)
@pytest.mark.parametrize("km", [600, 3000, 7000])
def test_other_curvilinear_grids_have_no_limb(projection, km):
    axis = np.linspace(-km, km, 60) * 1000
    lon, lat = pyproj.Proj(projection)(*np.meshgrid(axis + 1e6, axis + 2e6), inverse=True)
    assert as_olr(cells(lat, lon, ("j", "i")))["lat"].notnull().all()


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        (scene(spacing=0.75), "too coarse.*0.75°"),
        (scene(lat=(44, 70)), "No window fits.*44.0°N to 69.5°N"),
        (scene(lon=(0, 8)), "smaller than a window"),
        (scene().isel(lat=[9], lon=[0]), "smaller than a window"),
        (cells(np.array([1.0, 2]), np.array([3.0, 4]), "station"), "smaller than a window"),
    ],
)
def test_fields_that_cannot_be_scored(field, cause):
    with pytest.raises(InputError, match=cause):
        check_scorable(as_olr(field), max_spacing_degrees=0.5, max_averaging_hours=6)


def test_fields_without_usable_coordinates():
    with pytest.raises(InputError, match="no latitude and longitude"):
        as_olr(scene().drop_vars("lat"))
    with pytest.raises(InputError, match="expected degrees"):
        as_olr(scene().assign_coords(lat=np.arange(40) * 1000))
    unknown = relabel(scene(), "olr", grid_mapping="crs").rename(lat="y", lon="x")
    with pytest.raises(InputError, match="grid_mapping"):
        spacing_degrees(as_olr(unknown.assign_coords(crs=((), 0, {"grid_mapping_name": "flat"}))))
