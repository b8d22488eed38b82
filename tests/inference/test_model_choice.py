"""The model `auto`, in Python and in every command, on generated fields."""

import json
import pickle

import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

from tcdetect import Detector, InputError, batch
from tcdetect.cli import app
from tcdetect.fields.synthetic import synthetic_field
from tcdetect.inference.bundle import Bundle


def field(spacing=0.5, hours=0, start="2000-09-01T12:00"):
    area = (8, 26, 124, 144)
    olr = synthetic_field(
        south_north_west_east=area, spacing=spacing, steps=2, step_hours=hours or 6, start=start
    )
    return olr.assign_attrs(cell_methods="time: mean") if hours else olr


def saved(path, **settings):
    field(**settings).to_netcdf(path)
    return path


def output_of(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.stdout


@pytest.mark.parametrize(
    ("spacing", "hours", "model"),
    [(0.5, 0, "ensemble"), (0.5, 6, "ensemble"), (0.5, 12, "daily"), (0.25, 24, "daily"), (1, 0, "daily")],
)
def test_auto_gives_the_maps_of_the_bundle_that_suits(detector, spacing, hours, model):
    maps = detector.detect(field(spacing, hours))
    assert maps.attrs["model"] == model
    xr.testing.assert_identical(maps, Detector.load(model, "cpu").detect(field(spacing, hours)))
    assert detector.manifest.name == "ensemble"


def test_auto_chooses_after_pickling_and_for_dask_arrays(detector):
    maps = pickle.loads(pickle.dumps(detector)).detect(field(1, 24).chunk(time=1))
    assert maps.chunks
    xr.testing.assert_allclose(maps.compute(), detector.detect(field(1, 24)), atol=1e-3)


@pytest.mark.parametrize("model", ["ensemble", "fast"])
def test_a_named_model_refuses_and_names_daily(model):
    with pytest.raises(InputError, match=r"daily means.*use the model daily"):
        Detector.load(model, "cpu").detect(field(hours=24))


@pytest.mark.parametrize("model", ["auto", "fast"])
@pytest.mark.parametrize(("spacing", "hours", "cause"), [(1.25, 0, "too coarse"), (1, 120, "120 hours")])
def test_what_daily_cannot_score_is_refused(model, spacing, hours, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        Detector.load(model, "cpu").detect(field(spacing, hours))
    assert "model daily" not in str(refusal.value)


def test_a_folder_of_daily_means_resumes_and_grows_with_daily(tmp_path):
    first, out = saved(tmp_path / "a.nc", hours=24), tmp_path / "out"
    summary = batch.score(first, out)
    assert summary.model == "daily"
    assert "so daily scored it" in summary.notes[0]
    assert batch.score(first, out, model="auto").fields_scored == 0
    later = saved(tmp_path / "b.nc", hours=24, start="2000-09-03T12:00")
    assert batch.score(later, out, append=True).fields == 4

    fine = saved(tmp_path / "fine.nc", start="2000-09-05")
    with pytest.raises(InputError, match=r"fine.nc.*never mixes"):
        batch.score(fine, out, append=True)
    assert batch.score(fine, out, append=True, model="daily").fields == 6
    assert batch.score(fine, out, overwrite=True).model == "ensemble"
    assert batch.score(first, out, overwrite=True).model == "daily"


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_mixed_inputs_are_refused_by_name_unless_daily_is_asked_for(tmp_path, names):
    coarse = saved(tmp_path / f"{names[0]}.nc", spacing=1)
    inputs = [coarse, saved(tmp_path / f"{names[1]}.nc", start="2000-09-02")]
    summary = batch.score(inputs, tmp_path / "out")
    assert (summary.model, list(summary.failures)) == ("ensemble", [coarse])
    summary = batch.score(inputs, tmp_path / "out", model="daily", overwrite=True)
    assert (summary.model, summary.inputs, summary.failures) == ("daily", 2, {})


def test_every_command_says_that_it_chose_daily(tmp_path):
    path, out, tracks = (
        saved(tmp_path / "day.nc", spacing=1, hours=24),
        tmp_path / "out",
        tmp_path / "best.csv",
    )
    times = pd.date_range("2000-08-31", "2000-09-04", freq="6h")
    fixes = {"track_id": "A", "time": times, "lat": 17, "lon": 134, "wind": 60, "status": "TS"}
    pd.DataFrame(fixes).to_csv(tracks, index=False)
    assert json.loads(output_of("inspect", path, "--json"))["model"] == "daily"
    assert "Model daily on" in output_of("score", path, "--out", out)
    for scored in (path, out):
        figures = output_of("evaluate", scored, "--tracks", tracks, "--model", "auto", "--json")
        assert json.loads(figures)["model"] == "daily"
    output_of("plot", path, "--out", tmp_path / "map.svg")
    assert "model daily" in (tmp_path / "map.svg").read_text()


def test_calibrating_on_daily_means_gives_a_daily_bundle(tmp_path):
    olr, out, own = synthetic_field(spacing=1, steps=1), tmp_path / "out", tmp_path / "own"
    days = xr.concat([olr.assign_coords(time=olr["time"] + pd.Timedelta(days=d)) for d in range(12)], "time")
    days.assign_attrs(cell_methods="time: mean").to_netcdf(tmp_path / "days.nc")
    batch.score(tmp_path / "days.nc", out)
    output_of("calibrate", out, "--tracks", out / "tracks.csv", "--out", own, "--min-storms", 1)
    assert Bundle.load(own).graph == Bundle.load("daily").graph
