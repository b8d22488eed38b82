import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import InputError, InputWarning
from tcdetect.evaluation import read_best_tracks
from tcdetect.storms.exports import write_tracks
from tcdetect.storms.formats.atcf import deck_text

START = pd.Timestamp("2017-09-05")


def track(number=1, lat=16.84, lon=-58.4, first=START, hours=(0, 6, 12), **columns):
    times = first + pd.to_timedelta(list(hours), "h")
    points = {"track_id": number, "time": times, "lat": lat, "lon": lon, "stage": "cyclone", "wind": 70.2}
    return pd.DataFrame(points | columns)


def cells(tracks, *places):
    return [tuple(line.split(",")[at].strip() for at in places) for line in deck_text(tracks).splitlines()]


def test_lines_have_the_agencies_widths():
    best = "AL, 01, 2017090506,   , BEST,   0, 168N,  584W,  70,    0, HU,   0,    ,    0,    0,    0,    0, "
    aid = "AL, 01, 2017090500, 03, T007,   6, 168N,  584W,  70,    0, HU,"
    assert deck_text(track()).splitlines()[1] == best
    assert deck_text(track(start=START, member="gep07")).splitlines()[1].startswith(aid)


def test_the_commas_stand_where_a_real_deck_has_them(real_data):
    real = (real_data / "track-files" / "bal092012.dat").read_text()
    ours = deck_text(track(hours=[0])).strip()
    assert [c == "," for c in ours] == [c == "," for c in real[: len(ours)]]


@given(st.floats(-45, 45), st.floats(-180, 360), st.floats(34, 180), st.sampled_from([0.5, 6]))
def test_a_b_deck_is_read_back(tmp_path_factory, lat, lon, wind, step):
    path, tracks = tmp_path_factory.mktemp("deck") / "b.dat", track(1, lat, lon, hours=(0, step), wind=wind)
    write_tracks(tracks, path)
    read = read_best_tracks(path)
    assert read["time"].tolist() == tracks["time"].tolist() and read["track_id"].nunique() == 1
    assert np.abs([read["lat"] - lat, (read["lon"] - lon + 180) % 360 - 180]).max() <= 0.0501
    assert (read["wind"] == round(wind)).all()


def test_members_share_a_storms_number_and_are_read_back(tmp_path):
    places = [(0, -58), (1, -40), (1, -59)]
    tracks = pd.concat(
        track(n, lon=lon, member=m, start=START, hours=(6, 12)) for n, (m, lon) in enumerate(places)
    )
    write_tracks(tracks, tmp_path / "a.dat")
    with pytest.warns(InputWarning, match="forecasts and not observations"):
        read = read_best_tracks(tmp_path / "a.dat")
    lons = {"AL012017 T000": -58, "AL012017 T001": -59, "AL022017 T001": -40}
    assert read.groupby("track_id")["lon"].first().to_dict() == lons
    assert set(read["time"]) == set(tracks["time"])


def test_storms_around_new_year_stay_apart(tmp_path):
    firsts = pd.to_datetime(["2017-12-31 18:00", "2018-01-03 00:00", "2019-02-01 00:00"])
    write_tracks(pd.concat(track(n, -15, 80, first) for n, first in enumerate(firsts)), tmp_path / "b.dat")
    sizes = read_best_tracks(tmp_path / "b.dat").groupby("track_id").size().to_dict()
    assert sizes == {"SH012017": 3, "SH022018": 3, "SH012019": 3}


@pytest.mark.parametrize(
    ("lat", "lon", "basin", "status"),
    [(15, -110, "EP", "HU"), (15, 200, "CP", "HU"), (15, 140, "WP", "TY"), (15, 88, "IO", "TC")],
)
def test_basins_and_statuses_are_atcfs(lat, lon, basin, status):
    tracks = track(1, lat, lon, stage=["precursor", "cyclone", "cyclone"], wind=[33.8, 34, 64])
    assert cells(tracks, 0, 8, 10) == [(basin, "33", "DB"), (basin, "34", "TS"), (basin, "64", status)]


def test_leads_are_whole_hours_and_joined_forecasts_are_a_b_deck():
    assert cells(track(start=START, hours=(0.5, 1, 4.5)), 4, 5) == [("TCDT", "1"), ("TCDT", "5")]
    assert set(cells(track(start=track()["time"]), 4, 5)) == {("BEST", "0")}


def test_members_without_a_start_or_a_number_are_explained():
    with pytest.warns(InputWarning) as told:
        lines = cells(pd.concat([track(1, member="warm"), track(2, member="cold")]), 2, 4)
    assert set(lines) == {("2017090500", "T000"), ("2017090500", "T001")}
    assert "first time" in str(told[0].message) and "T000 is cold" in str(told[1].message)


def test_what_the_format_cannot_hold_is_refused():
    with pytest.raises(InputError, match="more than 99"):
        deck_text(pd.concat(track(n, hours=[n]) for n in range(100)))
    with pytest.raises(InputError, match="999 at most"):
        deck_text(track(start=START, hours=(0, 1000)))
