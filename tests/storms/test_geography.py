import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tcdetect.evaluation.best_tracks import read_best_tracks
from tcdetect.storms.geography import fixes_by_stage, inland_class, usualness, weighed_by_geography

SEPTEMBER, MARCH = pd.Timestamp("2000-09-01"), pd.Timestamp("2000-03-01")


def peaks(*rows):
    """Each is (time, lat, lon, cyclone probability). From 0.8 it is a cyclone."""
    table = pd.DataFrame(rows, columns=["time", "lat", "lon", "cyclone_probability"])
    stage = np.where(table["cyclone_probability"] >= 0.8, "cyclone", "precursor")
    return table.assign(stage=stage, probability=table["cyclone_probability"], grade=2, wind=70.0)


def stages(*rows):
    return weighed_by_geography(peaks(*rows), 0.8)["stage"].tolist()


@pytest.mark.parametrize(
    ("peak", "expected"),
    [
        ((SEPTEMBER, 18, 135, 0.81), ["cyclone"]),
        ((MARCH, -15, -25, 0.81), ["cyclone"]),  # the South Atlantic is not ruled out
        ((SEPTEMBER, 1, 22, 0.99), []),  # the Congo
        ((SEPTEMBER, 14, 19, 0.95), []),  # Chad
        ((SEPTEMBER, -36, 170, 0.95), []),  # the southern winter
        ((MARCH, 37, -70, 0.95), []),
        ((SEPTEMBER, 42, -50, 0.99), ["cyclone"]),  # unusual, but plain to see
        ((SEPTEMBER, 5, 150, 0.82), ["precursor"]),
        ((SEPTEMBER, 12, -40, 0.4), ["precursor"]),
        ((SEPTEMBER, 12, 10, 0.4), []),
        ((pd.NaT, -20, 160, 0.81), ["cyclone"]),
        ((pd.NaT, -5, -60, 0.95), []),
    ],
)
def test_a_peak_must_be_surer_where_storms_are_rare(peak, expected):
    assert stages(peak) == expected


def test_seasons_follow_any_calendar():
    february, august = xr.date_range("0005-02-30", periods=2, freq="180D", calendar="360_day")
    assert stages((february, 32, 150, 0.85), (august, 32, 150, 0.85)) == ["cyclone"]


def test_a_demoted_cyclone_keeps_its_probability_and_loses_its_grade():
    (row,) = weighed_by_geography(peaks((SEPTEMBER, 5, 150, 0.82)), 0.8).itertuples()
    assert (row.probability, row.cyclone_probability, row.grade, row.wind) == (0.82, 0.82, 0, 33)


def test_a_storm_goes_on_over_land_in_its_own_member_only():
    inland = [(SEPTEMBER + pd.Timedelta(hours=6 * step), 27 + 1.5 * step, -92, 0.85) for step in range(9)]
    assert stages(*inland[4:]) == []
    table = pd.concat([peaks(*inland).assign(member=1), peaks(*inland[4:]).assign(member=2)])
    weighed = weighed_by_geography(table.sort_values("time"), 0.8)
    assert weighed["member"].tolist() == [1] * 9
    assert weighed["stage"].eq("cyclone").all()
    assert weighed["over_land"].tolist() == [0, 0] + [1] * 7


def test_land_lies_where_it_does_in_either_convention():
    assert (inland_class([0, 0, 25, 25, -25], [25, -150, -102, 258, 134]) > 0).tolist() == [1, 0, 1, 1, 1]


def test_later_storms_are_kept(real_data):
    tracks = read_best_tracks(real_data / "best-tracks-1980-2024.csv")
    later = fixes_by_stage(tracks[tracks["time"].dt.year > 2010])
    usual = {stage: usualness(stage, rows["lat"], rows["lon"], rows["time"]) for stage, rows in later.items()}
    assert np.mean(usual["precursor"] >= 1) >= 0.97
    # A probability of 0.97 has eight times the odds of 0.8.
    assert np.mean(usual["cyclone"] >= 1 / 8) >= 0.99
