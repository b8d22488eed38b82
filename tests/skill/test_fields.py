import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tcdetect import InputError
from tcdetect.lattice import Region
from tcdetect.link_rules import LinkRules
from tcdetect.skill.by_track import shuffle_precursors, track_skill
from tcdetect.skill.frames import match_frames
from tcdetect.skill.truth import BestTracks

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


def test_tracks_that_cover_only_some_of_the_years_are_refused():
    times = np.r_[TIMES, TIMES + np.timedelta64(800, "D")]
    with pytest.raises(InputError, match="do not reach the field's dates, 2003-11-10 to 2003-11-13"):
        summary(found(), fixes(), maps=maps_over(times))
    quiet_winter = np.r_[TIMES, TIMES + np.timedelta64(150, "D")]
    assert summary(found(), fixes(), maps=maps_over(quiet_winter))["frames"] == 26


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


def test_no_detections_give_figures_not_errors():
    skill = track_skill(maps_over(), found()[:0], BestTracks(fixes()), LinkRules())
    assert (skill["track_pod"], skill["track_far"], skill["mean_lead_hours"]) == (0, None, None)


def test_shuffling_moves_only_precursors():
    detections = pd.concat([found(), found(lon=np.arange(13.0), stage="precursor")], ignore_index=True)
    shuffled = shuffle_precursors(detections, TIMES, np.random.default_rng(0))
    pd.testing.assert_frame_equal(shuffled[:13], detections[:13])
    assert sorted(shuffled["time"][13:]) == list(TIMES) != list(shuffled["time"][13:])
