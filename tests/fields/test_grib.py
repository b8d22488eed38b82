import pickle

import eccodes
import numpy as np
import pytest
import xarray as xr

from fields.scenes import hours_after_start, on_lattice, scene, smooth_olr
from tcdetect import InputError, open_field
from tcdetect.fields import as_olr

OLR = scene(steps=4)
HEADER = {"dataDate": 20200901, "dataTime": 0, "bitsPerValue": 24}
GRID = {
    "Ni": 50,
    "Nj": 40,
    "jScansPositively": 1,
    "latitudeOfFirstGridPointInDegrees": 5,
    "latitudeOfLastGridPointInDegrees": 24.5,
    "longitudeOfFirstGridPointInDegrees": 120,
    "longitudeOfLastGridPointInDegrees": 144.5,
    "iDirectionIncrementInDegrees": 0.5,
    "jDirectionIncrementInDegrees": 0.5,
}
GFS = {
    "centre": "kwbc",
    "productDefinitionTemplateNumber": 8,
    "typeOfStatisticalProcessing": 0,
    "parameterCategory": 5,
    "parameterNumber": 193,
    "typeOfFirstFixedSurface": 8,
}


def message(values, keys, sample="regular_ll_sfc_grib2"):
    """`values` is an array for the scene's grid, or a function of the sample's own grid."""
    handle = eccodes.codes_grib_new_from_samples(sample)
    for key, value in (HEADER | ({} if callable(values) else GRID) | keys).items():
        eccodes.codes_set(handle, key, value)
    if callable(values):
        values = values(*(eccodes.codes_get_array(handle, key) for key in ("latitudes", "longitudes")))
    eccodes.codes_set_values(handle, np.asarray(values, float).ravel())
    encoded = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return encoded


@pytest.fixture
def grib(tmp_path):
    def write(messages):
        (tmp_path / "download").write_bytes(b"".join(messages))
        return tmp_path / "download"

    return write


def gfs_messages():
    for step, (start, end) in enumerate([(0, 3), (0, 6), (6, 9), (6, 12)]):
        keys = GFS | {"stepRange": f"{start}-{end}"}
        yield message(OLR[0] * 0 + 440, keys | {"typeOfFirstFixedSurface": 1})
        yield message(OLR[step - step % 2 : step + 1].mean("time"), keys)


def test_gfs_buckets_are_undone_and_no_index_is_written(grib):
    path = grib(reversed(list(gfs_messages())))
    by_cfgrib = xr.open_dataset(
        path, engine="cfgrib", indexpath="", filter_by_keys={"typeOfLevel": "nominalTop"}
    )
    for olr in (open_field(path), pickle.loads(pickle.dumps(open_field(path).chunk())), as_olr(by_cfgrib)):
        np.testing.assert_allclose(olr, OLR, atol=1e-3)
        assert (hours_after_start(olr), olr.averaging_hours) == ([1.5, 4.5, 7.5, 10.5], 3)
    assert list(path.parent.iterdir()) == [path]


def test_the_surface_flux_is_never_taken(grib):
    with pytest.raises(InputError, match="surface field"):
        open_field(grib(list(gfs_messages())[::2]))


@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.parametrize("first", [0, 2])
def test_ifs_totals_since_the_start(grib, edition, first):
    totals = np.concatenate([OLR[:1] * 0, -OLR.astype(float).cumsum("time") * 21600])
    ranges = {1: "{}", 2: "0-{}"}[edition]
    path = grib(
        message(
            total, {"paramId": 179, "stepRange": ranges.format(6 * step)}, f"regular_ll_sfc_grib{edition}"
        )
        for step, total in list(enumerate(totals))[first:]
    )
    olr = open_field(path)
    np.testing.assert_allclose(olr, OLR[first:], atol=1e-2)
    assert hours_after_start(olr) == [3, 9, 15, 21][first:]


def test_era5_hourly_sums_from_two_forecasts(grib):
    steps = [(600, 11), (600, 12), (1800, 1), (1800, 2)]
    path = grib(
        message(
            -3600 * plane,
            {"paramId": 179, "dataTime": time, "stepType": "accum", "stepRange": f"{end - 1}-{end}"},
            "regular_ll_sfc_grib1",
        )
        for plane, (time, end) in zip(OLR, steps, strict=True)
    )
    olr = open_field(path)
    np.testing.assert_allclose(olr, OLR, atol=1e-3)
    assert hours_after_start(olr) == [16.5, 17.5, 18.5, 19.5]
    padded = as_olr(xr.open_dataset(path, engine="cfgrib", indexpath=""))
    xr.testing.assert_allclose(padded.dropna("time"), olr)


def test_members_with_a_missing_message(grib):
    keys = GFS | {"productDefinitionTemplateNumber": 11}
    places = [(0, "0-6"), (4, "0-6"), (4, "6-12")]
    olr = open_field(
        grib(
            message(OLR[n], keys | {"number": number, "stepRange": span})
            for n, (number, span) in enumerate(places)
        )
    )
    assert list(olr.member) == [0, 4]
    np.testing.assert_allclose(olr, [[OLR[0], OLR[1]], [OLR[0] * np.nan, OLR[2]]], atol=1e-3)


def test_bitmaps_and_column_order(grib):
    holed = OLR[0].where(OLR.lat > 8)
    keys = GFS | {"stepRange": "0-6", "bitmapPresent": 1, "jPointsAreConsecutive": 1}
    np.testing.assert_allclose(open_field(grib([message(holed.fillna(9999).T, keys)]))[0], holed, atol=1e-3)


def test_a_reduced_gaussian_grid(grib):
    olr = open_field(grib([message(smooth_olr, GFS | {"stepRange": "0-6"}, "reduced_gg_pl_200_grib2")]))
    region, pixels = on_lattice(olr.isel(cell=(abs(olr.lat.values) < 10) & (olr.lon.values < 20)))
    np.testing.assert_allclose(pixels, smooth_olr(region.pixel_lat[:, None], region.pixel_lon), atol=1)


def test_a_truncated_file_is_refused(grib):
    with pytest.raises(InputError, match="truncated"):
        open_field(grib([b"".join(gfs_messages())[:-100]]))
