"""Means over years, with Student's 95% intervals. Each year of each member is one sample."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from tcdetect.calendars import STAMP_YEAR, YEAR_IN_DAYS
from tcdetect.products.climatology.census import Census
from tcdetect.products.climatology.tally import AMOUNTS, MEANS, Tally

_NEED_WINDS = ("hurricanes", "ace", "peak_wind_latitude", "ace_per_storm")
_FEWEST_SAMPLES = 2


def estimates(tally: Tally) -> pd.DataFrame:
    """`value`, `variance` and degrees of `freedom`, by basin and metric."""
    weighted, weights = tally.weighted, tally.weighted["storms"].to_numpy()
    values, shares = {}, []
    for basin, held in tally.basins.items():
        count = weights[held].sum()
        for metric in (*AMOUNTS, *MEANS):
            share = weighted[metric].to_numpy() * held
            value = share.sum() if tally.has_winds or metric not in _NEED_WINDS else np.nan
            if metric in MEANS:
                # To first order, a storm moves a mean by its distance from it.
                value = value / count if count else np.nan
                share = (share - value * weights * held) / (count if held.sum() > 1 else np.nan)
            values[basin, metric] = value
            shares.append(share)
    table = pd.DataFrame({"value": values}).rename_axis(["basin", "metric"])
    # The number of years and members, averaged over the seasons and places of the storms.
    samples = round(weights.sum() / (weights**2).sum(), 9) if len(weights) else 0
    if samples < _FEWEST_SAMPLES:
        return table.assign(variance=np.nan, freedom=np.nan)
    squares = _squared_anomalies(tally.census, np.column_stack(shares), weights)
    return table.assign(variance=squares * samples / (samples - 1), freedom=samples - 1)


def difference(run: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """Of two tables of `estimates`, taken as independent, with Welch's degrees of freedom."""
    run, reference = run.align(reference, join="inner")
    variance = run["variance"] + reference["variance"]
    freedom = variance**2 / sum(side["variance"] ** 2 / side["freedom"] for side in (run, reference))
    value = run["value"] - reference["value"]
    return pd.DataFrame({"value": value, "variance": variance, "freedom": freedom.mask(variance == 0, 1)})


def with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """`value`, `low` and `high`."""
    reach = stdtrit(table["freedom"], 0.975) * np.sqrt(table["variance"])
    return table[["value"]].assign(low=table["value"] - reach, high=table["value"] + reach)


def _squared_anomalies(census: Census, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each sample's share of the totals, less what the days and places that it covers would usually give.

    `shares` are by storm and total. So a year that lacks a season is no quiet year.
    """
    cyclones, exposure = census.cyclones, census.exposure
    years = cyclones["stamp"].to_numpy() // STAMP_YEAR
    member = pd.factorize(cyclones["member"])[0] if "member" in cyclones else np.zeros(len(years), int)
    most = pd.Series(exposure.patterns.max(axis=(1, 2))[exposure.pattern_of_day])
    squares = np.zeros(shares.shape[1])
    for year, members in most.groupby(exposure.days // YEAR_IN_DAYS).max().items():
        active, row = np.unique(member[years == year], return_inverse=True)
        sums = np.zeros((max(members, len(active)), shares.shape[1]))
        np.add.at(sums, row, shares[years == year])
        usual = (census.members_by_year[year] * weights) @ shares / len(sums)
        squares += ((sums - usual) ** 2).sum(axis=0)
    return squares
