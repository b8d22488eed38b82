"""The logic on which the reported figures rest."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.evidence.cache import digest, kept
from benchmarks.evidence.geography import lost_share
from benchmarks.evidence.zheng import balanced_split
from benchmarks.pages import fill, table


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


def test_a_result_is_measured_again_once_its_code_or_data_changes(tmp_path):
    code, data = tmp_path / "code", tmp_path / "data"
    for file in (code / "a.py", data / "a.nc"):
        file.parent.mkdir()
        file.write_text("1")
    runs = iter(range(9))

    def result():
        return kept(tmp_path / digest(code, data), "figure", lambda: next(runs))

    assert [result(), result()] == [0, 0]
    for run, file in enumerate((code / "a.py", data / "a.nc", data / "b.nc"), 1):
        file.write_text("2")
        assert result() == run


def test_geography_loses_weak_peaks_in_unusual_places_and_no_others():
    fixes = pd.DataFrame({"lat": [18.0, 0.5], "lon": 150.0, "time": pd.Timestamp("2015-09-01")})
    assert lost_share(fixes, np.array([0.7]), 0.7).tolist() == [0, 1]
    assert lost_share(fixes, np.array([0.7, 1 - 1e-9]), 0.7).tolist() == [0, 0.5]
