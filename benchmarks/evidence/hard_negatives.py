"""Single members trained afresh, with and without hard negatives."""

from functools import partial
from typing import Any

from benchmarks.evidence.scoring import scores_on, torch_detector
from benchmarks.evidence.study import SEEDS, Study, over_seeds
from benchmarks.pages import table
from tcdetect_training.networks.ensemble import Ensemble
from tcdetect_training.recipes import Recipe

STEPS = 1200
RATIOS = (0, 0.35)
# Each column's file, figure and digits.
_COLUMNS = {
    "NICAM precision": ("nicam", "precision_at_recall_0.8", 2),
    "westpac accuracy": ("westpac", "grade_accuracy", 2),
    "westpac balanced": ("westpac", "grade_balanced_accuracy", 2),
    "goes accuracy": ("goes", "grade_accuracy", 2),
    "Global FAR": ("global", "far", 2),
    "Precursors": ("global", "precursors_per_frame", 0),
}


def hard_negatives(study: Study) -> str:
    rows = []
    for ratio in RATIOS:
        runs = [study.kept(f"short-{ratio}-{seed}", partial(_run, study, ratio, seed)) for seed in SEEDS]
        cells = (
            over_seeds([run[file][name] for run in runs], digits) for file, name, digits in _COLUMNS.values()
        )
        rows.append([f"{ratio:.0%}", *cells])
    return table(["Hard negatives", *_COLUMNS], rows)


def _run(study: Study, ratio: float, seed: int) -> dict[str, Any]:
    steps = study.steps(STEPS)
    sweeps = max(steps // 3, 1) if ratio else 0
    recipe = Recipe(seed=seed, hard_negative_ratios=(ratio,), steps=steps, steps_between_sweeps=sweeps)
    member, _ = study.train(f"short-{ratio}-{seed}", study.samples, recipe)
    detector = torch_detector(Ensemble([member], [1], ["identity"]), study)
    return scores_on(detector, study, ["nicam", "westpac", "goes", "global"])
