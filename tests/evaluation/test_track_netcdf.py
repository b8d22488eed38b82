"""Generated files in the layouts of IBTrACS, TRACK and CLIMADA."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tcdetect import InputError
from tcdetect.evaluation.best_tracks import read_best_tracks

TIMES = pd.to_datetime(["2017-09-05 00:00", "2017-09-05 06:00", "2017-09-06 00:00"])
HOURS = ("record", [0.0, 6, 24], {"units": "hours since 2017-09-05 00", "time_calendar": " gregorian"})


def padded(values, fill):
    return ("storm", "date_time"), np.array([[*values[:2], fill], [values[2], fill, fill]])


def ibtracs():
    days = np.array([58001, 58001.25, 58002]) + 4.66e-10
    return xr.Dataset(
        {
            "sid": ("storm", [b"7", b"9"], {"cf_role": "trajectory_id"}),
            "track_type": ("storm", [b"main", b"PROVISIONAL"]),
            "time": (*padded(days, np.nan), {"units": "days since 1858-11-17"}),
            "lat": padded([10.0, 11, -12], np.nan),
            "lon": padded([300.0, 301, 150], np.nan),
            "nature": padded([b"TS", b"TS", b"NR"], b""),
            "usa_status": padded([b"TC", b"", b""], b""),
            "usa_wind": (*padded([40, 50, np.nan], np.nan), {"units": "kts"}),
            "wmo_wind": (*padded([35, 45, 60], np.nan), {"units": "kts"}),
        }
    )


def track(**counts):
    return xr.Dataset(
        {
            "TRACK_ID": ("tracks", [7, 9]),
            "NUM_PTS": ("tracks", [2, 1], counts),
            "time": HOURS,
            "latitude": ("record", [10.0, 11, -12], {"units": "degrees_north"}),
            "longitude": ("record", [300.0, 301, 150], {"units": "degrees_east"}),
            "latitude_1": ("record", [0.0, 0, 0], {"standard_name": "latitude"}),
            "wind_speed_925": ("record", [50.0, 50, 50], {"units": "m s**-1"}),
            "wind_speed_10m": ("record", np.array([40, 50, 60]) / 1.943844, {"units": "m s**-1"}),
        }
    )


@pytest.fixture
def read(tmp_path):
    def from_dataset(dataset):
        dataset.to_netcdf(tmp_path / "tracks")
        return read_best_tracks(tmp_path / "tracks")

    return from_dataset


@pytest.mark.parametrize(
    "layout",
    [
        ibtracs(),
        ibtracs().transpose(),
        track(sample_dimension="record"),
        track(),
        track().drop_vars("NUM_PTS").assign(parent=("record", [0, 0, 1], {"instance_dimension": "tracks"})),
    ],
)
def test_every_layout_gives_the_same_table(read, layout):
    tracks = read(layout)
    assert tracks["track_id"].tolist() == ["7", "7", "9"] and tracks["time"].tolist() == TIMES.tolist()
    np.testing.assert_allclose(tracks[["lat", "lon", "wind"]], [[10, -60, 40], [11, -59, 50], [-12, 150, 60]])
    assert set(tracks["status"]) <= {"TC", "TS"}


def test_climada_names_the_storm_and_the_unit_in_attributes(read):
    columns = {"lat": [10.0, 11, 12], "lon": [1.0, 2, 3], "max_sustained_wind": [10.0, 20, 30]}
    attrs = {"sid": "2017242N16333", "name": "IRMA", "max_sustained_wind_unit": "m/s"}
    tracks = read(xr.Dataset({name: ("time", v) for name, v in columns.items()}, {"time": TIMES}, attrs))
    assert set(tracks["track_id"]) == {"2017242N16333"}
    assert tracks["wind"].tolist() == pytest.approx([19.44, 38.88, 58.32], abs=0.01)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (track().drop_vars("wind_speed_10m"), "no wind of tracks among .*wind_speed_925"),
        (track().isel(record=[0, 1]), "NUM_PTS adds up to 3 points"),
        (track().drop_vars("TRACK_ID"), "no track_id column"),
    ],
)
def test_a_sound_file_that_lacks_something_is_not_called_damaged(read, layout, message):
    with pytest.raises(InputError, match=message):
        read(layout)
