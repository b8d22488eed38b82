import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

from tcdetect import InputError
from tcdetect.batch import OutputFolder
from tcdetect.cli import app
from tcdetect.storms import read_detections


def track(*arguments):
    return CliRunner().invoke(app, ["track", *map(str, arguments)], catch_exceptions=False).stdout


def test_it_links_again_without_the_inputs(files, score, out):
    score(files)
    before = (out / "tracks.csv").read_bytes()
    files.rename(files.with_name("gone"))
    assert track(out, "--min-life", 100).startswith("0 cyclone tracks")
    assert OutputFolder(out).tracks().empty
    assert track(out).startswith("1 cyclone track.")
    assert (out / "tracks.csv").read_bytes() == before
    assert not list(out.glob("*edited*"))


def test_scoring_keeps_the_link_settings_and_says_so(files, score, out):
    score(files)
    track(out, "--min-life", 100)
    summary = score(files)
    assert (summary.linked.cyclone_tracks, summary.linked.rules.min_life_hours) == (0, 100)
    assert "other settings" in summary.notes[0]
    assert score(files, overwrite=True).linked.cyclone_tracks == 1


def test_an_export_that_falls_behind_is_named(files, score, out):
    score(files / "c.nc")
    track(out, "--format", "netcdf")
    assert not score(files / "c.nc").notes
    assert "tracks.nc" in score(files).notes[0]


def test_exports_hold_the_folders_tracks_and_say_what_made_them(files, score, out):
    score(files)
    track(out, "--min-life", 100, "--keep-precursors")
    for form in ("netcdf", "geojson", "stitchnodes"):
        assert track(out, "--format", form).startswith("0 cyclone tracks. Kept")
    fingerprint = OutputFolder(out).record.settings.model_fingerprint
    wanted = {
        "model": "tiny",
        "model_fingerprint": fingerprint,
        "link_min_life_hours": 100,
        "link_keep_precursors": 1,
    }
    with xr.open_dataset(out / "tracks.nc") as stored:
        assert wanted.items() <= stored.attrs.items()
    assert wanted.items() <= json.loads((out / "tracks.geojson").read_text())["tcdetect"].items()
    assert track(out, "--out", out / "other.nc", "--min-life", 0).startswith("1 cyclone track. Kept")


@pytest.mark.parametrize(
    "labels",
    [["-5K", "+5K", "NA"], ["1", "01"], [0.5, 1.0], np.float32([0.1, 0.2]), ["=1+1", 'a, "b"'], [2**40, 1]],
    ids=str,
)
def test_member_labels_survive_every_file(field, score, out, tmp_path, labels):
    field[:4].expand_dims(member=labels).to_netcdf(tmp_path / "members.nc")
    score(tmp_path / "members.nc")
    for form in ("csv", "netcdf", "geojson", "stitchnodes"):
        track(out, "--format", form)
    folder, expected = OutputFolder(out), {0.1, 0.2} if isinstance(labels, np.ndarray) else set(labels)
    features = json.loads((out / "tracks.geojson").read_text())["features"]
    assert {feature["properties"]["member"] for feature in features} == expected
    with folder.maps() as maps, xr.open_dataset(out / "tracks.nc") as tracks:
        tables = (folder.detections(), folder.tracks(), read_detections(out / "tracks.csv"))
        for held in (*tables, maps, tracks):
            assert set(held["member"].values.tolist()) == expected
    nodes = pd.read_csv(out / "tracks-stitchnodes.csv", skipinitialspace=True)
    names = nodes["member_name"].str.removeprefix("'") if "member_name" in nodes else nodes["member"]
    assert set(names) == expected


def test_it_replaces_a_file_only_when_told(files, score, out):
    score(files)
    track(out, "--format", "geojson")
    with pytest.raises(InputError, match="`overwrite`"):
        track(out, "--format", "geojson")
    with pytest.raises(InputError, match="the table being read"):
        track(out, "--out", out / "detections.csv", "--overwrite")
    track(out / "detections.csv", "--out", out / "tracks.geojson", "--min-life", 100, "--overwrite")
    assert json.loads((out / "tracks.geojson").read_text())["features"] == []
