"""The validation patches and storms, and the thresholds that are set on them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tcdetect.errors import InputError
from tcdetect.evaluation.calibration import safe_threshold
from tcdetect.evaluation.patch_skill import RECALL
from tcdetect.fields.patches import open_patches
from tcdetect.grades import CYCLONE_KNOTS
from tcdetect.inference.gaps import fill_windows
from tcdetect.inference.manifest import Thresholds
from tcdetect.inference.scanning import Network
from tcdetect.lattice import scale_olr
from tcdetect_training.data.folder import data_files, truth_of
from tcdetect_training.fit.losses import WIND_QUANTILES
from tcdetect_training.networks.ensemble import CHANNELS, MAJORITY, WIND_OUTPUTS

_BATCH = 32
_LEAST_STRETCH = 0.1
# Without winds to validate on, nothing is called a cyclone.
_NEVER = 1.0


@dataclass(frozen=True)
class Validation:
    """The scorable central windows of some files, scaled, and what is known of each."""

    windows: np.ndarray
    truth: pd.DataFrame

    @classmethod
    def read(cls, data: Path, kind: str) -> "Validation":
        """The validation files of one `kind`, "patches" or "storms", in the `data` folder."""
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
                truths.append(truth_of(patches, path).assign(file=path.stem))
        filled, scorable = map(np.concatenate, zip(*windows, strict=True))
        return cls(scale_olr(filled[scorable]), pd.concat(truths)[scorable])

    def where(self, chosen: pd.Series) -> "Validation":
        return Validation(self.windows[chosen.to_numpy()], self.truth[chosen.to_numpy()])

    def scored_by(self, network: Network) -> np.ndarray:
        """(window, channel) scores."""
        if not len(self.windows):
            return np.empty((0, CHANNELS.count), dtype=np.float32)
        batches = np.split(self.windows, range(_BATCH, len(self.windows), _BATCH))
        return np.concatenate([network(batch)[..., 0, 0] for batch in batches])


def read_validation(data: Path) -> tuple[Validation, Validation]:
    """The `data` folder's labelled patches, and its storms with winds. Without storms/, patches stand in."""
    patches = Validation.read(data, "patches")
    if not {0, 1} <= set(patches.truth.get("label", [])):
        raise InputError(
            f"The validation patches in {data} have no labels, or are all of one class; expected both. "
            "Add `label`, or use TC/ and nonTC/."
        )
    storms = Validation.read(data, "storms") if data_files(data, "storms", "val") else patches
    return patches, storms.where(storms.truth["wind"].notna())


def targets_of(patches: Validation, storms: Validation) -> dict[str, Validation]:
    """For each threshold, the windows that should reach it."""
    return {
        "probability": patches.where(patches.truth["label"] == 1),
        "cyclone_probability": storms.where(storms.truth["wind"] >= CYCLONE_KNOTS),
    }


def thresholds_for(network: Network, patches: Validation, storms: Validation, voting: str) -> Thresholds:
    """For recall 0.8 on these windows or, with hard `voting`, for a majority."""
    targets = targets_of(patches, storms).items()
    return _THRESHOLD_RULES[voting]({key: part.scored_by(network)[:, CHANNELS[key]] for key, part in targets})


def wind_adjustment(network: Network, storms: Validation) -> tuple[float, float, float]:
    """The knots that remove the wind's bias, and the factors for its interval's reach down and up.

    Each file has the same say, since the next source will be like none of them.
    """
    wind, low, high = storms.scored_by(network)[:, [CHANNELS[name] for name in WIND_OUTPUTS]].T
    weights = 1 / storms.truth.groupby("file")["file"].transform("size").to_numpy()
    errors = storms.truth["wind_1min"].to_numpy() - wind
    shift = np.average(errors, weights=weights)
    down, up = (
        np.quantile((errors - shift) / reach, share, weights=weights, method="inverted_cdf")
        for reach, share in zip(np.maximum([wind - low, high - wind], 1), WIND_QUANTILES, strict=True)
    )
    return float(shift), max(-float(down), _LEAST_STRETCH), max(float(up), _LEAST_STRETCH)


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
