"""How well a run follows best tracks in space, through the seasons and from year to year.

The measures are those of CyMeP (Zarzycki, Ullrich and Reed 2021) that need no pressure.
"""

import numpy as np
import pandas as pd

from tcdetect.area import Area
from tcdetect.products.climatology.densities import intensity_grids
from tcdetect.products.climatology.tally import ALL, Tally
from tcdetect.storms.basins import basin_of

_AREA = Area(-90, 90, 0, 360)
_EDGES = (np.arange(-90.0, 95, 8), np.arange(0.0, 361, 8))
_LAT, _LON = np.meshgrid(*(edges[:-1] + 4 for edges in _EDGES), indexing="ij")
# CyMeP's track density counts 6-hourly points, as storm days do.
_PATTERNS = {"track": "storm_days", "genesis": "genesis", "ace": "ace", "peak_wind": "peak_wind"}
_FEWEST_PAIRS = 5
# The variance of Fisher's z for a rank correlation is this over n - 3 (Fieller, Hartley and Pearson 1957).
_RANK_VARIANCE = 1.06


def correlations(run: Tally, observed: Tally, same_years: bool) -> pd.DataFrame:
    """`value`, `low` and `high`, by basin and metric."""
    found: dict[tuple[str, str], dict[str, float]] = {}
    grids = [intensity_grids(tally, _AREA, _EDGES) for tally in (run, observed)]
    for basin in (basin for basin in run.basins if basin in observed.basins):
        cells = (basin_of(_LAT, _LON) == basin) | (basin == ALL)
        for name, key in _PATTERNS.items():
            correlation, ratio = _pattern(*(np.where(cells, grid[key], np.nan) for grid in grids))
            found[basin, f"{name}_spatial_correlation"] = {"value": correlation}
            if name == "track":
                found[basin, "track_deviation_ratio"] = {"value": ratio}
        for name in run.by_month:
            seasons, years = (
                _ranked(own.loc[basin][name], others.loc[basin][name])
                for own, others in ((run.by_month, observed.by_month), (run.by_year, observed.by_year))
            )
            # Neighbouring months are not independent, so they give no interval.
            found[basin, f"{name}_seasonal_correlation"] = {"value": seasons["value"]}
            found[basin, f"{name}_interannual_correlation"] = years if same_years else {"value": np.nan}
    table = pd.DataFrame(list(found.values()), pd.MultiIndex.from_tuples(found, names=["basin", "metric"]))
    return table.reindex(columns=["value", "low", "high"])


def _pattern(own: np.ndarray, observed: np.ndarray) -> tuple[float, float]:
    """Pearson's correlation and the ratio of standard deviations, weighted by area."""
    both = np.isfinite(own + observed)
    if both.sum() < _FEWEST_PAIRS:
        return np.nan, np.nan
    weights = np.cos(np.radians(_LAT[both])).clip(min=0)
    (variance, covariance), (_, observed_variance) = np.cov(own[both], observed[both], aweights=weights)
    if not (np.ptp(own[both]) and np.ptp(observed[both])):
        return np.nan, np.nan
    return covariance / np.sqrt(variance * observed_variance), np.sqrt(variance / observed_variance)


def _ranked(own: pd.Series, observed: pd.Series) -> dict[str, float]:
    """Spearman's correlation, and its 95% interval."""
    # Sums of weights that should tie may differ in their last bits.
    pairs = pd.concat([own, observed], axis=1).dropna().round(9)
    if len(pairs) < _FEWEST_PAIRS:
        return {"value": np.nan}
    value = pairs.corr("spearman").iloc[0, 1]
    z, reach = (
        np.arctanh(np.clip(value, -1 + 1e-12, 1 - 1e-12)),
        1.96 * (_RANK_VARIANCE / (len(pairs) - 3)) ** 0.5,
    )
    return {"value": value, "low": np.tanh(z - reach), "high": np.tanh(z + reach)}
