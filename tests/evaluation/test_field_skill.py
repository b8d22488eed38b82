import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tcdetect import InputError
from tcdetect.errors import InputWarning
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect.evaluation.frame_skill import match_frames
from tcdetect.evaluation.matching import systems_in
from tcdetect.evaluation.track_skill import shuffle_precursors, track_skill
from tcdetect.lattice import Region
from tcdetect.storms.basins import basin_of
from tcdetect.storms.link_rules import LinkRules

TIMES = pd.date_range("2001-09-01", periods=13, freq="6h").to_numpy()
KM_PER_DEGREE = 111.195


def maps_over(times=TIMES, box=(0, 40, 150, 200)):
    region = Region.inside(*box)
    coords = {"time": times, "lat": region.lat, "lon": region.lon}
    probability = xr.DataArray(np.zeros([len(axis) for axis in coords.values()]), coords)
    return xr.Dataset({"probability": probability}, attrs={"input_south_north_west_east": box})


def fixes(track_id="A", lat=20.0, lon=170.0, wind=50.0, status="TS", time=TIMES):
    columns = {"track_id": track_id, "time": time, "lat": lat, "lon": lon, "wind": wind, "status": status}
    return pd.DataFrame(columns)


def found(lat=20.0, lon=170.0, stage="cyclone", time=TIMES):
    return pd.DataFrame({"time": time, "lat": lat, "lon": lon, "stage": stage})


def summary(detections, *tracks, maps=None):
    return match_frames(maps or maps_over(), detections, BestTracks(pd.concat(tracks))).summary()


def test_tracks_are_interpolated_across_the_date_line_and_not_beyond_their_ends():
    tracks = BestTracks(fixes(lat=[10.0, 12], lon=[179.0, -177], wind=[30.0, 40], time=TIMES[[1, 3]]))
    systems = tracks.at(TIMES)
    assert systems[["lat", "lon", "wind"]].values.tolist() == [[10, 179, 30], [11, -179, 35], [12, -177, 40]]
    assert systems["is_cyclone"].tolist() == [False, True, True]


@pytest.mark.parametrize(("km", "pod", "far"), [(299, 1, 0), (301, 0, 0), (499, 0, 0), (501, 0, 1)])
def test_hits_lie_within_300_km_and_false_alarms_beyond_500(km, pod, far):
    skill = summary(found(lat=20 + km / KM_PER_DEGREE), fixes())
    assert (skill["pod"], skill["far"]) == (pod, far)
    assert skill["median_position_error_km"] == (pytest.approx(km, abs=0.1) if pod else None)


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        ({"wind": 34}, True),
        ({"wind": 33}, False),
        ({"status": "EX"}, False),
        ({"lat": 4.5}, True),
        ({"lat": 4.4}, False),
        ({"lon": -164.5}, True),
        ({"lon": -164.4}, False),
    ],
)
def test_which_storms_count(change, counts):
    assert summary(found(), fixes(**change))["storms"] == 13 * counts


def test_a_storm_under_a_part_that_is_never_scored_does_not_count():
    maps = maps_over()
    assert summary(found(), fixes(), maps=maps.where(maps.lon > 171))["storms"] == 0


def test_precursors_are_neither_hits_nor_false_and_any_system_excuses_a_cyclone():
    detections = pd.concat([found(stage="precursor"), found(lat=30, lon=-170)])
    skill = summary(detections, fixes(), fixes("B", 30, -170, 20, "DB"))
    assert (skill["pod"], skill["far"], skill["precursors_per_frame"]) == (0, 0, 1)


def test_each_member_must_find_the_storm_itself():
    skill = summary(found().assign(member=1), fixes(), maps=maps_over().expand_dims(member=[1, 2]))
    assert (skill["frames"], skill["pod"]) == (26, 0.5)


def test_tracks_of_other_years_are_refused():
    with pytest.raises(InputError, match="do not reach the field's dates, 2001-09-01"):
        summary(found(), fixes(time=TIMES + np.timedelta64(800, "D")))


@pytest.mark.parametrize("days", [35, 800, -2])
def test_frames_beyond_the_tracks_are_left_out_and_named(days):
    times = np.unique(np.r_[TIMES, TIMES[:4] + np.timedelta64(days, "D")])
    with pytest.warns(InputWarning, match="Left out 4 times from 200"):
        skill = summary(found(time=times), fixes(), maps=maps_over(times))
    assert (skill["frames"], skill["far"]) == (13, 0)


def seasons(years, storms):
    """Evenly through each June to November."""
    starts = [start for year in years for start in pd.date_range(f"{year}-06", f"{year}-11-30", storms)]
    return pd.concat(fixes(str(start), time=[start, start + pd.Timedelta(days=2)]) for start in starts)


@pytest.mark.parametrize(
    ("years", "storms", "lacking", "time", "known"),
    [
        ((2001, 2002, 2003), 10, "", "2002-02-01", True),
        ((2001, 2002, 2003), 10, "2002-09", "2002-09-15", True),
        ((2001, 2002, 2003), 70, "2002-09", "2002-09-15", False),
        ((2001, 2002, 2003), 70, "2002-09", "2002-02-01", True),
        ((2001, 2003), 10, "", "2002-09-15", False),
        ((2001,), 90, "2001-0[789]", "2001-08-15", False),
        ((2001,), 10, "2001-0[789]", "2001-08-15", True),
    ],
)
def test_a_quiet_spell_is_known_and_a_hole_is_not(years, storms, lacking, time, known):
    table = seasons(years, storms)
    truth = BestTracks(table[~table["track_id"].str.match(lacking or "none")])
    assert truth.knows(np.array([time], "M8[s]")).tolist() == [known]


def test_no_quiet_spell_of_any_real_basin_is_taken_for_a_hole(real_data):
    table = read_best_tracks(real_data / "best-tracks-1980-2024.csv")
    first = table.groupby("track_id")[["lat", "lon"]].transform("first")
    basins = basin_of(first["lat"], first["lon"])
    for part in (table, *(table[basins == basin] for basin in ("NA", "EP", "WP", "SI"))):
        assert len(BestTracks(part).spans) == 1


@pytest.mark.parametrize("chunks", [None, {"time": 5}])
def test_a_storm_whose_own_place_was_not_scored_is_counted_apart(chunks):
    maps = maps_over().expand_dims(member=["a", "b"])
    maps = maps.where((maps.member == "a") | (maps.time > TIMES[3]) | (abs(maps.lat - 20) > 2))
    maps = maps.chunk(chunks) if chunks else maps
    detections = pd.concat([found().assign(member="a"), found(time=TIMES[4:]).assign(member="b")])
    skill = summary(detections, fixes(), maps=maps)
    assert (skill["frames"], skill["storms"], skill["storms_not_scored"], skill["pod"]) == (26, 22, 4, 1)


def test_a_system_is_in_view_only_where_it_was_scored():
    maps = maps_over()
    maps = maps.where((maps.time > TIMES[3]) | (maps.lon > 175))
    assert systems_in(maps, BestTracks(fixes()))["in_view"].tolist() == [False] * 4 + [True] * 9


def test_precursors_are_counted_for_each_whole_frame():
    maps = maps_over().assign(scored_fraction=("time", np.full(13, 0.5)))
    assert summary(found(stage="precursor"), fixes(), maps=maps)["precursors_per_frame"] == 2


def test_a_wholly_missing_frame_is_not_a_miss():
    maps = maps_over().expand_dims(member=["a", "b"])
    maps = maps.where((maps.member == "a") & (maps.time > TIMES[2]))
    skill = summary(found(time=TIMES[3:]).assign(member="a"), fixes(), maps=maps)
    assert (skill["frames"], skill["storms"], skill["pod"]) == (10, 10, 1)
    nothing = summary(found()[:0], fixes(), maps=maps_over().where(False))
    assert (nothing["frames"], nothing["pod"], nothing["precursors_per_frame"]) == (0, None, None)


def test_track_skill_and_a_lead_time_that_beats_chance():
    lon, is_early = 160.0 + 1.5 * np.arange(13), np.arange(13) < 8
    developing = fixes(lon=lon, wind=np.where(is_early, 25, 40), status=np.where(is_early, "TD", "TS"))
    followed = found(lat=20.5, lon=lon, stage=np.where(is_early, "precursor", "cyclone"))[2:]
    truth = BestTracks(pd.concat([developing, fixes("missed", 32, 160)]))
    skill = track_skill(maps_over(), pd.concat([followed, found(8, -170)]), truth, LinkRules())
    assert (skill["track_pod"], skill["track_far"], skill["storms_with_genesis"]) == (0.5, 0.5, 1)
    assert skill["track_median_position_error_km"] == pytest.approx(KM_PER_DEGREE / 2, abs=0.1)
    assert skill["mean_lead_hours"] == 36
    assert skill["mean_lead_hours_shuffled"] < 18
    assert skill["lead_p_value"] < 0.1


def test_storms_and_sightings_are_counted_apart_and_intervals_rest_on_the_storms():
    tracks = BestTracks(pd.concat([fixes(), fixes("missed", 32, 160)]))
    skill = match_frames(maps_over(), pd.concat([found(), found(8, -170)]), tracks).figures()
    counts = [skill[name] for name in ("storms", "hits", "distinct_storms", "distinct_storms_hit")]
    assert counts == [26, 13, 2, 1]
    one_of_two = pytest.approx([0.0126, 0.9874], abs=1e-4)
    assert skill["pod_interval"] == one_of_two and skill["far_interval"] == one_of_two
    assert not [name for name in skill if "wind" in name]


@pytest.mark.parametrize(("minutes", "knots"), [(1, 100.0), (10, 80.0)])
def test_wind_is_scored_against_one_minute_truth_by_frame_and_along_tracks(minutes, knots):
    table = fixes(wind=knots)
    table.attrs["wind_minutes"] = minutes
    wind = np.where(np.arange(13) % 2, 90.0, 110.0)
    near = found().assign(wind=wind, wind_low=wind - 15, wind_high=wind + 5)
    farther = found(lat=22.5, time=TIMES[:1]).assign(wind=40.0, wind_low=35.0, wind_high=45.0)
    skill = match_frames(maps_over(), pd.concat([farther, near]), BestTracks(table)).figures()
    figures = [skill[f"wind_{name}"] for name in ("sightings", "storms", "rmse", "bias", "coverage")]
    assert figures == pytest.approx([13, 1, 10, 10 / 13, 7 / 13])
    along = track_skill(maps_over(), near, BestTracks(table), LinkRules())
    assert along["track_wind_sightings"] == 13 and along["track_wind_rmse"] < 2


@pytest.mark.parametrize(("first", "marked"), [(2, [1, 1]), (3, [1, 0]), (7, [0, 0])])
def test_a_storm_is_marked_early_only_by_a_detection_at_that_lead(first, marked):
    tracks = pd.concat([fixes(wind=np.where(np.arange(13) < 10, 25, 40)), fixes("formed", 32, 160)])
    skill = match_frames(maps_over(), found(stage="precursor")[first:], BestTracks(tracks)).figures()
    assert [skill[f"marked_{lead}h_before"] for lead in (24, 48)] == marked
    assert skill["storms_seen_24h_before"] == skill["storms_seen_48h_before"] == 1


def test_lone_frames_say_nothing_of_tracks():
    truth = BestTracks(pd.concat([fixes(), fixes("lone", 32, 160, time=TIMES[-1:])]))
    assert track_skill(maps_over(TIMES[::6]), found(), truth, LinkRules()) == {}
    skill = track_skill(maps_over(TIMES[[0, 1, 2, 3, 12]]), found(), truth, LinkRules())
    assert (skill["best_tracks"], skill["track_pod"]) == (1, 1)


def test_members_are_sightings_of_the_same_storm():
    maps, truth = maps_over().expand_dims(member=["a", "b"]), BestTracks(fixes())
    detections = pd.concat([found().assign(member="a"), found(8, -170).assign(member="b")]).assign(wind=55.0)
    skill = match_frames(maps, detections, truth).figures() | track_skill(
        maps, detections, truth, LinkRules()
    )
    names = ("distinct_storms", "pod", "far", "best_tracks", "track_pod", "track_wind_bias")
    assert [skill[name] for name in names] == [1, 0.5, 0.5, 2, 0.5, 5]


def test_no_detections_give_figures_not_errors():
    skill = track_skill(maps_over(), found()[:0], BestTracks(fixes()), LinkRules())
    assert (skill["track_pod"], skill["track_far"], skill["mean_lead_hours"]) == (0, None, None)


def test_shuffling_moves_only_precursors():
    detections = pd.concat([found(), found(lon=np.arange(13.0), stage="precursor")], ignore_index=True)
    shuffled = shuffle_precursors(detections, TIMES, np.random.default_rng(0))
    pd.testing.assert_frame_equal(shuffled[:13], detections[:13])
    assert sorted(shuffled["time"][13:]) == list(TIMES) != list(shuffled["time"][13:])
