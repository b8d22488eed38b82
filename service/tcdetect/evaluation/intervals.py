"""95% intervals that hold for few cases.

Sightings of one storm are not independent, and a handful of storms cannot show how far. So each interval
takes the worst case, in which a storm's sightings all go one way. `groups` names each value's storm.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import bdtr, betaincinv, stdtrit

TAIL = 0.025
# Student's t is exact only for normal values, and fewer storms cannot show whether they are.
_FEWEST_FOR_A_MEAN = 5


def independent_cases(groups: ArrayLike) -> float:
    """Kish's effective number: that of the groups if they are of one size, and fewer if some dominate."""
    sizes = np.bincount(pd.factorize(np.asarray(groups))[0]).astype(float)
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def share_interval(outcomes: ArrayLike, groups: ArrayLike | None = None) -> list[float] | None:
    """For the share of true outcomes: the exact interval, for as many cases as are independent."""
    outcomes = np.asarray(outcomes, bool)
    if not len(outcomes):
        return None
    return exact_interval(outcomes.mean(), len(outcomes) if groups is None else independent_cases(groups))


def exact_interval(share: float, cases: float, tail: float = TAIL) -> list[float]:
    """Clopper and Pearson's."""
    true, false = share * cases, (1 - share) * cases
    return [
        float(betaincinv(true, false + 1, tail)) if true else 0.0,
        float(betaincinv(true + 1, false, 1 - tail)) if false else 1.0,
    ]


def quantile_interval(values: ArrayLike, level: float, groups: ArrayLike, tail: float = TAIL) -> list[float]:
    """Two of the values, for any distribution. An end is infinite where too few cases bound it."""
    ranked, cases = np.sort(values), int(independent_cases(groups) + 1e-9)

    def bound(ranked: np.ndarray, level: float, unbounded: float) -> float:
        rank = int(np.sum(bdtr(np.arange(cases), cases, level) <= tail))
        return float(ranked[(rank - 1) * len(ranked) // cases]) if rank else unbounded

    return [bound(ranked, level, -np.inf), bound(ranked[::-1], 1 - level, np.inf)]


def median_interval(values: np.ndarray, groups: ArrayLike) -> list[float] | None:
    ends = quantile_interval(values, 0.5, groups) if len(values) else [np.inf]
    return ends if np.isfinite(ends).all() else None


def mean_interval(values: np.ndarray, groups: ArrayLike) -> list[float] | None:
    """By Student's t, from the sums of the groups."""
    cases = independent_cases(groups) if len(values) else 0
    if cases < _FEWEST_FOR_A_MEAN:
        return None
    sums = np.bincount(pd.factorize(np.asarray(groups))[0], values - values.mean())
    half = stdtrit(cases - 1, 1 - TAIL) * np.sqrt((sums**2).sum() * cases / (cases - 1)) / len(values)
    return [float(values.mean() - half), float(values.mean() + half)]


def mean_or_none(values: np.ndarray) -> float | None:
    return float(np.mean(values)) if len(values) else None


def median_or_none(values: np.ndarray) -> float | None:
    return float(np.median(values)) if len(values) else None
