import numpy as np
import pytest
import xarray as xr

from fields.scenes import START, on_lattice, smooth_olr
from tcdetect import InputError, open_field
from tcdetect.fields import as_olr, spacing_degrees

healpix = pytest.importorskip("healpix")

NSIDE = 128
EASY_GEMS = {"grid_mapping_name": "healpix", "healpix_nside": NSIDE, "healpix_order": "nest"}
CF = {"grid_mapping_name": "healpix", "refinement_level": 7, "indexing_scheme": "nested"}


def store(mapping=EASY_GEMS, nest=True, nside=NSIDE):
    lon, lat = healpix.pix2ang(nside, np.arange(12 * nside**2), nest=nest, lonlat=True)
    # The scene is so symmetric that its zero lines would pass for a fill value.
    values = smooth_olr(lat, lon) + lat / 1000 + lon / 3700
    rlut = ("time", "cell"), values[None].astype("f4"), {"units": "W m-2"}
    return xr.Dataset({"rlut": rlut}, {"time": [START], "crs": ("crs", [0], mapping)}), lat, lon


@pytest.fixture(scope="module")
def whole():
    return on_lattice(store()[0])


def test_the_whole_sphere_gives_the_scene(whole, tmp_path):
    region, pixels = whole
    assert region.periodic and region.rows == 81
    np.testing.assert_allclose(pixels, smooth_olr(region.pixel_lat[:, None], region.pixel_lon), atol=1.5)
    store()[0].to_zarr(tmp_path / "a.zarr", zarr_format=2)
    with open_field(tmp_path / "a.zarr") as olr:
        assert spacing_degrees(olr) == pytest.approx(0.458, abs=1e-3)
        assert as_olr(olr) is olr and as_olr(olr.compute()).equals(olr)


@pytest.mark.parametrize(
    "data",
    [
        lambda: store(EASY_GEMS | {"healpix_order": "RING"}, nest=False)[0],
        lambda: store(CF)[0].isel(crs=0).transpose("cell", "time").rename(cell="healpix_index"),
    ],
)
def test_orders_and_spellings_give_the_same_pixels(whole, data):
    np.testing.assert_allclose(on_lattice(data())[1], whole[1], atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_part_in_any_order_gives_the_pixels_of_the_whole(whole, seed):
    random, (data, lat, lon) = np.random.default_rng(seed), store(CF)
    middle = random.uniform(-30, 30), [0, 180, 77, 290][seed]
    held = random.permutation(
        np.flatnonzero(np.hypot(lat - middle[0], (lon - middle[1] + 180) % 360 - 180) < 12)
    )
    part = data.isel(cell=held).assign_coords(number=("cell", held, {"standard_name": "healpix_index"}))
    region, pixels = on_lattice(part)
    expected = region.placed(whole[1], whole[0])
    assert 8 < region.rows < 15 and 8 < region.columns < 15
    np.testing.assert_allclose(pixels[50:-50, 50:-50], expected[50:-50, 50:-50], atol=1e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data.isel(cell=slice(100)), "100 cells, and its HEALPix grid has 196,608"),
        (lambda data: data.isel(cell=[0, 1]).assign_coords(cell=[5, 5]), "distinct number"),
        (lambda data: data.isel(cell=[0, 1]).assign_coords(cell=[5, 2**40]), "distinct number"),
        (lambda data: data.assign_coords(crs=((), 0, CF | {"indexing_scheme": "nuniq"})), "order 'nuniq'"),
        (lambda data: data.assign_coords(crs=((), 0, EASY_GEMS | {"healpix_nside": 100})), "power of two"),
    ],
)
def test_cells_that_cannot_be_placed(change, cause):
    with pytest.raises(InputError, match=cause):
        as_olr(change(store()[0]))
