import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tcdetect import InputError
from tcdetect.tables import read_best_tracks

PLAIN = """\
track_id,time,lat,lon,wind,status
AL112017,2017-09-12T18:00,16.5,-53.5,115,HU
AL112017,2017-09-13T06:00,-1.5,179.5,35,TS
"""
EXPECTED = pd.DataFrame(
    {
        "track_id": "AL112017",
        "time": pd.to_datetime(["2017-09-12 18:00", "2017-09-13 06:00"]).as_unit("us"),
        "lat": [16.5, -1.5],
        "lon": [-53.5, 179.5],
        "wind": [115.0, 35.0],
        "status": ["HU", "TS"],
    }
)


def with_times(heading, first, second):
    return (
        PLAIN.replace("time", heading).replace("2017-09-12T18:00", first).replace("2017-09-13T06:00", second)
    )


SPELLINGS = {
    "plain": PLAIN,
    "spreadsheet": "\ufeffBest tracks;;\n;;\n"
    + PLAIN.replace(",", ";").replace(".", ",").replace("\n", ";\r\n")
    + ";;;",
    "tabs and headings": PLAIN.replace("track_id,time,lat,lon", "Storm ID,Time (UTC),Latitude,Long").replace(
        ",", "\t"
    ),
    "0 to 360": PLAIN.replace("-53.5", "306.5"),
    "degrees west": PLAIN.replace("lon", "lon (°W)").replace("-53", "53").replace("179", "-179"),
    "metres a second": PLAIN.replace("wind", "wind (m/s)").replace("115", "59.1611").replace("35", "18.0056"),
    "repeated": PLAIN + PLAIN,
    "month first": with_times("time", "9/12/17 6:00 PM", "9/13/17 6:00 AM"),
    "day first": with_times("time", "12/09/2017 18:00", "13/09/2017 06:00"),
    "digits": with_times("time", "2017091218", "2017091306"),
    "zones": with_times("time", "2017-09-12T18:00Z", "2017-09-13 15:00+09:00"),
    "serial numbers": with_times("time", "42990.75", "42991.25"),
    "date and time": with_times("date,time", "2017-09-12,1800", "2017-09-13,600"),
    "parts": with_times("year,month,day,hour", "2017,9,12,18", "2017,9,13,6"),
    "IBTrACS": """\
SID,SEASON,BASIN,NAME,ISO_TIME,NATURE,LAT,LON,WMO_WIND,TRACK_TYPE,USA_STATUS,USA_WIND
 ,Year, , , , ,degrees_north,degrees_east,kts, , ,kts
AL112017,2017,NA,IRMA,2017-09-12 18:00:00,TS,16.5,-53.5,100,main,HU,115
AL112017,2017,NA,IRMA,2017-09-13 06:00:00,TS,-1.5,179.5,35,main, ,\x20
OTHER,2017,NA,IRMA,2017-09-13 06:00:00,TS,-1.0,179.0,35,spur-merge, ,\x20
""",
    "HURDAT2": """\
AL112017,               IRMA,      2,
20170912, 1800,  , HU, 16.5N,  53.5W, 115,  943,  120,  100, -999
20170913, 0600, L, TS,  1.5S, 179.5E,  35, -999,    0,    0, -999
""",
}


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "tracks.csv").write_bytes(text.encode())
        return read_best_tracks(tmp_path / "tracks.csv")

    return from_text


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(read, spelling):
    pd.testing.assert_frame_equal(read(SPELLINGS[spelling]), EXPECTED)


def test_track_netcdf(tmp_path):
    tracks = xr.Dataset({name: ("record", np.array(list(column))) for name, column in EXPECTED.items()})
    tracks.track_id.attrs["cf_role"] = "trajectory_id"
    tracks.assign(time=("record", EXPECTED["time"].to_numpy())).to_netcdf(tmp_path / "tracks.nc")
    pd.testing.assert_frame_equal(read_best_tracks(tmp_path / "tracks.nc"), EXPECTED)


def test_blank_winds_are_interpolated_but_not_extended(read):
    tracks = read(PLAIN + "AL112017,2017-09-12T21:00,1,1,,\nAL112017,2017-09-14T00:00,1,1,-99,\n")
    np.testing.assert_array_equal(tracks["wind"], [115, 95, 35, np.nan])
    assert list(tracks["status"]) == ["HU", "", "TS", ""]


def test_a_table_without_statuses_is_all_tropical(read):
    assert list(read(PLAIN.replace("status", "remark"))["status"]) == ["TC", "TC"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        (PLAIN.splitlines()[0], "no rows"),
        (PLAIN.replace("wind", "gust"), "no wind column"),
        (PLAIN.replace("time", "when"), "no time column"),
        (PLAIN.replace("lat,lon", "lon,lat"), "line 3: lat is '179.5'"),
        (PLAIN.replace("115", "strong"), "line 2: wind is 'strong'"),
        (PLAIN.replace("wind", "wind (Beaufort)"), "beaufort"),
        (PLAIN.replace("16.5", "16,5"), "line 2: it has 7 cells"),
        (with_times("time", "01/02/2017 18:00", "02/02/2017 06:00"), "line 2.*day is first"),
        (with_times("time", "13/02/2017 18:00", "02/14/2017 06:00"), "line 3.*same order"),
        (with_times("time", "18:00", "06:00"), "line 2.*a date and time"),
        (with_times("time", "2017-09-12", "2017-09-12"), "line 3.*one position"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_real_best_tracks(real_data):
    tracks = read_best_tracks(real_data / "tracks.csv")
    plain = pd.read_csv(real_data / "tracks.csv").drop_duplicates(["track_id", "time"])
    assert len(tracks) == len(plain) and tracks["wind"].max() == plain["wind"].max()
    irma = tracks[tracks["track_id"] == "2017242N16333"].set_index("time").loc["2017-09-06 06:00"]
    assert (irma["lat"], irma["lon"], irma["wind"], irma["status"]) == (17.7, -61.9, 155, "HU")


def test_a_name_that_returns_in_a_later_season_is_another_storm(tmp_path):
    path = tmp_path / "tracks.csv"
    path.write_text(
        "name,time,lat,lon,wind\nIRMA,2017-09-13,16,-53,\nIRMA,2017-09-14,17,-55,90\nIRMA,1978-10-02,35,-31,40\n"
    )
    tracks = read_best_tracks(path)
    assert tracks["track_id"].tolist() == ["IRMA", "IRMA 2017-09-13", "IRMA 2017-09-13"]
    np.testing.assert_equal(tracks["wind"].to_numpy(), [40, np.nan, 90])


def test_a_status_is_understood_or_refused(tmp_path):
    path = tmp_path / "tracks.csv"
    path.write_text(PLAIN.replace("HU", "Super Typhoon").replace("TS", "STS"))
    assert read_best_tracks(path)["status"].tolist() == ["ST", "TS"]
    path.write_text(PLAIN.replace("HU", "Cat 4"))
    with pytest.raises(InputError, match="line 2: status is 'Cat 4'"):
        read_best_tracks(path)
