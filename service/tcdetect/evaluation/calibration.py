"""Thresholds for a chosen recall."""

from dataclasses import replace

import numpy as np

from tcdetect.errors import InputError
from tcdetect.evaluation.curves import Ranking
from tcdetect.evaluation.patch_skill import threshold_for_recall
from tcdetect.inference.bundle import Bundle
from tcdetect.wording import counted

FEWEST_TARGETS = 10


def safe_threshold(target_scores: np.ndarray, recall: float) -> float:
    """Rounded down, so that the last target does not drop out on a device that rounds otherwise."""
    return max(float(np.floor(threshold_for_recall(target_scores, recall) * 1e4 - 0.1)) / 1e4, 0.0)


def storms_in(ranking: Ranking) -> int:
    """One storm's frames are nearly alike, so they count once."""
    return len(set(ranking.storms))


def calibrated(
    bundle: Bundle, rankings: dict[str, Ranking], recall: float, name: str, min_storms: int = FEWEST_TARGETS
) -> Bundle:
    """The same graph, with each threshold set anew if its targets are of enough storms."""
    usable = {key: ranking.targets for key, ranking in rankings.items() if storms_in(ranking) >= min_storms}
    if not usable:
        found = max(map(storms_in, rankings.values()), default=0)
        raise InputError(
            f"The truth has {counted(found, 'storm')} in this input; a threshold needs {min_storms}, or it "
            "would suit those alone. Give more data, and check that the dates overlap. To try it out on "
            "fewer, lower ⟦min_storms⟧."
        )
    thresholds = {key: safe_threshold(targets, recall) for key, targets in usable.items()}
    for key, threshold in thresholds.items():
        if threshold == 0:
            raise InputError(
                f"No threshold on {key} gives recall {recall}: only {np.mean(usable[key] > 1e-3):.2f} of the "
                "targets raise the map at all, where geography allows them. Ask for less."
            )
    old = bundle.manifest
    record = {
        key: {"recall": recall, "targets": storms_in(rankings[key]), "sightings": len(targets)}
        for key, targets in usable.items()
    }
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
