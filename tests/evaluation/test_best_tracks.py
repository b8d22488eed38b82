from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import InputError
from tcdetect.errors import InputWarning
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks

PLAIN = """\
track_id,time,lat,lon,wind,status
AL112017,2017-09-12T18:00,16.5,-53.5,115,HU
AL112017,2017-09-13T06:00,-1.5,179.5,35,TS
"""
HEADER = PLAIN.splitlines(keepends=True)[0]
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
    "zones in words": with_times("time", "2017-09-13 03:00 UTC+9", "2017-09-13 01:00 GMT-05:00"),
    "zone names": with_times("time", "2017-09-13 03:00 JST", "13 Sep 2017 2:00 AM (AST)"),
    "zone in the heading": with_times("Time (JST)", "2017-09-13 03:00", "2017-09-13 15:00"),
    "zone ending the heading": with_times("date,time_jst", "2017-09-13,300", "2017-09-13,1500"),
    "offset in the heading": with_times("Time UTC-5", "2017-09-12 13:00", "2017-09-13 01:00"),
    "zone of the hour": with_times("year,month,day,hour [UTC+5:30]", "17,9,12,23:30", "17,9,13,11:30"),
    "zone column": with_times("time,tz", "2017-09-13 03:00,JST", "2017-09-13 14:00,+08:00"),
    "zone in the title": "Times are in JST\n" + with_times("time", "2017-09-13 03:00", "2017-09-13 15:00"),
    "a day and its hour": with_times("time,hour", "2017-09-12,18", "2017-09-13,6"),
    "JMA's digits": with_times("time", "17091218", "17091306"),
    "twelve digits": with_times("time", "201709121800", "20170913T060000Z"),
    "short year first": with_times("time", "17/09/12 18:00", "17/09/13 06:00"),
    "short year last": with_times("time", "12.09.17 18:00", "13.09.17 06:00"),
    "order in the heading": with_times("Date (yy/mm/dd),Time (hhmm UTC)", "17/9/12,1800", "17/9/13,0600"),
    "bulletins": with_times("time", "1800 UTC TUE SEP 12 2017", "06Z 13-Sep-17"),
    "units row": PLAIN.replace("status\n", "status\n,UTC,deg N,deg. W,m s-1,-\n")
    .replace("-53.5,115", "53.5,59.1611")
    .replace("179.5,35", "-179.5,18.0056"),
    "blank in the units row": PLAIN.replace("wind,status\n", "wind (km/h),status\ntext,,°,°,,\n")
    .replace("115", "212.98")
    .replace("35", "64.82"),
    "units in cells": PLAIN.replace("16.5,-53.5,115", "16°30'N,W53.5,115 kt").replace("35", "18.0056 m/s"),
    "unit in the title": "Winds in m/s\n" + PLAIN.replace("115", "59.1611").replace("35", "18.0056"),
    "signed under degrees south": PLAIN.replace("lat", "lat (°S)").replace("16.5", "16.5N"),
    "hemisphere columns": PLAIN.replace("lon", "lon,E/W").replace("-53.5", "53.5,W").replace("9.5", "9.5,E"),
    "two units side by side": PLAIN.replace("wind", "wind (kt),wind (m/s)")
    .replace("115", "115,59")
    .replace("35", "35,18"),
    "a note of two lines": PLAIN.replace("status", "status,note").replace("HU", 'HU,"eye,\nclear"'),
    "comments": "# track_id, time, lat, lon\n" + PLAIN + "#checked\n# 9,2017-09-13,1,1,50,TS\n",
    "an open quote": PLAIN.replace("status", "status,note").replace("HU", 'HU,"eye 5'),
    "two stray quotes": PLAIN.replace("status", "status,note").replace("HU", 'HU,"a').replace("TS", 'TS,5"'),
    "other headings": with_times("date,UTC", "2017-09-12,18:00", "2017-09-13,06:00").replace(
        "status", "Type"
    ),
    "a column of units": PLAIN.replace("wind", "wind,units")
    .replace("115", "115,kt")
    .replace("35", "18.0056,m/s"),
    "a footnote": PLAIN + "\nSource: NHC\n",
    "spaces": PLAIN.replace(",", "   "),
    "ATCF": """\
AL, 11, 2017091218,   , BEST,   0, 165N,  535W, 115,  950, HU,  34, NEQ,   60
AL, 11, 2017091218,   , BEST,   0, 165N,  535W, 115,  950, HU,  50, NEQ,   30
AL, 11, 2017091306, 00, BEST,   0,  15S, 1795E,  35, 1000, TS,   0,    ,    0
""",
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
    def from_text(text, period=None, encoding="utf-8"):
        (tmp_path / "tracks.csv").write_bytes(text.encode(encoding))
        return read_best_tracks(tmp_path / "tracks.csv", period)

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
    assert list(tracks["status"]) == ["HU", "TC", "TS", ""]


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
        (with_times("time", "2017-09-12 18:00 CST", "2017-09-13 06:00"), "line 2.*zone is 'CST'"),
        (PLAIN.replace("time", "time (local)"), "time in 'local'"),
        (with_times("date,time_lst", "2017-09-12,18", "2017-09-13,6"), "time in 'lst'"),
        (with_times("time", "17/09/05 06:00", "17/09/05 12:00"), "which number is the year"),
        (with_times("time", "20090506", "20090512"), "which number is the year"),
        (with_times("time", "1709050600", "1709051200"), "line 2.*a date and time"),
        (PLAIN.replace("lon", "lon (radians)"), "lon in 'radians'"),
        (PLAIN.replace("16.5", "16.5W"), "line 2: lat is '16.5W'"),
        (PLAIN.replace("115", "12 Bft"), "line 2: wind is '12 Bft'"),
        (PLAIN.replace("115", "60 m/s"), "line 3.*its unit"),
        (PLAIN.replace("wind,status\n", "wind (kt),status\n,,,,m/s,\n"), "'kt m/s'"),
        (PLAIN.replace("HU", "QQ"), "line 2: status is 'QQ'"),
        (PLAIN.replace("115", '"115'), "line 2: a quote"),
        (PLAIN.replace("HU", '"HU').replace("TS", 'TS"'), "line 2: a quote"),
        (with_times("date,local time", "2017-09-12,18:00", "2017-09-13,06:00"), "only local times"),
        (PLAIN[:-10], "line 3: the file ends"),
        (HEADER + "".join(f"a,2017-09-0{n},1,1,{40 + n},HU\n" for n in (1, 2, 3)), "too little for knots"),
        (SPELLINGS["ATCF"].replace("BEST", "OFCL"), "OFCL lines"),
        ("start 1 2017 9 5 0\n1 2 300.0 15.0 20.0 30.0 2017 9 5 0\n", "2 of them could be a wind"),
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


def test_degree_signs_need_not_be_utf_8(read):
    pd.testing.assert_frame_equal(read(SPELLINGS["degrees west"], encoding="cp1252"), EXPECTED)


def test_a_name_may_begin_with_a_hash(read):
    assert read(PLAIN.replace("AL112017", "#1"))["track_id"].tolist() == ["#1", "#1"]
    with pytest.warns(InputWarning, match="line 2 on are read as comments"):
        assert read(PLAIN.replace("AL112017", "#AL112017", 1))["wind"].tolist() == [35]


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        (["NR", "", "XX"], ["TC", "TC", "TC"]),
        (["TD", "MX", "VSCS"], ["TD", "TC", "TC"]),
        (["", "EX", ""], ["TC", "EX", "EX"]),
        (["cs", "Sub-tropical storm", "hu"], ["TS", "SS", "HU"]),
    ],
)
def test_a_strong_row_without_a_status_is_tropical_unless_its_track_said_otherwise(read, statuses, expected):
    rows = "".join(f"a,2017-09-0{day},12,86,50,{status}\n" for day, status in enumerate(statuses, 1))
    assert read(HEADER + rows)["status"].tolist() == expected


def test_what_was_assumed_is_told(read):
    assert "winds in kt (assumed); times in UTC (assumed)" in read(PLAIN).attrs["reading"]
    assert "assumed" not in read(SPELLINGS["units row"]).attrs["reading"]


@pytest.mark.parametrize(
    "text",
    [
        "start\t1\t2017\t9\t5\t6\n\t605\t36\t302.500000\t18.000000\t1.0e+05\t2.0e+01\t0.0\t2017\t9\t5\t6\n",
        "start 1 2017 9 5 6\n 605 302.500000 18.000000 1.0e+05 -3.5 2.0e+01 2017 9 5 6\n",
        "track_id, year, month, day, hour, i, j, lon, lat, wind\n0, 2017, 9, 5, 6, 5, 3, 302.5, 18, 20\n",
    ],
)
def test_stitchnodes_winds_are_in_metres_a_second(read, text):
    row = ["0", pd.Timestamp("2017-09-05 06:00"), 18, -57.5, pytest.approx(38.877, abs=1e-3), "TC"]
    assert read(text).values.tolist() == [row]


def test_an_atcf_storm_keeps_its_name_through_new_year(read):
    line = "SH, 05, {},   , BEST,   0, 150S, 1500E,  50\n"
    tracks = read("".join(map(line.format, (2016123118, 2017010100, 2017120100))))
    assert tracks["track_id"].tolist() == ["SH052016", "SH052016", "SH052016 2017-12-01"]


@pytest.mark.parametrize(
    "row",
    [
        "B,{}-09-05,95,1,50,TS",
        "B,{}-09-31,1,1,50,TS",
        "B,{}-09-05,1,1,50,QQ",
        'B,{}-09-05,1,1,50,"TS',
        "B,{}-09-05,1,5,1,50,TS",
    ],
)
def test_a_malformed_row_blocks_only_its_own_period(read, row):
    period = np.datetime64("2017-09-12"), np.datetime64("2017-09-13")
    far, near = (PLAIN.replace(HEADER, HEADER + row.format(year) + "\n") for year in (1987, 2017))
    with pytest.warns(InputWarning, match="line 2, far outside the period, is left out"):
        pd.testing.assert_frame_equal(read(far, period), EXPECTED)
    for text, limits in ((near, period), (far, None)):
        with pytest.raises(InputError, match="line 2"):
            read(text, limits)


@given(
    st.datetimes(datetime(1950, 1, 1), datetime(2024, 1, 1)),
    st.sampled_from(
        ["%Y%m%d%H", "%y%m%d%H", "%y/%m/%d %H:%M", "%d/%m/%y %H%M", "%m/%d/%Y %I %p", "%d%b%Y %HZ"]
    ),
    st.integers(-11, 12),
    st.integers(1, 60),
)
def test_a_time_is_read_rightly_or_refused(tmp_path_factory, start, spelling, zone, count):
    times = pd.date_range(start.date(), periods=count, freq="6h")
    zone *= "Z" not in spelling
    path = tmp_path_factory.mktemp("times") / "tracks.csv"
    rows = "".join(f"a,{time + timedelta(hours=zone):{spelling}},1,1,50\n" for time in times)
    path.write_text(f"id,time (UTC{zone:+}),lat,lon,wind\n{rows}")
    try:
        assert read_best_tracks(path)["time"].tolist() == times.tolist()
    except InputError as error:
        assert "no date here shows" in str(error)


@pytest.mark.parametrize(
    ("name", "storms", "cyclones", "peak"),
    [
        ("bal092012.dat", 1, 1, 70),
        ("ibtracs.ACTIVE.list.v04r01.csv", 6, 6, 115),
        ("2018079S09162.nc", 1, 1, 62.5),
        ("TempestExtremes-sample.txt", 8, 8, 85.1),
        ("ERA5_1996_UZ.csv", 89, 73, 71.4),
    ],
)
def test_real_track_files(real_data, name, storms, cyclones, peak):
    tracks = read_best_tracks(real_data / "track-files" / name)
    found = tracks["track_id"].nunique(), len(BestTracks(tracks).genesis), tracks["wind"].max()
    assert found == pytest.approx((storms, cyclones, peak), abs=0.05)
