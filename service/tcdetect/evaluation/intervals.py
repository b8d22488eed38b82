"""Bootstrap intervals."""

from collections.abc import Callable

import numpy as np

_RESAMPLES = 1000


def interval(statistic: Callable[..., float], *samples: np.ndarray) -> list[float] | None:
    """The central 95% of a statistic, with the rows of each sample drawn again with replacement."""
    if min(map(len, samples)) < 2:
        return None
    rng = np.random.default_rng(0)
    with np.errstate(invalid="ignore"):
        values = np.array([statistic(*(rng.choice(s, len(s)) for s in samples)) for _ in range(_RESAMPLES)])
    defined = values[np.isfinite(values)]
    return np.quantile(defined, [0.025, 0.975]).tolist() if defined.size else None


def share_interval(outcomes: np.ndarray, groups: np.ndarray) -> list[float] | None:
    """For the share of true outcomes. Outcomes of one group go together, as they are not independent."""
    _, group = np.unique(groups, return_inverse=True)
    counts = np.column_stack([np.bincount(group, outcomes), np.bincount(group)])
    return interval(lambda rows: rows[:, 0].sum() / rows[:, 1].sum(), counts)


def mean_or_none(values: np.ndarray) -> float | None:
    return float(np.mean(values)) if len(values) else None


def median_or_none(values: np.ndarray) -> float | None:
    return float(np.median(values)) if len(values) else None
