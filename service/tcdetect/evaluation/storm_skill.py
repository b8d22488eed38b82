"""What fields and patches both tell of the storms that they show: wind errors, and marks before genesis."""

from typing import Any

import numpy as np
import pandas as pd

from tcdetect.evaluation.intervals import mean_interval, mean_or_none, share_interval

LEADS_HOURS = (24, 48)
# Even daily frames have one within this of each lead.
_LEAD_SLACK_HOURS = 24


def wind_skill(sightings: pd.DataFrame, prefix: str = "") -> dict[str, Any]:
    """Errors of 1-minute wind in knots. Empty if the model gives no wind.

    Args:
        sightings: With `storm`, the true `wind_1min`, and the model's `wind`, `wind_low` and `wind_high`.
        prefix: For each figure's name.
    """
    if "wind" not in sightings:
        return {}
    known = sightings.dropna(subset=["wind", "wind_1min"])
    errors, storms = (known["wind"] - known["wind_1min"]).to_numpy(float), known["storm"].to_numpy()
    squares = mean_interval(errors**2, storms)
    skill = {
        "sightings": len(known),
        "storms": known["storm"].nunique(),
        "rmse": float(np.sqrt(np.mean(errors**2))) if len(errors) else None,
        "rmse_interval": squares and np.sqrt(np.maximum(squares, 0)).tolist(),
        "bias": mean_or_none(errors),
        "bias_interval": mean_interval(errors, storms),
    }
    if {"wind_low", "wind_high"} <= set(known):
        inside = known["wind_1min"].between(known["wind_low"], known["wind_high"]).to_numpy()
        skill |= {"coverage": mean_or_none(inside), "coverage_interval": share_interval(inside, storms)}
    return {f"{prefix}wind_{name}": value for name, value in skill.items()}


def early_skill(sightings: pd.DataFrame) -> dict[str, Any]:
    """For each lead, the share of storms that were marked in their last frame so long before genesis.

    Args:
        sightings: With `storm`, `hours_to_genesis` and `is_marked`, and `member` in an ensemble.
    """
    keys = [key for key in ("storm", "member") if key in sightings]
    skill: dict[str, Any] = {}
    for lead in LEADS_HOURS:
        early = sightings[sightings["hours_to_genesis"].between(lead, lead + _LEAD_SLACK_HOURS, "left")]
        early = early.sort_values("hours_to_genesis").drop_duplicates(keys)
        marked = early["is_marked"].to_numpy()
        skill |= {
            f"storms_seen_{lead}h_before": early["storm"].nunique(),
            f"marked_{lead}h_before": mean_or_none(marked),
            f"marked_{lead}h_before_interval": share_interval(marked, early["storm"]),
        }
    return skill
