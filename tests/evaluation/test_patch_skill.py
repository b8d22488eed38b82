from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import InputError
from tcdetect.evaluation.calibration import calibrated
from tcdetect.evaluation.curves import precision_recall, rank_patches, reliability
from tcdetect.evaluation.labels import labels_for, scene_truth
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
    assert new.manifest.validation["calibration"] == {
        "probability": {"recall": 0.6, "targets": 10, "sightings": 10}
    }
    assert new.graph == old.graph
    assert new.fingerprint != old.fingerprint
    with pytest.raises(InputError, match="has 5 storms"):
        calibrated(old, rank_patches(CLASSIFIED, LABELS), 0.6, "mine")


def test_many_frames_of_two_storms_are_too_few_to_calibrate_on():
    truth = pd.concat([LABELS.assign(storm_id=["A", "B", "A", "B", "A"] + [""] * 10)] * 9)
    rankings = rank_patches(pd.concat([CLASSIFIED] * 9), truth)
    with pytest.raises(InputError, match="has 2 storms in this input; a threshold needs 10"):
        calibrated(Bundle.load("fast"), rankings, 0.8, "mine")
    record = calibrated(Bundle.load("fast"), rankings, 0.8, "mine", 2).manifest.validation["calibration"]
    assert record == {"probability": {"recall": 0.8, "targets": 2, "sightings": 45}}


def test_scenes_take_given_one_minute_winds_and_convert_the_rest(tmp_path):
    scenes = pd.DataFrame({"storm_id": "A", "time": pd.date_range("2001-09-01", periods=6, freq="12h")})
    patches = SimpleNamespace(truth=pd.DataFrame({"wind": [20, 20, 25, 30, 50, 80]}), scenes=scenes)
    (table := tmp_path / "winds.csv").write_text("storm_id;time;wind_1min\nA;2001-09-03 12:00;106\n")
    truth = scene_truth(patches, None, table)
    assert truth["wind_1min"].tolist() == [20, 20, 25, 30, 55, 106]
    wind = np.array([20.0, 20, 25, 30, 55, 100])
    classified = CLASSIFIED[:6].assign(
        detected=[0, 1, 1, 1, 2, 2], wind=wind, wind_low=wind - 5, wind_high=wind + 5
    )
    skill = patch_skill(classified, truth)
    figures = [skill[f"wind_{name}"] for name in ("sightings", "storms", "rmse", "bias", "coverage")]
    assert figures == pytest.approx([6, 1, 6**0.5, -1, 5 / 6])
    assert skill["track_wind_rmse"] > skill["wind_rmse"]  # smoothing lags so fast a rise
    assert (skill["marked_24h_before"], skill["marked_48h_before"]) == (1, 0)
    table.write_text("storm_id,time,wind_1min\nB,2001-09-03 12:00,106\n")
    with pytest.raises(InputError, match="none of the patches' storms"):
        scene_truth(patches, None, table)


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
