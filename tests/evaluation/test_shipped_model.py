"""The skill that the shipped bundles must keep on the held-out files.

These floors guard what they have. docs/evidence.md has the measured figures.
"""

import json
from functools import cache

import pytest
from typer.testing import CliRunner

from tcdetect.cli import app


@cache
def evaluate(data, name, model):
    truth = ["--tracks", str(data / "tracks.csv")] if name.startswith("fields") else []
    arguments = ["evaluate", str(data / f"{name}.nc"), "--json", "--model", model, *truth]
    return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)


@pytest.mark.parametrize(
    ("name", "figure", "least", "most", "fast_slack"),
    [
        ("fields/atlantic-2017-test", "pod", 0.97, 1, 0.03),
        ("fields/atlantic-2017-test", "far", 0, 0.02, 0.03),
        ("fields/global-test", "storms", 9, 9, 0),
        ("fields/global-test", "hits", 8, 9, 1),
        ("fields/global-test", "false_detections", 0, 2, 1),
        ("fields/global-test", "precursors_per_frame", 0, 40, 10),
        ("patches/nicam-test", "precision_at_recall_0.8", 0.18, 1, 0.03),
        ("patches/nicam-test", "positives_at_cyclone_stage", 0.15, 1, 0.03),
        ("patches/nicam-test", "negatives_at_cyclone_stage", 0, 0.01, 0.005),
        ("storms/westpac-test", "grade_accuracy", 0.75, 1, 0.03),
        ("storms/goes-test", "grade_accuracy", 0.70, 1, 0.03),
    ],
)
def test_the_ensemble_keeps_its_skill_and_fast_stays_near(real_data, name, figure, least, most, fast_slack):
    ensemble, fast = (evaluate(real_data, name, model)[figure] for model in ("ensemble", "fast"))
    assert least <= ensemble <= most
    assert abs(fast - ensemble) <= fast_slack
