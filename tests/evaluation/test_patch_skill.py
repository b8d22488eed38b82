from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import InputError
from tcdetect.evaluation.calibration import calibrated
from tcdetect.evaluation.curves import precision_recall, rank_patches, reliability
from tcdetect.evaluation.labels import labels_for
from tcdetect.evaluation.patch_skill import patch_skill, threshold_for_recall
from tcdetect.inference.bundle import Bundle

SCORES = [0.9, 0.8, 0.7, 0.6, 0.1] + [0.65] + [0.05] * 9
CLASSIFIED = pd.DataFrame({"probability": SCORES, "detected": [2, 1, 1, 0, 0, 1] + [0] * 9, "grade": 1})
LABELS = pd.DataFrame({"label": [1] * 5 + [0] * 10})


@given(st.lists(st.floats(0, 1), min_size=1, unique=True), st.integers(1, 100))
def test_the_threshold_is_the_highest_that_reaches_the_recall(scores, percent):
    scores, threshold = np.array(scores), threshold_for_recall(scores, percent / 100)
    assert 100 * (scores >= threshold).sum() >= percent * len(scores) > 100 * (scores > threshold).sum()


def test_precision_is_reweighted_to_twenty_negatives_for_each_positive():
    skill = patch_skill(CLASSIFIED, LABELS)
    assert skill["precision_at_recall_0.8"] == pytest.approx(0.8 / (0.8 + 20 * 0.1))
    assert (skill["recall_at_threshold"], skill["positives_at_cyclone_stage"]) == (0.6, 0.2)
    low, high = skill["precision_at_recall_0.8_interval"]
    assert low < skill["precision_at_recall_0.8"] < high


def test_the_curves_agree_with_the_figures():
    ranking = rank_patches(CLASSIFIED, LABELS)["probability"]
    assert precision_recall(ranking).iloc[3].tolist() == pytest.approx([0.6, 0.8 / 2.8, 0.8])
    assert reliability(ranking, bins=2)["observed"].tolist() == pytest.approx([1 / 91, 4 / 14])


def test_grades_are_counted_by_class():
    skill = patch_skill(CLASSIFIED[:4], pd.DataFrame({"wind": [33, 34, 63, 64]}))
    assert skill["grade_accuracy"] == 0.5
    assert skill["grade_recalls"] == [0, 1, 0, None]
    assert skill["cyclone_recall_at_threshold"] == 0


def test_calibration_sets_only_what_the_truth_can_judge():
    rankings = rank_patches(pd.concat([CLASSIFIED] * 2), pd.concat([LABELS] * 2))
    old, new = Bundle.load(), calibrated(Bundle.load(), rankings, 0.6, "mine")
    assert new.manifest.thresholds.probability == pytest.approx(0.6999)
    assert new.manifest.thresholds.cyclone_probability == old.manifest.thresholds.cyclone_probability
    assert new.manifest.thresholds.recall is None
    assert new.manifest.validation["calibration"] == {"probability": {"recall": 0.6, "targets": 10}}
    assert new.graph == old.graph
    assert new.fingerprint != old.fingerprint
    with pytest.raises(InputError, match="has 5 cyclones or precursors"):
        calibrated(old, rank_patches(CLASSIFIED, LABELS), 0.6, "mine")


def test_label_tables_are_joined_by_name_or_refused(tmp_path):
    patches, table = SimpleNamespace(names=["x/a.tif", "x/b.tif"]), tmp_path / "labels.tsv"
    table.write_text("b.tif\t0\na.tif\t1\n")
    assert labels_for(patches, table)["label"].tolist() == [1, 0]
    table.write_text("b.tif\t0\n")
    with pytest.raises(InputError, match=r"no row for 1 patches, such as 'a\.tif'"):
        labels_for(patches, table)
    table.write_text("label\n1\n")
    with pytest.raises(InputError, match="1 rows for 2 patches"):
        labels_for(patches, table)
