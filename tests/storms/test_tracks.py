import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import InputError, link_tracks
from tcdetect.sphere import distance_km, wrap_longitude
from tcdetect.storms.detections import STEP_KEY
from tcdetect.storms.link_rules import LinkRules
from tcdetect.storms.linking import POSITION_SLACK_KM
from tcdetect.storms.tracks import link

START = pd.Timestamp("2000-09-01")


def system(stages, lat=15.0, lon=140.0, north=0.0, east=-1.0, hours=6, name="storm"):
    """One letter for each step: C for cyclone, p for precursor and . for not detected."""
    steps = np.array([step for step, letter in enumerate(stages) if letter != "."])
    return pd.DataFrame(
        {
            "time": START + pd.to_timedelta(steps * hours, "h"),
            "lat": lat + north * steps,
            "lon": wrap_longitude(lon + east * steps),
            "stage": ["cyclone" if stages[step] == "C" else "precursor" for step in steps],
            "name": name,
        }
    )


def spelled(*systems, **rules):
    tracks = link_tracks(pd.concat(systems), **rules)
    letters = tracks["stage"].map({"cyclone": "C", "precursor": "p"})
    return ["".join(track) for _, track in letters.groupby(tracks["track_id"])]


def clutter(seed, steps, each_step, cyclones=0.0):
    rng, size = np.random.default_rng(seed), steps * each_step
    return pd.DataFrame(
        {
            "time": START + pd.to_timedelta(np.arange(size) // each_step * 6, "h"),
            "lat": rng.uniform(5, 25, size),
            "lon": wrap_longitude(rng.uniform(150, 200, size)),
            "stage": np.where(rng.random(size) < cyclones, "cyclone", "precursor"),
            "name": "clutter",
        }
    )


@pytest.mark.parametrize(
    ("stages", "rules", "expected"),
    [
        ("ppppCCCCpp", {}, ["ppppCCCCpp"]),
        ("CCCC...CCCC", {}, ["CCCCCCCC"]),
        ("CCCC....CCCC", {}, ["CCCC", "CCCC"]),
        ("CCCC.CCCC", {"max_gap_hours": 6}, ["CCCC", "CCCC"]),
        ("CCpp.CC", {}, ["CCppCC"]),
        ("CCpppppppCC", {}, ["CCpppppppCC"]),
        ("CC" + "p" * 30, {}, ["CC" + "p" * 8]),
        ("p" * 9 + "CCC", {"max_lead_hours": 12}, ["ppCCC"]),
        ("CCC", {}, []),
        ("CCC", {"min_life_hours": 12}, ["CCC"]),
        ("pppCppp", {"min_cyclone_hours": 6}, []),
        ("pppp", {}, []),
        ("pppp", {"keep_precursors": True}, ["pppp"]),
    ],
)
def test_rules(stages, rules, expected):
    assert spelled(system(stages), **rules) == expected


def test_top_speed():
    fast = system("CCCC.CC", lat=0, east=4.5)
    assert spelled(fast) == ["CCCCCC"]
    assert spelled(fast, max_speed_kmh=40) == []


@pytest.mark.parametrize("hours", [1, 3, 6, 24])
def test_any_time_step_across_the_date_line(hours):
    stages = "p" * (48 // hours) + "C" * (72 // hours)
    assert spelled(system(stages, lon=-172, east=-0.15 * hours, hours=hours)) == [stages]


def test_assignment_is_optimal_and_not_nearest_first():
    # The eastern storm moves to nearly where the western one was.
    pair = [system("CCCC", lat=0, lon=lon, east=-3.0, name=lon) for lon in (140, 144.5)]
    assert link_tracks(pd.concat(pair)).groupby("track_id")["name"].agg(list).tolist() == [
        [140] * 4,
        [144.5] * 4,
    ]


@pytest.mark.parametrize("seed", range(5))
def test_false_precursors_do_not_steal_a_cyclone(seed):
    storm = system("......CC..CC.C...CCC", lon=190, east=-1.5)
    tracks = link_tracks(pd.concat([storm, clutter(seed, 60, 30)]))
    assert tracks["track_id"].nunique() == 1
    assert (tracks["name"] == "storm").sum() == len(storm)
    assert tracks["time"].max() <= storm["time"].max() + pd.Timedelta(hours=48)


def test_members_are_linked_apart():
    halves = [system("CCCC").assign(member="b"), system("....CCCC").assign(member="a")]
    tracks = link_tracks(pd.concat(halves))
    assert tracks.groupby("track_id")["member"].agg("".join).tolist() == ["bbbb", "aaaa"]


def test_gaps_are_counted_in_the_tables_own_calendar():
    times = xr.date_range("2001-08-30", periods=8, freq="6h", calendar="360_day")
    assert spelled(system("C" * 8).assign(time=times.to_numpy()), max_gap_hours=6) == ["C" * 8]


@pytest.mark.parametrize(
    ("stages", "hours", "is_kept"),
    [
        ("..pppCppp..", 6, False),
        ("..pCppppCp..", 6, False),
        ("..ppCCCpp..", 6, False),
        ("..pCpCpCp..", 6, True),
        ("..pCCp..", 24, True),
        ("..pppCC", 6, True),
        ("CCppp..", 6, True),
        ("..ppppC", 6, False),
    ],
)
def test_a_storm_persists_unless_the_series_cuts_it_short(stages, hours, is_kept):
    times = (START + pd.to_timedelta(np.arange(len(stages)) * hours, "h")).to_numpy()
    assert link(system(stages, hours=hours), LinkRules(), times).cyclone_tracks == is_kept


def test_a_gap_in_the_series_cuts_a_storm_short_too():
    times = (START + pd.to_timedelta(np.r_[0:7, 40:50] * 6, "h")).to_numpy()
    assert link(system("..pppCC"), LinkRules(), times).cyclone_tracks == 1


def test_dropped_tracks_are_counted():
    systems = [system("CCCC"), system("pppp", lat=30), system("CC", lat=-15), system("p", lat=-30)]
    linked = link(pd.concat(systems), LinkRules())
    assert (linked.cyclone_tracks, linked.precursor_tracks, linked.brief_cyclones) == (1, 1, 1)


@given(st.integers(0, 1000), st.integers(1, 12), st.sampled_from([0.0, 0.2, 1.0]), st.sampled_from([10, 90]))
def test_tracks_obey_the_rules_in_any_order_of_rows(seed, each_step, cyclones, speed):
    detections = clutter(seed, 15, each_step, cyclones)
    rules = {"keep_precursors": True, "min_life_hours": 0, "max_speed_kmh": speed}
    tracks = link_tracks(detections, **rules)
    pd.testing.assert_frame_equal(tracks, link_tracks(detections.sample(frac=1, random_state=seed), **rules))
    assert sorted(tracks["lat"]) == sorted(detections["lat"])
    before = tracks.groupby("track_id").shift().dropna()
    after = tracks.loc[before.index]
    hours = (after["time"] - before["time"]) / pd.Timedelta(hours=1)
    assert hours.between(6, 24).all()
    moved = distance_km(before["lat"], before["lon"], after["lat"], after["lon"])
    assert (moved <= POSITION_SLACK_KM + speed * hours).all()


@pytest.mark.parametrize(
    ("detections", "rules", "message"),
    [
        (system("CC").drop(columns="stage"), {}, "no stage"),
        (system("CC").assign(lat=np.nan), {}, "no position"),
        (system("CC").assign(time=["monday", "tuesday"]), {}, "one calendar"),
        (system("CC"), {"max_gap_hours": -1}, "max_gap_hours is -1"),
    ],
)
def test_bad_input(detections, rules, message):
    with pytest.raises(InputError, match=message):
        link_tracks(detections, **rules)


@pytest.mark.parametrize(
    ("stages", "expected"),
    [("CC.CC", ["CCCC"]), ("CCpCC", ["CCpCC"]), ("CC..CC", ["CC", "CC"]), ("pCp", []), ("pCpCp", [])],
)
def test_a_daily_track_outlives_one_missed_day_and_needs_two_days_running(stages, expected):
    assert spelled(system(stages, east=-4, hours=24)) == expected


def test_the_gap_of_daily_fields_can_be_set_and_is_recorded():
    days = system("CC.CC", east=-4, hours=24)
    assert link_tracks(days).attrs["link_rules"]["max_gap_hours"] == 48
    assert spelled(days, max_gap_hours=24) == ["CC", "CC"]


def test_sparse_detections_in_six_hourly_fields_are_not_taken_for_daily_ones():
    days = system("CC.CC", east=-4, hours=24)
    steps = pd.date_range(START, periods=17, freq="6h").to_numpy()
    assert link(days, LinkRules(), steps).cyclone_tracks == 2
    days.attrs[STEP_KEY] = 6
    assert link_tracks(days)["track_id"].nunique() == 2
