"""Truth in a model's own calendar."""

import json

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

from tcdetect import InputError, batch
from tcdetect.cli import app
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect_training.cli import app as training

# Each calendar, with a day that the real one lacks or that ends its February.
DAYS = {"360_day": (2001, 2, 30), "noleap": (2004, 2, 28), "all_leap": (1, 2, 29), "julian": (2100, 2, 29)}


@pytest.mark.parametrize("calendar", DAYS)
@pytest.mark.parametrize("layout", ["iso", "parts", "title", "column", "netcdf"])
def test_a_track_crosses_the_end_of_february_in_its_own_calendar(tmp_path, calendar, layout):
    year, month, day = DAYS[calendar]
    times = [cftime.datetime(year, *date, calendar=calendar) for date in ((month, day, 18), (3, 1, 6))]
    table = pd.DataFrame({"track_id": "A", "time": times, "lat": [10, 12], "lon": 140, "wind": [30, 50]})
    path = tmp_path / "tracks"
    if layout == "netcdf":
        hours = ("point", [0, 12], {"units": f"hours since {times[0]}", "calendar": calendar})
        columns = {name: ("point", table[name].tolist()) for name in table}
        xr.Dataset(columns | {"time": hours}).to_netcdf(path)
    else:
        if layout == "parts":
            table = table.drop(columns="time").assign(year=year, month=[2, 3], day=[day, 1], hour=[18, 6])
        table = table.assign(calendar=calendar) if layout == "column" else table
        path.write_text(f"# Calendar: {calendar}\n" * (layout == "title") + table.to_csv(index=False))
    read = read_best_tracks(path, calendar=calendar if layout in ("iso", "parts") else "standard")
    assert read["time"].tolist() == times
    midnight = cftime.datetime(year, 3, 1, calendar=calendar)
    systems = BestTracks(read).at([midnight])
    assert systems[["time", "lat", "hours_to_genesis"]].values.tolist() == [[midnight, 11, 6]]


def test_real_tracks_match_julian_labels_and_no_model_calendar(tmp_path):
    path = tmp_path / "tracks.csv"
    path.write_text("id,time,lat,lon,wind\nA,2017-08-31 00:00,10,140,50\nA,2017-09-02 00:00,12,140,50\n")
    tracks = BestTracks(read_best_tracks(path))
    assert tracks.at([cftime.DatetimeJulian(2017, 9, 1)])["lat"].tolist() == [11]
    with pytest.raises(InputError, match="the fields in the 360_day one"):
        tracks.knows(np.array([cftime.Datetime360Day(2017, 9, 1)]))
    with pytest.raises(InputError, match=r"2017-08-31.* in the 360_day calendar"):
        read_best_tracks(path, calendar="360_day")


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "julian"])
def test_the_commands_work_in_a_models_calendar(monkeypatch, tmp_path, calendar):
    monkeypatch.chdir(tmp_path)
    storm, times = DrawnStorm(-17, 85), xr.date_range("2004-02-28", periods=6, freq="18h", calendar=calendar)
    field = synthetic_field([storm], south_north_west_east=(-30, -5, 70, 98), steps=6)
    field.assign_coords(time=times).to_netcdf("field.nc")
    fixes = [("A", time, *storm.after(6 * step), 60 if step > 1 else 25) for step, time in enumerate(times)]
    pd.DataFrame(fixes, columns=["id", "time", "lat", "lon", "wind"]).to_csv("truth.csv", index=False)

    def run(app, command):
        return CliRunner().invoke(app, f"{command} --tracks truth.csv", catch_exceptions=False).stdout

    batch.score("field.nc", "out", model="fast", device="cpu")
    skill = json.loads(run(app, "evaluate out --json"))
    assert [skill[name] for name in ("storms", "hits", "track_pod", "mean_lead_hours")] == [4, 4, 1, 36]
    assert "1 storm in 4 sightings" in run(app, "calibrate field.nc --model fast --min-storms 1 --out mine")
    assert ": 6 positives" in run(training, "cut field.nc --data data")
    cut = [
        time
        for path in (tmp_path / "data/patches").iterdir()
        for time in xr.load_dataset(path)["time"].values
    ]
    assert set(cut) == set(times)
