"""Scores on labelled patches and on scenes with known winds."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tcdetect.errors import InputError
from tcdetect.evaluation.intervals import interval, mean_or_none
from tcdetect.grades import GRADES, grade_of
from tcdetect.outputs import CYCLONE_CODE

RECALL = 0.8
NEGATIVES_PER_POSITIVE = 20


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


def patch_skill(classified: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Any]:
    """Every score that `truth` allows. Patches that could not be scored are counted and left out."""
    scored = classified["probability"].notna().to_numpy()
    classified, truth = classified[scored], truth[scored]
    skill: dict[str, Any] = {"patches": len(classified), "not_scored": int((~scored).sum())}
    if "label" in truth:
        label = truth["label"].to_numpy()
        skill |= _detection_skill(classified[label == 1], classified[label == 0])
    if "wind" in truth:
        known = truth["wind"].notna().to_numpy()
        skill |= _grade_skill(classified[known], grade_of(truth["wind"][known]))
    return skill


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
        "precision_at_recall_0.8_interval": interval(precision_at_recall, *scores),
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
        "grade_accuracy_interval": interval(np.mean, right),
        "grade_balanced_accuracy": float(np.mean([recall for recall in recalls if recall is not None])),
        "grade_recalls": recalls,
        "cyclone_recall_at_threshold": mean_or_none(cyclones),
    }
