"""`evaluate` and `calibrate` on an output folder."""

import json
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from tcdetect import InputError, batch
from tcdetect.cli import app
from tcdetect.errors import InputWarning
from tcdetect.fields.synthetic import synthetic_field
from tcdetect.inference.bundle import GRAPH_FILE, Bundle


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_a_folder_is_judged_only_as_it_was_scored(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    synthetic_field(steps=6).to_netcdf("field.nc")
    batch.score("field.nc", "out", device="cpu")
    pd.read_csv("out/tracks.csv").assign(wind=60).to_csv("truth.csv", index=False)
    truth = "--tracks", "truth.csv"
    with pytest.raises(InputError, match="has 2 storms"):
        run("calibrate", "out", *truth, "--out", "mine")
    report = run("calibrate", "out", *truth, "--recall", "0.5", "--min-storms", "2", "--out", "mine")
    assert "of 2 storms in 12 sightings" in report and "pod: 1.000 -> 0.500" in report

    skill = json.loads(run("evaluate", "out", *truth, "--model", "ensemble", "--json"))
    assert (skill["frames"], skill["input_variable"], skill["input_units"]) == (6, "olr", "W m-2")
    with pytest.raises(InputError, match=r"scored with the model ensemble .*, not mine"):
        run("evaluate", "out", *truth, "--model", "mine")
    with pytest.raises(InputError, match="`accumulation` left out, not 3h"):
        run("evaluate", "out", *truth, "--accumulation", "3h")


def test_what_is_left_out_is_told_in_the_json(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    synthetic_field(steps=6).to_netcdf("field.nc")
    batch.score("field.nc", "out", model="fast", device="cpu")
    tracks = pd.read_csv("out/detections.csv").query("stage == 'cyclone'")[["time", "lat", "lon"]]
    early = tracks[tracks["time"] < tracks["time"].max()].assign(track_id=tracks.index.to_series(), wind=60)
    Path("truth.csv").write_text(early.to_csv(index=False) + "1950-01-01,north,0,old,60\n")
    with pytest.warns(InputWarning):
        skill = json.loads(run("evaluate", "out", "--tracks", "truth.csv", "--json"))
    assert (skill["frames"], skill["frames_without_truth"], skill["pod"], skill["far"]) == (5, 1, 1, 0)
    malformed, unreached = skill["warnings"]
    assert "far outside the period" in malformed and unreached.startswith("Left out 1 time from")


def test_calibrating_a_folder_starts_from_its_own_model(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    synthetic_field(steps=6).to_netcdf("field.nc")
    batch.score("field.nc", "out", model="fast", device="cpu")
    pd.read_csv("out/tracks.csv").assign(wind=60).to_csv("truth.csv", index=False)
    run("calibrate", "out", "--tracks", "truth.csv", "--min-storms", "1", "--out", "mine")
    mine, fast = (Bundle.load(name).manifest.sha256[GRAPH_FILE] for name in ("mine", "fast"))
    assert mine == fast
