"""Telling how much of a field was looked at."""

from collections.abc import Sequence
from math import floor

import numpy as np
from numpy.typing import ArrayLike

from tcdetect.errors import InputError
from tcdetect.notices import warn
from tcdetect.wording import counted


def percent(share: float) -> str:
    """Rounded down, so that only the whole is 100%."""
    return f"{floor(round(share * 1000, 3)) / 10:g}%"


def report_coverage(name: str, scored_fraction: ArrayLike, causes: Sequence[str] = ()) -> None:
    """Warn if some of an input's windows were not scored, and raise InputError with `causes` if none was."""
    shares = np.ravel(scored_fraction).astype(float)
    if shares.size and not shares.any():
        why = " ".join(causes) or "Its values are missing everywhere, or in too much of every window."
        raise InputError(f"No window of {name} can be scored. {why}")
    if (shares < 1).any():
        lost = int((shares == 0).sum())
        whole = f", and none in {lost:,} of its {counted(shares.size, 'field')}" * (lost > 0)
        warn(
            f"Only {percent(min(shares.mean(), 0.999))} of the windows of {name} were scored{whole}. The "
            "others lie in missing data, so a storm there is not found."
        )
