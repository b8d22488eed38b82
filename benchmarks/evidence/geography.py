"""The share of real positions that geography would lose, by latitude."""

import numpy as np
import pandas as pd

from benchmarks.evidence.scored import Scored
from benchmarks.pages import table
from tcdetect.evaluation.best_tracks import read_best_tracks
from tcdetect.evaluation.curves import rank_patches
from tcdetect.lattice import MAX_LATITUDE
from tcdetect.outputs import CYCLONE, PRECURSOR
from tcdetect.storms.geography import fixes_by_stage, usualness, weighed_score

LAST_FITTED_YEAR = 2010
_BAND_DEGREES = 5


def geography_losses(bundles: list[Scored]) -> str:
    best = read_best_tracks(bundles[0].data / "best-tracks-1980-2024.csv")
    fixes = {
        stage: rows[rows["time"].dt.year > LAST_FITTED_YEAR] for stage, rows in fixes_by_stage(best).items()
    }
    precursors, cyclones = fixes[PRECURSOR], fixes[CYCLONE]
    lost = {
        "Precursors lost": (precursors, weighed_score(precursors.assign(probability=1.0), PRECURSOR) == 0),
        "Cyclones lost, at the threshold": (cyclones, lost_share(cyclones, np.array([0.5]), 0.5)),
    }
    for scored in bundles:
        threshold = scored.bundle.manifest.thresholds.cyclone_probability
        rankings = [
            rank_patches(*scored.patches(f"storms/{path.stem}")) for path in scored.files("storms/*-val")
        ]
        found = np.concatenate([ranking["cyclone_probability"].targets for ranking in rankings])
        lost[f"Cyclones lost, `{scored.model}`"] = (
            cyclones,
            lost_share(cyclones, found[found >= threshold], threshold),
        )

    def cells(low: float, high: float) -> list[str]:
        parts = [
            shares[(rows["lat"].abs() >= low) & (rows["lat"].abs() < high)] for rows, shares in lost.values()
        ]
        return [f"{part.mean():.1%} of {len(part):,}" if len(part) else "none" for part in parts]

    *lows, last = range(0, int(MAX_LATITUDE), _BAND_DEGREES)
    bands = [(low, low + _BAND_DEGREES) for low in lows] + [(last, np.inf)]
    rows = [[f"{low}° to {low + _BAND_DEGREES}°", *cells(low, high)] for low, high in bands]
    return table(["From the equator", *lost], [*rows, ["All", *cells(0, np.inf)]])


def lost_share(fixes: pd.DataFrame, probabilities: np.ndarray, threshold: float) -> np.ndarray:
    """For each position, the share of these probabilities that its weight takes below the threshold."""
    is_unusual = usualness(CYCLONE, fixes["lat"], fixes["lon"], fixes["time"]) < 1
    unusual, shares = fixes[is_unusual], np.zeros(len(fixes))
    weighed = [weighed_score(unusual.assign(cyclone_probability=p), CYCLONE) for p in probabilities]
    shares[is_unusual] = np.mean(np.array(weighed) < threshold, axis=0)
    return shares
