"""Thresholds for a chosen recall."""

from dataclasses import replace

import numpy as np

from tcdetect.errors import InputError
from tcdetect.evaluation.curves import Ranking
from tcdetect.evaluation.patch_skill import threshold_for_recall
from tcdetect.inference.bundle import Bundle

FEWEST_TARGETS = 10


def safe_threshold(target_scores: np.ndarray, recall: float) -> float:
    """Rounded down, so that the last target does not drop out on a device that rounds otherwise."""
    return max(float(np.floor(threshold_for_recall(target_scores, recall) * 1e4 - 0.1)) / 1e4, 0.0)


def calibrated(bundle: Bundle, rankings: dict[str, Ranking], recall: float, name: str) -> Bundle:
    """The same graph, with each threshold set anew if it has enough targets."""
    usable = {
        key: ranking.targets for key, ranking in rankings.items() if len(ranking.targets) >= FEWEST_TARGETS
    }
    if not usable:
        found = max((len(ranking.targets) for ranking in rankings.values()), default=0)
        raise InputError(
            f"The truth has {found} cyclones or precursors in this input; a threshold needs at least "
            f"{FEWEST_TARGETS}. Give more data, and check that the dates overlap."
        )
    thresholds = {key: safe_threshold(targets, recall) for key, targets in usable.items()}
    for key, threshold in thresholds.items():
        if threshold == 0:
            raise InputError(
                f"No threshold on {key} gives recall {recall}: only {np.mean(usable[key] > 1e-3):.2f} of the "
                "targets raise the map at all. Ask for less."
            )
    old = bundle.manifest
    record = {key: {"recall": recall, "targets": len(targets)} for key, targets in usable.items()}
    # One recall stands for both thresholds, and is not known of one that stays.
    is_shared = len(thresholds) == 2 or recall == old.thresholds.recall
    manifest = old.model_copy(
        update={
            "name": name,
            "thresholds": old.thresholds.model_copy(
                update={"recall": recall if is_shared else None, **thresholds}
            ),
            # The old scores hold for the old thresholds.
            "validation": {
                "calibration": record,
                "parent": old.model_dump(include={"name", "thresholds", "validation"}),
            },
        }
    )
    return replace(bundle, manifest=manifest)
