import bz2
import pickle

import eccodes
import numpy as np
import pytest
import xarray as xr

from fields.messages import GFS, message
from fields.scenes import hours_after_start, on_lattice, scene, smooth_olr
from tcdetect import InputError, open_field
from tcdetect.errors import InputWarning
from tcdetect.fields import as_olr
from tcdetect.fields.formats import open_sources
from tcdetect.notices import collected_warnings

OLR = scene(steps=4)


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


@pytest.mark.parametrize(
    ("keys", "members"),
    [
        (GFS, None),
        (GFS | {"productDefinitionTemplateNumber": 12}, None),
        (GFS | {"productDefinitionTemplateNumber": 11, "number": 0}, [0]),
        (GFS | {"productDefinitionTemplateNumber": 11, "number": 7}, [7]),
        ({"paramId": 235040, "setLocalDefinition": 1, "localDefinitionNumber": 1}, None),
    ],
    ids=["deterministic", "ensemble mean", "control", "perturbed", "ECMWF's deterministic"],
)
def test_a_file_of_one_member(grib, keys, members):
    olr = open_field(grib([message(OLR[0], keys | {"stepRange": "0-6"})]))
    assert (list(olr.member) if "member" in olr.dims else None) == members


def test_bitmaps_and_column_order(grib):
    holed = OLR[0].where(OLR.lat > 8)
    keys = GFS | {"stepRange": "0-6", "bitmapPresent": 1, "jPointsAreConsecutive": 1}
    np.testing.assert_allclose(open_field(grib([message(holed.fillna(9999).T, keys)]))[0], holed, atol=1e-3)


def test_a_reduced_gaussian_grid(grib):
    olr = open_field(grib([message(smooth_olr, GFS | {"stepRange": "0-6"}, "reduced_gg_pl_200_grib2")]))
    region, pixels = on_lattice(olr.isel(cell=(abs(olr.lat.values) < 10) & (olr.lon.values < 20)))
    np.testing.assert_allclose(pixels, smooth_olr(region.pixel_lat[:, None], region.pixel_lon), atol=1)


def six_hour_means(edition=2):
    keys = {"paramId": 179} if edition == 1 else GFS
    scale = -21600 if edition == 1 else 1
    keys = keys | ({"stepType": "accum"} if edition == 1 else {})
    return [
        message(scale * plane, keys | {"stepRange": f"{6 * n}-{6 * n + 6}"}, f"regular_ll_sfc_grib{edition}")
        for n, plane in enumerate(OLR)
    ]


DAMAGE = {
    "cut": lambda sound: sound[:-100],
    "cut in its header": lambda sound: sound[:6],
    "zeroed": lambda sound: bytes(len(sound)),
    "start zeroed": lambda sound: bytes(1000) + sound[1000:],
    "sections zeroed": lambda sound: sound[:40] + bytes(1000) + sound[1040:],
    "grid zeroed": lambda sound: sound[:74] + bytes(6) + sound[80:],
    "end zeroed": lambda sound: sound[:-1000] + bytes(1000),
    "an error page": lambda sound: b"<html>404</html>",
}


@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.parametrize("lost", [0, 1, 3])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_message_is_named_and_costs_only_itself(grib, damage, lost, edition):
    messages = six_hour_means(edition)
    messages[lost] = DAMAGE[damage](messages[lost])
    with pytest.warns(InputWarning, match=f"download is damaged.*bytes {lost * len(messages[2]):,} to"):
        olr = open_field(grib(messages))
    np.testing.assert_allclose(olr, OLR.drop_isel(time=lost), atol=1e-3)
    assert hours_after_start(olr) == [3 + 6 * n for n in range(4) if n != lost]


def test_random_damage_is_named_or_stays_in_the_messages_that_it_touched(grib):
    random, messages = np.random.default_rng(0), six_hour_means()
    whole, size = b"".join(messages), len(messages[0])
    for _ in range(40):
        start, count = random.integers(len(whole)), random.integers(1, size)
        with collected_warnings() as notices:
            olr = open_field(grib([whole[:start], whole[start + count :]]))
        touched = {start // size, min(start + count - 1, len(whole) - 1) // size}
        assert notices.sentences()
        np.testing.assert_allclose(olr, OLR.drop_isel(time=list(touched)), atol=1e-3)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda sound: sound + bytes(-len(sound) % 120),
        lambda sound: b"\x01\r\r\n123 \r\r\nYXUA01 KWBC 010000\r\r\n" + sound + b"\r\r\n\x03",
        lambda sound: len(sound).to_bytes(4, "little") + sound + len(sound).to_bytes(4, "little"),
    ],
    ids=["padding", "bulletins", "Fortran records"],
)
def test_what_makers_put_between_messages_is_no_damage(grib, wrap):
    with collected_warnings() as notices:
        np.testing.assert_allclose(open_field(grib(map(wrap, six_hour_means()))), OLR, atol=1e-3)
    assert not notices.sentences()


def test_several_fields_in_one_message(grib):
    handles = [eccodes.codes_new_from_message(encoded) for encoded in six_hour_means()]
    several = eccodes.codes_grib_multi_new()
    for handle in handles:
        eccodes.codes_grib_multi_append(handle, 4, several)
    with (path := grib([])).open("wb") as file:
        eccodes.codes_grib_multi_write(several, file)
    eccodes.codes_grib_multi_support_off()
    assert path.read_bytes().count(b"GRIB") == 1
    np.testing.assert_allclose(open_field(path), OLR, atol=1e-3)


def test_a_file_without_a_whole_message_is_refused(grib):
    with pytest.raises(InputError, match="truncated"):
        open_field(grib([six_hour_means()[0][:-100]]))


def test_a_lost_running_total_costs_the_two_steps_that_need_it(grib):
    totals = -OLR.astype(float).cumsum("time") * 21600
    path = grib(message(totals[n], {"paramId": 179, "stepRange": f"0-{6 * n + 6}"}) for n in (0, 2, 3))
    with pytest.warns(InputWarning, match="2020-09-01T18.*lacks the running value"):
        olr = open_field(path)
    np.testing.assert_allclose(olr, OLR[[0, 3]], atol=1e-2)
    assert (hours_after_start(olr), olr.averaging_hours) == ([3, 21], 6)


def test_a_message_whose_values_cannot_be_decoded_fails_alone(grib):
    messages = six_hour_means()
    bits = eccodes.codes_get(eccodes.codes_new_from_message(messages[0]), "offsetSection5") + 19
    messages[0] = messages[0][:bits] + bytes([31]) + messages[0][bits + 1 :]
    (source,), close = open_sources(grib(messages))
    with pytest.raises(InputError, match="message at byte 0 of download cannot be read"):
        source.field[0].load()
    np.testing.assert_allclose(source.field[1:], OLR[1:], atol=1e-3)
    np.testing.assert_array_equal(source.variables["latitude"][:, 0], OLR.lat)
    close()


def test_compressed_grib(grib):
    with open_field(grib([bz2.compress(encoded) for encoded in six_hour_means()])) as olr:
        copy = pickle.dumps(olr)
    np.testing.assert_allclose(pickle.loads(copy), OLR, atol=1e-3)
