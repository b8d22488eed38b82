"""What views, more members and optimised weights add to one member of the shipped ensemble."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.evidence.scoring import scores_on, torch_detector
from benchmarks.evidence.study import Study
from benchmarks.pages import table
from tcdetect.inference.bundle import Bundle
from tcdetect_training.networks.ensemble import Ensemble
from tcdetect_training.networks.graph import ensemble_of


def ingredients(study: Study) -> str:
    bundle = Bundle.load()
    shipped = ensemble_of(bundle)
    members, views = list(shipped.members), shipped.views
    rungs = {
        "One member, one view": [Ensemble([member], [1], views[:1]) for member in members],
        "One member, five views": [Ensemble([member], [1], views) for member in members],
        "Five members, plain mean": [Ensemble(members, [1] * len(members), views)],
        "Five members, optimised weights": [shipped],
    }
    rows = []
    for rung, (label, ensembles) in enumerate(rungs.items()):
        name = f"ingredients-{bundle.fingerprint[:8]}-{rung}"
        rows.append([label, *_cells(study.kept(name, partial(_measure, ensembles, study)))])
    header = [
        "Ensemble",
        "NICAM precision",
        "westpac accuracy",
        "Global hits",
        "False cyclones",
        "Precursors",
    ]
    return table(header, rows)


def _measure(ensembles: list[Ensemble], study: Study) -> list[dict[str, Any]]:
    return [
        scores_on(torch_detector(each, study), study, ["nicam", "westpac", "global"]) for each in ensembles
    ]


def _cells(results: list[dict[str, Any]]) -> list[str]:
    def cell(file: str, figure: str, digits: int) -> str:
        values = [result[file][figure] for result in results]
        if len(values) > 1:
            return f"{np.mean(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"
        return f"{values[0]:.{digits}f}"

    return [
        cell("nicam", "precision_at_recall_0.8", 2),
        cell("westpac", "grade_accuracy", 3),
        *(cell("global", figure, 0) for figure in ("hits", "false_detections", "precursors_per_frame")),
    ]
