"""Scores that do not depend on a threshold: what calibration and the skill plots start from."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.evaluation.matching import HIT_KM, known_maps, pair_up, systems_in
from tcdetect.evaluation.patch_skill import NEGATIVES_PER_POSITIVE, storms_of
from tcdetect.grades import is_cyclone
from tcdetect.outputs import CYCLONE_CODE, PRECURSOR_CODE, STAGES
from tcdetect.storms.detections import find_peaks
from tcdetect.storms.geography import weighed_score

# Lower peaks are everywhere, and no useful threshold lies below this.
_LOWEST_PEAK = 0.02


class Ranking(NamedTuple):
    """How one probability ranks what should be found, and everything that it would raise as an alarm."""

    targets: np.ndarray  # each target's score; 0 if nothing is near it
    storms: np.ndarray  # for each target
    alarms: np.ndarray
    is_true: np.ndarray  # for each alarm
    weights: np.ndarray  # for each alarm


def rank_patches(classified: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Ranking]:
    """A ranking for each probability that the truth can judge."""
    rankings = {}
    for name, column in (("probability", "label"), ("cyclone_probability", "wind")):
        if column in truth:
            known = classified[name].notna().to_numpy() & truth[column].notna().to_numpy()
            scores, values = classified[name].to_numpy()[known], truth[column].to_numpy()[known]
            positive = is_cyclone(values) if column == "wind" else values == 1
            weights = np.ones(len(scores))
            if column == "label" and not positive.all():
                weights[~positive] = NEGATIVES_PER_POSITIVE * positive.sum() / (~positive).sum()
            rankings[name] = Ranking(
                scores[positive], storms_of(truth)[known][positive], scores, positive, weights
            )
    return rankings


def rank_fields(maps: xr.Dataset, tracks: BestTracks, geography: bool = True) -> dict[str, Ranking]:
    """The targets are cyclones for `cyclone_probability`, and their earlier positions for `probability`."""
    maps = known_maps(maps, tracks)
    systems = systems_in(maps, tracks)
    rankings = {}
    for name, stage, wanted in (
        ("probability", PRECURSOR_CODE, systems["hours_to_genesis"] > 0),
        ("cyclone_probability", CYCLONE_CODE, systems["is_cyclone"]),
    ):
        peaks = find_peaks(maps.assign(detected=stage * (maps[name] >= _LOWEST_PEAK)))
        if geography:
            peaks[name] = weighed_score(peaks, STAGES[stage])
        scores, pairs = peaks[name].to_numpy(), pair_up(peaks, systems)
        hits = pairs[pairs["km"] <= HIT_KM]
        best = np.zeros(len(systems))
        np.maximum.at(best, hits["system"].to_numpy(), scores[hits["detection"]])
        is_true = np.isin(np.arange(len(peaks)), pairs["detection"])
        targets = wanted & systems["in_view"]
        rankings[name] = Ranking(
            best[targets], systems["storm"][targets].to_numpy(), scores, is_true, np.ones(len(peaks))
        )
    return rankings


def precision_recall(ranking: Ranking) -> pd.DataFrame:
    """Precision and recall at each threshold that a target sets, from the highest down."""
    thresholds = np.unique(ranking.targets[ranking.targets > 0])[::-1]
    order = np.argsort(-ranking.alarms)
    raised = np.searchsorted(-ranking.alarms[order], -thresholds, side="right") - 1
    weights = ranking.weights[order]
    precision = np.cumsum(weights * ranking.is_true[order])[raised] / np.cumsum(weights)[raised]
    found = np.searchsorted(np.sort(-ranking.targets), -thresholds, side="right")
    return pd.DataFrame(
        {"threshold": thresholds, "precision": precision, "recall": found / len(ranking.targets)}
    )


def reliability(ranking: Ranking, bins: int = 10) -> pd.DataFrame:
    """For each band of probability: its mean, the share of its alarms that were true, and their count."""
    band, weights = np.minimum((ranking.alarms * bins).astype(int), bins - 1), ranking.weights
    summed = (weights, weights * ranking.alarms, weights * ranking.is_true, None)
    weight, forecast, observed, count = (np.bincount(band, values, minlength=bins) for values in summed)
    used = weight > 0
    means = {"forecast": forecast[used] / weight[used], "observed": observed[used] / weight[used]}
    return pd.DataFrame(means | {"count": count[used]})
