"""The validation patches and storms, and the thresholds that are set on them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tcdetect.errors import InputError
from tcdetect.fields.patches import open_patches
from tcdetect.grades import grade_of
from tcdetect.inference.gaps import fill_windows
from tcdetect.inference.manifest import Thresholds
from tcdetect.inference.scanning import Network
from tcdetect.inference.session import CHANNELS, CYCLONE_PROBABILITY, PROBABILITY
from tcdetect.lattice import scale_olr
from tcdetect.skill.calibration import safe_threshold
from tcdetect.skill.patches import RECALL
from tcdetect_training.ensemble import MAJORITY
from tcdetect_training.prepare import data_files

_BATCH = 32
# Without winds to validate on, nothing is called a cyclone.
_NEVER = 1.0


@dataclass(frozen=True)
class Validation:
    """The scorable central windows of some files, scaled, and what is known of each."""

    files: list[Path]
    windows: np.ndarray
    truth: pd.DataFrame

    @classmethod
    def read(cls, data: Path, kind: str) -> "Validation":
        files = data_files(data, kind, "val")
        if not files:
            raise InputError(
                f"{data} has no {kind}/*-val.nc or val/ folder; the thresholds are set on them. Add some."
            )
        windows: list[tuple[np.ndarray, np.ndarray]] = []
        truths = []
        for path in files:
            with open_patches(path) as patches:
                windows += map(fill_windows, patches.batches(_BATCH))
                truths.append(patches.truth)
        filled, scorable = map(np.concatenate, zip(*windows, strict=True))
        return cls(files, scale_olr(filled[scorable]), pd.concat(truths)[scorable])

    def with_winds(self) -> "Validation":
        truth = self.truth.reindex(columns=["wind"])
        known = truth["wind"].notna().to_numpy()
        return Validation([], self.windows[known], truth[known])

    def scored_by(self, network: Network) -> np.ndarray:
        if not len(self.windows):
            return np.empty((0, CHANNELS), dtype=np.float32)
        batches = np.split(self.windows, range(_BATCH, len(self.windows), _BATCH))
        return np.concatenate([network(batch)[..., 0, 0] for batch in batches])


def thresholds_for(network: Network, patches: Validation, storms: Validation, voting: str) -> Thresholds:
    targets = {
        "probability": patches.scored_by(network)[patches.truth["label"].to_numpy() == 1, PROBABILITY],
        "cyclone_probability": storms.scored_by(network)[
            grade_of(storms.truth["wind"]) > 0, CYCLONE_PROBABILITY
        ],
    }
    return _THRESHOLD_RULES[voting](targets)


def _for_recall(targets: dict[str, np.ndarray]) -> Thresholds:
    return Thresholds(
        recall=RECALL,
        **{key: safe_threshold(scores, RECALL) if scores.size else _NEVER for key, scores in targets.items()},
    )


def _by_majority(targets: dict[str, np.ndarray]) -> Thresholds:
    """Shares of votes are too coarse to set for a recall, so the recall is whatever the majority gives."""
    recall = float(np.mean(targets["probability"] >= MAJORITY))
    return Thresholds(
        recall=recall, **{key: MAJORITY if scores.size else _NEVER for key, scores in targets.items()}
    )


_THRESHOLD_RULES = {"soft": _for_recall, "hard": _by_majority}
