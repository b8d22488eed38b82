"""Generated ensembles, whose probabilities are known."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from typer.testing import CliRunner

from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect import InputError
from tcdetect.cli import app
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.lattice import Region
from tcdetect.notices import collected_warnings
from tcdetect.products.outlook import outlook_from
from tcdetect.sphere import distance_km, wrap_longitude

START = np.datetime64("2020-09-01", "ns")
HOURS = np.arange(0, 169, 12)
NAN = np.nan


def at(hours):
    return START + np.asarray(hours * 60).astype("m8[m]")


def maps(members=4, hours=HOURS, edges=(0, 40, 110, 170)):
    region = Region.inside(*edges)
    axes = {"time": at(hours), "member": np.arange(members), "lat": region.lat, "lon": region.lon}
    return xr.DataArray(0.0, axes, list(axes)).copy().to_dataset(name="probability")


def track(member, lat, lon, hours=HOURS, east=-0.1, cyclone_from=0, **columns):
    """At (lat, lon) at its first time, and moving `east` degrees an hour."""
    place = {"lat": lat, "lon": wrap_longitude(lon + east * (hours - hours[0]))}
    stage = np.where(hours >= cyclone_from, "cyclone", "precursor")
    return pd.DataFrame({"time": at(hours), **place, "stage": stage, "member": member, **columns})


def outlook(tracks, scored):
    table = pd.concat([one.assign(track_id=n) for n, one in enumerate(tracks, 1)], ignore_index=True)
    with collected_warnings() as notices:
        return outlook_from(table, scored, START), " ".join(notices.sentences())


def by_lead(probabilities, kind, lat, lon):
    values = probabilities[f"{kind}_probability"].sel(lat=lat, lon=lon).to_numpy().tolist()
    return pytest.approx(values, nan_ok=True)


def test_known_probabilities_come_back():
    existing = [track(member, 15, 140) for member in range(3)]
    early = [track(member, 25, 160, HOURS[1:], east=0, cyclone_from=36) for member in range(2)]
    late = [track(member, 10, 160, HOURS[11:]) for member in range(3)]
    found, warnings = outlook([*existing, *early, *late], maps())
    chances = found.probabilities
    assert by_lead(chances, "strike", 15, 139) == [0.75, 0.75, 0.75]
    assert by_lead(chances, "strike", 15, 130) == [0, 0.75, 0.75]
    assert by_lead(chances, "genesis", 15, 140) == [0, 0, 0]
    assert by_lead(chances, "genesis", 25, 160) == [0.5, 0.5, 0.5]
    assert by_lead(chances, "genesis", 10, 160) == [0, 0, 0.75]
    expected = [[True, 3, 0], [False, 2, 36], [False, 3, 132]]
    assert (found.storms[["exists", "members", "lead_hours"]].to_numpy().tolist(), warnings) == (expected, "")


@given(st.floats(-40, 40), st.floats(-180, 180), st.sampled_from([-0.5, 0.3]))
def test_a_strike_is_within_120_km_of_the_way_between_points_up_to_the_lead(lat, lon, east):
    hours = np.array([0, 18, 36, 54])
    found, _ = outlook([track(0, lat, lon, hours, east)], maps(1, hours, (-50, 50, -180, 180)))
    strike = found.probabilities["strike_probability"].sel(lead_hours=48)
    along = wrap_longitude(strike["lon"].to_numpy() - lon).clip(*sorted([0, 48 * east]))
    km = distance_km(strike["lat"].to_numpy()[:, None], strike["lon"].to_numpy(), lat, lon + along)
    assert (strike.to_numpy()[km < 109] == 1).all() and (strike.to_numpy()[km > 120.1] == 0).all()


def test_a_member_counts_only_where_and_as_far_as_it_was_scored():
    scored = maps()
    scored["probability"][6:, 3] = NAN  # ends at 60 h
    scored["probability"][:, 2, :, :20] = NAN  # lacks the west
    scored["probability"][3, 1] = NAN  # lacks one time, which tracks bridge
    scored["probability"][:, :, -3:] = NAN
    found, warnings = outlook([track(m, 15, lon, east=0) for m in (0, 3) for lon in (120, 160)], scored)
    assert by_lead(found.probabilities, "strike", 15, 160) == [2 / 4, 1 / 3, 1 / 3]
    assert by_lead(found.probabilities, "strike", 15, 120) == [2 / 3, 1 / 2, 1 / 2]
    assert by_lead(found.probabilities, "genesis", 34, 140) == [NAN, NAN, NAN]
    assert "At 120 hours, 3 of 4 members count. Not scored all the way: 3." in warnings


@pytest.mark.parametrize(("period", "expected"), [(6, [0.25, 0.25, NAN]), (0, [0.25, NAN, NAN])])
def test_a_lead_is_covered_to_the_end_of_the_last_mean(period, expected):
    hours = np.arange(3, 120, 6)
    scored = maps(hours=hours).assign_attrs(input_averaging_hours=period)
    found, warnings = outlook([track(0, 15, 140, hours)], scored)
    assert by_lead(found.probabilities, "strike", 15, 140) == expected
    assert found.probabilities["genesis_probability"].max() == 0
    assert "does not cover 168 hours" in warnings


@pytest.mark.parametrize("hours", [HOURS[:4], HOURS[4:], HOURS[::4]])
def test_a_forecast_that_covers_no_lead_is_refused(hours):
    with pytest.raises(InputError, match="No member was scored from the start"):
        outlook([track(0, 15, 140, hours)], maps(hours=hours))


def test_what_existed_or_came_from_beyond_the_edge_is_no_genesis():
    borderline = [track(m, 15, 140, cyclone_from=12 * (m == 2), at_edge=0) for m in range(3)]
    lost_and_found = [track(3, 15, 140, HOURS[:2], at_edge=0), track(3, 15, 134, HOURS[5:], at_edge=0)]
    found, _ = outlook([*borderline, *lost_and_found, track(0, 25, 165, HOURS[3:], at_edge=1)], maps())
    assert found.probabilities["genesis_probability"].max() == 0
    assert found.storms["members"].tolist() == [4, 1]


def test_an_ensemble_without_storms_gives_zeros():
    found, _ = outlook([track(0, 15, 140)[:0]], maps())
    assert (found.probabilities["strike_probability"] == 0).all() and found.storms.empty


def test_from_drawn_clouds_to_files(tmp_path):
    """Three of four members have a storm from the start, and one another from 72 hours."""

    def clouds(*storms):
        grid = {"south_north_west_east": (6, 24, 165, 200), "spacing": 0.25}
        return synthetic_field(storms, **grid, steps=11, step_hours=12)

    def command(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output

    old, new = DrawnStorm(15, 182, 0, -2), DrawnStorm(15, 192, 0, 0)
    both = xr.concat([clouds(old)[:6], clouds(old, new)[6:]], "time")
    olr = xr.concat([both, clouds(old), clouds(old), clouds()], pd.Index(list("abcd"), name="member"))
    olr["time"] = xr.date_range("2050-02-28", periods=11, freq="12h", calendar="360_day", use_cftime=True)
    olr.to_netcdf(tmp_path / "olr.nc")
    run, model = tmp_path / "run", save_tiny_bundle(tmp_path / "tiny")
    printed = command("score", tmp_path / "olr.nc", "--out", run, "--model", model, "--no-geography")
    assert "2 storms, from 4 cyclone tracks in 3 members" in printed

    with collected_warnings() as notices:
        for name in ("outlook.nc", "outlook.nc", "outlook.png"):
            assert "2 storms in 4 members" in command("outlook", run, "--out", tmp_path / name)
    assert "Leads count from their first time, 2050-02-28" in notices.sentences()[0]
    chances = xr.load_dataset(tmp_path / "outlook.nc")
    assert by_lead(chances, "strike", 15, 180) == [0.75, 0.75, NAN]
    assert by_lead(chances, "strike", 15, 174) == [0, 0.75, NAN]
    assert by_lead(chances, "genesis", 15, 192) == [0, 0.25, NAN]
    assert by_lead(chances, "genesis", 15, 182) == [0, 0, NAN]
    assert Image.open(tmp_path / "outlook.png").width > 1000
    with pytest.raises(InputError, match="is no outlook"):
        command("outlook", run, "--out", tmp_path / "olr.nc")
