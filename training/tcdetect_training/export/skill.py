"""A bundle's skill on the validation files, and how fine-tuning changed it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tcdetect.evaluation.patch_skill import patch_skill
from tcdetect.fields.patches import open_patches
from tcdetect.inference.detector import Detector
from tcdetect_training.data.folder import data_files, storms_in, tracks_in, truth_of
from tcdetect_training.export.limits import degraded_skill, load_field, without_limits
from tcdetect_training.networks.ensemble import CHANNELS, WIND_OUTPUTS

Skill = dict[str, dict[str, Any]]

_COMPARED = {
    "precision_at_recall_0.8": "precision at recall 0.8",
    "recall_at_threshold": "recall",
    "cyclone_recall_at_threshold": "recall of cyclones",
    "grade_accuracy": "grade accuracy",
    "wind_rmse": "wind RMSE, kt",
    "wind_inside_interval": "winds inside the interval",
    "pod": "POD",
    "false_detections": "false cyclones",
    "precursors_per_frame": "precursors a frame",
}


def skill_on(detector: Detector, data: Path) -> Skill:
    """The figures of each validation file in the `data` folder, by its name."""
    skill = {}
    for path in data_files(data, "patches", "val") + data_files(data, "storms", "val"):
        with open_patches(path) as patches:
            # One file of many may hold a single class, or no wind.
            known = [name for name, column in patches.truth.items() if column.nunique() > (name == "label")]
            skill[path.stem] = patch_skill(detector.classify(patches), patches.truth[known])
            if "wind" in known and "wind" in detector.manifest.outputs:
                scores = np.concatenate([detector.score_patches(olr) for olr in patches.batches(32)])
                skill[path.stem] |= _wind_skill(scores, truth_of(patches, path))
    for path in data_files(data, "fields", "val"):
        tracks = tracks_in(data)
        skill[path.stem] = degraded_skill(without_limits(detector), [load_field(path)], tracks, None, 0) or {}
    return skill


def _wind_skill(scores: np.ndarray, truth: pd.DataFrame) -> dict[str, float]:
    truth = truth.assign(**{name: scores[:, CHANNELS[name]] for name in WIND_OUTPUTS})
    truth = truth.dropna(subset=["wind", "wind_1min"])
    return {
        "wind_storms": storms_in(truth),
        "wind_rmse": float(np.sqrt(np.mean((truth["wind"] - truth["wind_1min"]) ** 2))),
        "wind_inside_interval": float(
            truth["wind_1min"].between(truth["wind_low"], truth["wind_high"]).mean()
        ),
    }


def comparison(before: Skill, after: Skill) -> str:
    """A table with a row for each file and figure."""
    rows = [
        (file, label, before[file].get(key), figures.get(key))
        for file, figures in after.items()
        for key, label in _COMPARED.items()
        if key in figures or key in before[file]
    ]
    table = pd.DataFrame(rows, columns=["validation file", "figure", "before", "after"])
    numbers = table.astype({"before": float, "after": float})
    return numbers.to_string(index=False, na_rep="none", float_format="{:.3g}".format)
