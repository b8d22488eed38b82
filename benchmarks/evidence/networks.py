"""The papers' small networks beside ours, with one recipe and the same training time for each."""

import time
from functools import partial
from itertools import islice
from typing import Any

from benchmarks.evidence.scoring import scores_on, torch_detector
from benchmarks.evidence.study import CPU, Study
from benchmarks.pages import table
from tcdetect_training.fit.loop import fit_member
from tcdetect_training.networks.ensemble import Ensemble
from tcdetect_training.recipes import Recipe

SECONDS = 90
_TIMED_STEPS = 4
_BATCH = 64
# The recipe that sizes each network. The larger ones learn nothing in so short a time.
NETWORKS = {
    "Ours, window-exact": "published",
    "Four convolutions": "matsuoka-2018",
    "Zheng's grader": "zheng-2018",
}


def networks(study: Study) -> str:
    rows = []
    for label, source in NETWORKS.items():
        result = study.kept(f"network-{source}", partial(_measure, study, source))
        nicam, westpac = result["nicam"], result["westpac"]
        rows.append(
            [
                label,
                f"{result['parameters'] / 1e6:.2f}",
                f"{result['seconds']:.0f}",
                f"{result['steps']:,} × {_BATCH}",
                f"{nicam['precision_at_recall_0.8']:.2f}",
                f"{westpac['grade_accuracy']:.2f}",
            ]
        )
    header = ["Network", "Weights, millions", "CPU seconds", "Steps × batch"]
    return table([*header, "NICAM precision", "westpac accuracy"], rows)


def _measure(study: Study, source: str) -> dict[str, Any]:
    size = Recipe.read(source).model_dump(include={"network", "blocks_per_stage", "max_filters"})
    recipe = Recipe(**size, batch_size=_BATCH, hard_negative_ratios=(0.2,), steps_between_sweeps=0)
    trial = fit_member(study.samples, recipe, 0, study.folder / "timing", CPU)
    clock = [time.process_time() for _ in islice(trial, _TIMED_STEPS + 2)]
    steps = study.steps(SECONDS * _TIMED_STEPS / (clock[-1] - clock[1]))
    member, seconds = study.train(source, study.samples, recipe.model_copy(update={"steps": steps}))
    detector = torch_detector(Ensemble([member], [1], ["identity"]), None, bfloat16=True)
    parameters = sum(weight.numel() for weight in member.parameters())
    scores = scores_on(detector, study, ["nicam", "westpac"])
    return scores | {"steps": steps, "seconds": seconds, "parameters": parameters}
