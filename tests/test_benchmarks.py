"""The logic on which the reported figures rest."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.evidence.short_runs import data_needed, part_of
from benchmarks.evidence.zheng import balanced_split
from benchmarks.pages import fill, table
from tcdetect_training.data.samples import POSITIVE, Samples


def test_a_table_replaces_only_its_own_place(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Intro\n<!-- a -->\nold\n<!-- end -->\n<!-- b -->\nkept\n<!-- end -->\n")
    fill(page, "a", table(["x"], [[r"\1"]]))
    assert page.read_text() == (
        "Intro\n<!-- a -->\n| x |\n|---|\n| \\1 |\n<!-- end -->\n<!-- b -->\nkept\n<!-- end -->\n"
    )
    with pytest.raises(LookupError):
        fill(page, "c", "")


@pytest.mark.parametrize("unit", ["image", "storm"])
def test_zhengs_splits_are_balanced_and_share_storms_only_if_by_image(unit):
    rng = np.random.default_rng(0)
    scenes = pd.DataFrame(
        {"storm": rng.integers(60, size=3000), "grade": rng.choice(4, 3000, p=[0.1, 0.5, 0.2, 0.2])}
    )
    train, test = (scenes.loc[rows] for rows in balanced_split(scenes, unit, 1))
    assert [part["grade"].value_counts().nunique() for part in (train, test)] == [1, 1]
    assert len(train) + len(test) == 4 * (scenes["grade"] == 0).sum()
    assert train.index.intersection(test.index).empty
    assert test["storm"].isin(train["storm"]).any() == (unit == "image")


def test_a_learning_curve_is_extrapolated_only_if_it_has_a_trend():
    sizes, noise = np.repeat([0.01, 0.1, 1], 3), np.tile([0.99, 1, 1.01], 3)
    assert data_needed(sizes, 160 * 0.5 ** np.log10(sizes) * noise, goal=40) == "100×"
    assert data_needed(sizes, 0.2 * noise, goal=0.4) == "no clear trend"


def test_a_share_of_the_data_drops_both_classes():
    positives = np.array([(image, 0, 0, 50, 55, 1) for image in range(40)], POSITIVE)
    part = part_of(Samples("a", np.zeros((40, 1, 1)), positives, np.ones((40, 1, 1), bool)), 0.25, 3)
    assert part.positives["image"].tolist() == np.flatnonzero(part.negatives).tolist()
    assert len(part.positives) == 10
