"""Damaged copies of a generated field: what is lost is named, and no cyclone is invented."""

import warnings

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from tcdetect import Detector, InputError, InputWarning, find_detections, open_field
from tcdetect.fields import as_olr
from tcdetect.fields.artefacts import find_artefacts
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.notices import collected_warnings
from tcdetect.sphere import distance_km

STORM = DrawnStorm(12, 130)
SOUND = synthetic_field([STORM], south_north_west_east=(0, 24, 120, 150), steps=3)
FILLS = st.sampled_from([np.nan, 0, -999, 1e20, 1000, 95, 120, 200, 232, 330])
PACKED = {"olr": {"dtype": "i2", "scale_factor": 0.01, "add_offset": 100.0, "_FillValue": -32000}}


@pytest.fixture(scope="module")
def fast():
    return Detector.load("fast", "cpu")


def scored(detector, field):
    with collected_warnings() as notices:
        maps = detector.detect(field)
    return maps, find_detections(maps).query("stage == 'cyclone'"), " ".join(notices.sentences())


def assert_nothing_invented(detector, opened):
    try:
        with collected_warnings() as notices, opened() as field:
            _, cyclones, told = scored(detector, field)
    except InputError:
        return
    assert told or notices.sentences()
    hours = (cyclones["time"] - SOUND["time"].values[0]) / np.timedelta64(1, "h")
    assert (distance_km(cyclones["lat"], cyclones["lon"], *STORM.after(hours)) < 300).all()
    assert not cyclones["time"].duplicated().any()


def spans(size, shortest):
    return st.builds(lambda at, n: slice(at, at + n), st.integers(2, size - 30), st.integers(shortest, size))


WHOLE = st.just(slice(None))
LINES = st.builds(slice, st.integers(2, 20), st.none(), st.integers(3, 40))
PLACES = st.one_of(
    st.tuples(WHOLE, WHOLE),
    st.tuples(LINES | spans(192, 1), WHOLE),
    st.tuples(WHOLE, LINES | spans(240, 1)),
    st.tuples(spans(192, 12), spans(240, 12)),
)


@settings(max_examples=80)
@given(st.sets(st.integers(0, 2), min_size=1), PLACES, FILLS)
def test_damaged_steps_lines_and_blocks_are_named_and_invent_nothing(fast, steps, place, fill):
    field = SOUND.copy()
    field[(sorted(steps), *place)] = fill
    assert_nothing_invented(fast, lambda: field)


@given(st.floats(0.05, 0.97), st.booleans(), st.sampled_from(["NETCDF3_64BIT", "NETCDF4"]))
def test_a_cut_or_zeroed_tail_is_named_and_invents_nothing(fast, tmp_path_factory, kept, zeroed, form):
    path = tmp_path_factory.mktemp("tail") / "olr.nc"
    SOUND.to_dataset()[["time", "lat", "lon", "olr"]].to_netcdf(path, format=form, encoding=PACKED)
    content = path.read_bytes()
    path.write_bytes(content[: int(kept * len(content))].ljust(len(content) * zeroed, b"\0"))
    assert_nothing_invented(fast, lambda: open_field(path))


def test_a_sound_field_is_scored_whole_without_a_word(fast):
    with warnings.catch_warnings(action="error", category=InputWarning):
        assert fast.detect(SOUND)["scored_fraction"].values.tolist() == [1, 1, 1]


@pytest.mark.parametrize("fill", [0, -999, 1e20, 100, 280, np.nan])
@pytest.mark.parametrize("step", [0, 2])
def test_a_bad_step_costs_that_step_only(fast, fill, step):
    field = SOUND.copy()
    field[step] = fill
    with pytest.warns(InputWarning) as told:
        maps = fast.detect(field)
    assert "none in 1 of its 3 fields" in str(told[-1].message)
    assert maps["scored_fraction"].values.tolist() == [float(each != step) for each in range(3)]
    xr.testing.assert_allclose(maps.drop_isel(time=step), fast.detect(SOUND).drop_isel(time=step), atol=1e-5)


@pytest.mark.parametrize(("fill", "cause"), [(np.nan, "missing"), (100, "flat"), (0, "zeros")])
def test_a_field_with_nothing_to_score_is_refused(fast, fill, cause):
    with pytest.raises(InputError, match=cause):
        fast.detect(xr.full_like(SOUND, fill))


@pytest.mark.parametrize("lost", [{"lat": slice(None, None, 8)}, {"lon": slice(None, None, 3)}])
@pytest.mark.parametrize("fill", [np.nan, 330])
def test_lost_lines_cost_no_storm(fast, lost, fill):
    field = SOUND.copy()
    field[lost] = fill
    maps, cyclones, told = scored(fast, field)
    assert (maps["scored_fraction"] == 1).all()
    assert len(cyclones) == 3
    assert "filled" in told


def test_a_hole_over_a_storms_core_is_not_reported_as_calm(fast):
    hole = (abs(SOUND.lat - STORM.lat) < 1.3) & (abs(SOUND.lon - STORM.lon) < 1.3)
    maps, _, told = scored(fast, SOUND[:1].where(~hole))
    assert maps["probability"].sel(lat=STORM.lat, lon=STORM.lon, method="nearest").isnull().all()
    assert "were scored" in told


def test_copies_of_one_line_are_missing():
    field = SOUND[:1].copy()
    field[0, 90:120] = field[0, 90]
    with pytest.warns(InputWarning, match="stuck lines"):
        assert np.flatnonzero(as_olr(field)[0].isnull().all("lon")).tolist() == list(range(91, 120))


@pytest.mark.parametrize("fill", [0, -99])
@pytest.mark.parametrize("share", [0.02, None])
@pytest.mark.filterwarnings("ignore::tcdetect.InputWarning")
def test_fills_in_celsius_are_missing(fill, share):
    field = (SOUND[:1] * 0.55 - 130).rename("Tb").drop_attrs(deep=False).assign_attrs(units="degC")
    lost = np.random.default_rng(0).random(field.shape) < (share or 0)
    lost[:, 60:80] |= share is None
    np.testing.assert_array_equal(as_olr(field.where(~lost, fill)).isnull(), lost)


def test_a_fill_among_unstructured_cells_is_found():
    cells = SOUND.values[0].ravel().copy()
    lost = np.random.default_rng(0).random(cells.size) < 0.1
    cells[lost] = 93
    np.testing.assert_array_equal(find_artefacts(cells), lost)


@pytest.mark.parametrize(
    "altered",
    [
        lambda olr: olr.clip(max=272),
        lambda olr: olr.clip(min=110),
        lambda olr: (olr / 6).round() * 6,
        lambda olr: olr[::4, ::4].repeat(4, 0).repeat(4, 1),
        lambda olr: olr[::4, ::4].repeat(14, 0).repeat(14, 1),
    ],
    ids=["warm ceiling", "cold floor", "rounded", "enlarged", "much enlarged"],
)
def test_flat_weather_is_kept(altered):
    assert find_artefacts(altered(SOUND.values[0])) is None


def test_real_fields_have_no_artefacts(real_data):
    for path in [*real_data.glob("fields/*-val.nc"), real_data / "fields/africa-train.nc"]:
        with collected_warnings() as notices, open_field(path) as olr:
            assert olr.notnull().all()
        assert notices.sentences() == []


def test_a_stale_valid_range_does_not_hide_cold_tops(fast, tmp_path):
    SOUND.assign_attrs(valid_range=np.float32([140, 375])).to_netcdf(tmp_path / "olr.nc")
    with pytest.warns(InputWarning, match="valid_range"), open_field(tmp_path / "olr.nc") as olr:
        np.testing.assert_array_equal(olr, SOUND)


@pytest.mark.parametrize("chunked", [False, True])
def test_arithmetic_in_place_is_checked_again(fast, demo_file, chunked):
    with open_field(demo_file) as opened:
        olr = opened[:1].chunk() if chunked else opened[:1]
        expected = fast.detect(olr).compute()
        olr *= -1
        xr.testing.assert_allclose(fast.detect(olr).compute(), expected)
        olr *= 3600
        with pytest.raises(InputError, match="implausible"):
            fast.detect(olr).compute()
