import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import link_tracks
from tcdetect.grades import grade_of, ten_minute_wind
from tcdetect.storms.intensity import FASTEST_KNOTS_AN_HOUR, smoothed


def storm(winds, hours=6):
    wind, steps = np.array(winds, float), np.arange(len(winds))
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2000-09-01") + pd.to_timedelta(steps * hours, "h"),
            "lat": 15.0,
            "lon": 140 - steps * hours / 6,
            "stage": np.where(wind >= 34, "cyclone", "precursor"),
            "grade": 1,
            "wind": wind,
            "wind_low": wind - 10,
            "wind_high": wind + 12,
        }
    )


def test_one_unsure_frame_does_not_weaken_a_hurricane():
    track = link_tracks(storm([105, 105, 105, 33, 105, 105]))
    assert track["wind"].tolist() == pytest.approx([105] * 6, abs=0.2)
    assert set(track["stage"]) == {"cyclone"}


def test_a_storm_is_no_cyclone_before_it_was_seen_to_be_one():
    assert link_tracks(storm([30, 33, 33, 45, 50, 55, 55]))["stage"].tolist()[2:4] == ["precursor", "cyclone"]


@given(st.lists(st.floats(15, 170), min_size=2, max_size=30), st.sampled_from([0.5, 3, 6, 24]))
def test_wind_grade_and_stage_agree_and_change_slowly(winds, hours):
    track = link_tracks(storm(winds, hours), min_life_hours=0, keep_precursors=True, max_decay_hours=1000)
    assert (
        track.groupby("track_id")["wind"].diff().abs().dropna() <= FASTEST_KNOTS_AN_HOUR * hours + 0.11
    ).all()
    assert ((track["wind"] >= 34) == (track["stage"] == "cyclone")).all()
    assert (track["grade"] == grade_of(ten_minute_wind(track["wind"], 1))).all()
    assert track["wind"].between(track["wind_low"], track["wind_high"]).all()


def test_smoothing_by_the_past_ignores_what_follows():
    track, hours = storm([40, 50, 45, 70, 120, 60]).assign(track_id=1), np.arange(6) * 6.0
    so_far = smoothed(track[:4], hours[:4], past_only=True)
    pd.testing.assert_frame_equal(smoothed(track, hours, past_only=True)[:4], so_far)
    assert 45 < so_far["wind"].iloc[-1] < 70
