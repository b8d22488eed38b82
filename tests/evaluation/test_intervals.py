import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, ttest_1samp

from tcdetect.evaluation.intervals import mean_interval, median_interval, share_interval


def test_two_false_of_eleven():
    assert share_interval([True] * 2 + [False] * 9) == pytest.approx([0.023, 0.518], abs=1e-3)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9)), min_size=1))
def test_no_interval_is_narrower_than_the_exact_one(cases):
    outcomes, storms = np.array(cases).T
    exact = binomtest(int(outcomes.sum()), len(outcomes)).proportion_ci()
    low, high = share_interval(outcomes, storms)
    assert low <= exact.low + 1e-9 and exact.high - 1e-9 <= high


@pytest.mark.parametrize("storms", [3, 8, 30])
def test_intervals_cover_the_truth_though_each_storms_sightings_are_alike(storms):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        groups = np.repeat(np.arange(storms), rng.integers(1, 40, storms))
        values = rng.normal(size=storms)[groups]
        found = (
            share_interval(values < 0.8416, groups),
            median_interval(values, groups),
            mean_interval(values, groups),
        )
        covered.append(
            [not ends or ends[0] <= true <= ends[1] for ends, true in zip(found, (0.8, 0, 0), strict=True)]
        )
    assert (np.mean(covered, axis=0) >= 0.92).all()


def test_independent_values_get_the_textbook_intervals():
    values = np.arange(1.0, 18)
    assert median_interval(values, values) == [5, 13]
    assert median_interval(values[:5], values[:5]) is None
    assert mean_interval(values, values) == pytest.approx(ttest_1samp(values, 0).confidence_interval())
