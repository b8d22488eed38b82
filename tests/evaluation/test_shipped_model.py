"""The skill that the shipped bundles must keep on the validation files.

The test files are only reported on, in docs/evidence.md: a gate on them would choose the weights.
"""

import json
from functools import cache

import pytest
from typer.testing import CliRunner

from tcdetect.cli import app

# The file, the figure, and its least and greatest value.
BOUNDS = [
    ("fields/seasons-val", "storms", 9, 9),
    ("fields/seasons-val", "hits", 8, 9),
    ("fields/seasons-val", "false_detections", 0, 3),
    ("fields/global-val", "hits", 3, 4),
    ("fields/global-val", "false_detections", 0, 2),
    ("fields/global-val", "precursors_per_frame", 1, 15),
    ("patches/nicam-val", "precision_at_recall_0.8", 0.24, 1),
    ("patches/nicam-val", "negatives_at_cyclone_stage", 0, 0.015),
    ("storms/westpac-val", "grade_accuracy", 0.73, 1),
    ("storms/westpac-val", "wind_rmse", 0, 13.5),
    ("storms/westpac-val", "track_wind_rmse", 0, 12.5),
    ("storms/westpac-val", "wind_coverage", 0.7, 0.9),
    ("storms/goes-val", "grade_accuracy", 0.7, 1),
    ("storms/goes-val", "wind_rmse", 0, 10),
]


@cache
def evaluate(data, name, model):
    arguments = ["evaluate", str(data / f"{name}.nc"), "--json", "--model", model]
    if name.startswith("fields"):
        arguments += ["--tracks", str(data / "tracks.csv")]
    elif "westpac" in name:
        arguments += ["--winds", str(data / "westpac-1min-winds.csv")]
    return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)


@pytest.mark.parametrize("model", ["ensemble", "fast"])
@pytest.mark.parametrize(("name", "figure", "least", "most"), BOUNDS)
def test_a_shipped_bundle_keeps_its_skill(real_data, model, name, figure, least, most):
    assert least <= evaluate(real_data, name, model)[figure] <= most
