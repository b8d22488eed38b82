"""The skill that the shipped bundle must keep on the held-out files.

The floors on precision and grades guard what it has. Its goals, 0.22 and 0.77, are not met yet.
"""

import json

import pytest
from typer.testing import CliRunner

from tcdetect.cli import app


@pytest.fixture
def evaluate(real_data):
    def run(name):
        truth = ["--tracks", str(real_data / "tracks.csv")] if name.startswith("fields") else []
        arguments = ["evaluate", str(real_data / f"{name}.nc"), "--json", *truth]
        return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)

    return run


def test_atlantic_hurricanes(evaluate):
    skill = evaluate("fields/atlantic-2017-test")
    assert skill["pod"] >= 0.95
    assert skill["far"] <= 0.05


def test_global_fields(evaluate):
    skill = evaluate("fields/global-test")
    assert skill["storms"] == 9
    assert skill["hits"] >= 7
    assert skill["far"] <= 0.40


def test_simulated_cyclones_and_precursors(evaluate):
    skill = evaluate("patches/nicam-test")
    assert skill["precision_at_recall_0.8"] >= 0.20
    assert skill["positives_at_cyclone_stage"] >= 0.15
    assert skill["negatives_at_cyclone_stage"] < 0.01


def test_grades(evaluate):
    assert evaluate("storms/westpac-test")["grade_accuracy"] >= 0.75
