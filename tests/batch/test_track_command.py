import json

import pytest
from typer.testing import CliRunner

from tcdetect import InputError
from tcdetect.batch import OutputFolder
from tcdetect.cli import app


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


def test_scoring_says_when_it_undoes_other_link_settings(files, score, out):
    score(files)
    track(out, "--max-gap", 6)
    assert "other settings" in score(files).notes[0]


def test_it_replaces_a_file_only_when_told(files, score, out):
    score(files)
    track(out, "--format", "geojson")
    with pytest.raises(InputError, match="--overwrite"):
        track(out, "--format", "geojson")
    with pytest.raises(InputError, match="the table being read"):
        track(out, "--out", out / "detections.csv", "--overwrite")
    track(out / "detections.csv", "--out", out / "tracks.geojson", "--min-life", 100, "--overwrite")
    assert json.loads((out / "tracks.geojson").read_text())["features"] == []
