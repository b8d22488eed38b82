"""Scores on labelled patches and on scenes with known winds."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tcdetect.calendars import elapsed_hours
from tcdetect.errors import InputError
from tcdetect.evaluation.intervals import (
    TAIL,
    exact_interval,
    independent_cases,
    mean_or_none,
    quantile_interval,
    share_interval,
)
from tcdetect.evaluation.storm_skill import early_skill, wind_skill
from tcdetect.grades import GRADES, grade_of, is_cyclone, one_minute_wind
from tcdetect.outputs import CYCLONE, CYCLONE_CODE, PRECURSOR, WINDS
from tcdetect.storms.intensity import reconciled, smoothed

RECALL = 0.8
NEGATIVES_PER_POSITIVE = 20
# After a longer gap, a storm's first scene of 34 kt does not tell when it formed.
_GENESIS_GAP_HOURS = 12


def threshold_for_recall(positive_scores: ArrayLike, recall: float = RECALL) -> float:
    """The highest threshold that this share of the positives reaches."""
    ranked = np.sort(np.asarray(positive_scores))[::-1]
    return float(ranked[int(np.ceil(round(recall * len(ranked), 9))) - 1])


def reweighted_precision(recall: float, false_positive_rate: float) -> float:
    """Precision where there are 20 negatives for each positive."""
    alarms = recall + NEGATIVES_PER_POSITIVE * false_positive_rate
    return float(recall / alarms) if alarms else 0.0


def precision_at_recall(positives: np.ndarray, negatives: np.ndarray, recall: float = RECALL) -> float:
    threshold = threshold_for_recall(positives, recall)
    return reweighted_precision(*(float(np.mean(scores >= threshold)) for scores in (positives, negatives)))


def precision_interval(positives: pd.DataFrame, negatives: pd.DataFrame) -> list[float]:
    """Of `precision_at_recall`. The threshold and the rate of false alarms at it share the risk equally."""
    thresholds = quantile_interval(positives["probability"], 1 - RECALL, positives["storm"], TAIL / 2)
    cases = independent_cases(negatives["storm"])
    most, fewest = (
        exact_interval((negatives["probability"] >= t).mean(), cases, TAIL / 2) for t in thresholds
    )
    return [reweighted_precision(RECALL, most[1]), reweighted_precision(RECALL, fewest[0])]


def storms_of(truth: pd.DataFrame) -> np.ndarray:
    """A number for each patch's storm. A patch without a `storm_id` counts alone."""
    codes, _ = pd.factorize(truth.reindex(columns=["storm_id"])["storm_id"].replace("", np.nan))
    return np.where(codes < 0, -1 - np.arange(len(codes)), codes)


def patch_skill(classified: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Any]:
    """Every score that `truth` allows. Patches that could not be scored are counted and left out."""
    scored = classified["probability"].notna().to_numpy()
    classified, truth = classified.assign(storm=storms_of(truth))[scored], truth[scored]
    skill: dict[str, Any] = {"patches": len(classified), "not_scored": int((~scored).sum())}
    if "label" in truth:
        label = truth["label"].to_numpy()
        skill |= _detection_skill(classified[label == 1], classified[label == 0])
    if "wind" in truth:
        known = truth["wind"].notna().to_numpy()
        skill |= _grade_skill(classified[known], grade_of(truth["wind"][known]))
        knots = truth["wind_1min"] if "wind_1min" in truth else one_minute_wind(truth["wind"], 10)
        scenes = classified.assign(wind_1min=np.asarray(knots))
        skill |= wind_skill(scenes)
        if {"storm_id", "time"} <= set(truth):
            scenes = scenes.assign(hours=elapsed_hours(truth["time"]), is_cyclone=is_cyclone(truth["wind"]))
            skill |= _series_skill(scenes[(scenes["storm"] >= 0) & scenes["hours"].notna()])
    return skill


def _series_skill(scenes: pd.DataFrame) -> dict[str, Any]:
    """Each storm's scenes as one track, which is given and not linked."""
    scenes = scenes.sort_values(["storm", "hours"], ignore_index=True)
    stage = np.where(scenes["detected"].to_numpy(int) == CYCLONE_CODE, CYCLONE, PRECURSOR)
    points = scenes.filter([*WINDS, "wind_1min", "storm"]).assign(track_id=scenes["storm"], stage=stage)
    tracks = smoothed(reconciled(points), scenes["hours"].to_numpy())

    first = scenes.assign(gap=scenes.groupby("storm")["hours"].diff())[scenes["is_cyclone"]].drop_duplicates(
        "storm"
    )
    genesis = first[first["gap"] <= _GENESIS_GAP_HOURS].set_index("storm")["hours"]
    scenes = scenes.assign(
        hours_to_genesis=scenes["storm"].map(genesis) - scenes["hours"],
        is_marked=scenes["detected"].to_numpy(int) > 0,
    )
    return wind_skill(tracks, "track_") | early_skill(scenes)


def _detection_skill(positives: pd.DataFrame, negatives: pd.DataFrame) -> dict[str, Any]:
    if positives.empty or negatives.empty:
        raise InputError(
            f"The labels have {len(positives)} positives and {len(negatives)} negatives; expected both."
        )
    scores = [rows["probability"].to_numpy() for rows in (positives, negatives)]
    recall, false_rate = (float((rows["detected"] > 0).mean()) for rows in (positives, negatives))
    return {
        "positives": len(positives),
        "precision_at_recall_0.8": precision_at_recall(*scores),
        "precision_at_recall_0.8_interval": precision_interval(positives, negatives),
        "recall_at_threshold": recall,
        "precision_at_threshold": reweighted_precision(recall, false_rate),
        "positives_at_cyclone_stage": float((positives["detected"] == CYCLONE_CODE).mean()),
        "negatives_at_cyclone_stage": float((negatives["detected"] == CYCLONE_CODE).mean()),
    }


def _grade_skill(classified: pd.DataFrame, grades: np.ndarray) -> dict[str, Any]:
    if classified.empty:
        raise InputError("No scored patch has a wind, so grades cannot be checked.")
    right = classified["grade"].to_numpy(int) == grades
    recalls = [mean_or_none(right[grades == grade]) for grade in range(GRADES)]
    cyclones = classified["detected"].to_numpy(int)[grades > 0] == CYCLONE_CODE
    return {
        "grade_accuracy": float(right.mean()),
        "grade_accuracy_interval": share_interval(right, classified["storm"]),
        "grade_balanced_accuracy": float(np.mean([recall for recall in recalls if recall is not None])),
        "grade_recalls": recalls,
        "cyclone_recall_at_threshold": mean_or_none(cyclones),
    }
