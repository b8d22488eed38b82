"""Single members trained afresh: with and without hard negatives, and on less and less of the data."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit
from scipy.stats import linregress, t

from benchmarks.evidence.scoring import scores_on, torch_detector
from benchmarks.evidence.study import SEEDS, Study, over_seeds
from benchmarks.pages import table
from tcdetect_training.data.samples import Samples
from tcdetect_training.networks.ensemble import Ensemble
from tcdetect_training.recipes import Recipe

STEPS = 1200
HARD_RATIO = 0.35
SHARES = (1 / 16, 1 / 4, 1)

Figure = Callable[[dict[str, Any]], float]
# Each figure with its goal. Shares are extrapolated as log odds, and counts as logarithms.
FIGURES: dict[str, tuple[Figure, float]] = {
    "NICAM precision": (lambda run: run["nicam"]["precision_at_recall_0.8"], 0.40),
    "westpac accuracy": (lambda run: run["westpac"]["grade_accuracy"], 0.82),
    "westpac balanced": (lambda run: run["westpac"]["grade_balanced_accuracy"], 0.78),
    "goes accuracy": (lambda run: run["goes"]["grade_accuracy"], 0.76),
    "Global FAR": (lambda run: run["global"]["far"], 0.15),
    "Precursors": (lambda run: run["global"]["precursors_per_frame"], 40),
}


def hard_negatives(study: Study) -> str:
    rows = [[f"{ratio:.0%}", *_cells(_runs(study, ratio, 1))] for ratio in (0, HARD_RATIO)]
    return table(["Hard negatives", *FIGURES], rows)


def learning_curves(study: Study) -> str:
    runs = {share: _runs(study, HARD_RATIO, share) for share in SHARES}
    rows = [[f"1/{1 / share:.0f}" if share < 1 else "All", *_cells(each)] for share, each in runs.items()]
    sizes = np.repeat(SHARES, len(SEEDS))
    needs = [
        data_needed(sizes, np.array([figure(run) for each in runs.values() for run in each]), goal)
        for figure, goal in FIGURES.values()
    ]
    rows += [["Goal", *(f"{goal:g}" for _, goal in FIGURES.values())], ["Data needed", *needs]]
    return table(["Data", *FIGURES], rows)


def data_needed(sizes: np.ndarray, values: np.ndarray, goal: float) -> str:
    """The multiple of today's data at which a straight line against its logarithm meets the goal."""
    scale = np.log if goal > 1 else lambda share: logit(np.clip(share, 0.01, 0.99))
    line = linregress(np.log10(sizes), scale(values))
    if abs(line.slope) < t.ppf(0.975, len(sizes) - 2) * line.stderr:
        return "no clear trend"
    decades = (scale(goal) - line.intercept) / line.slope
    return f"{float(f'{10**decades:.1g}'):,g}×" if decades < 4 else "over 10,000×"


def part_of(samples: Samples, share: float, seed: int) -> Samples:
    """A run of neighbouring images, since neighbours show the same storms."""
    count = len(samples.images)
    kept = (np.arange(count) - np.random.default_rng(seed).integers(count)) % count < share * count
    positives = samples.positives[kept[samples.positives["image"]]]
    return replace(samples, positives=positives, negatives=samples.negatives & kept[:, None, None])


def _runs(study: Study, ratio: float, share: float) -> list[dict[str, Any]]:
    def run(seed: int) -> dict[str, Any]:
        steps, name = study.steps(STEPS), f"short-{ratio}-{share}-{seed}"
        sweeps = max(steps // 3, 1) if ratio else 0
        recipe = Recipe(seed=seed, hard_negative_ratios=(ratio,), steps=steps, steps_between_sweeps=sweeps)

        def measure() -> dict[str, Any]:
            member, _ = study.train(name, [part_of(file, share, seed) for file in study.samples], recipe)
            detector = torch_detector(Ensemble([member], [1], ["identity"]), study)
            return scores_on(detector, study, ["nicam", "westpac", "goes", "global"])

        return study.kept(name, measure)

    return [run(seed) for seed in SEEDS]


def _cells(runs: list[dict[str, Any]]) -> list[str]:
    return [
        over_seeds([figure(run) for run in runs], 0 if goal > 1 else 2) for figure, goal in FIGURES.values()
    ]
