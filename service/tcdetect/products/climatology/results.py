"""What a climatology holds."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd
import xarray as xr

from tcdetect.area import Area
from tcdetect.products.climatology.tally import Tally


@dataclass(frozen=True)
class Comparison:
    """`run` less `reference`, which are best tracks for a bias and the first run for a change."""

    kind: Literal["bias", "change"]
    run: str
    reference: str
    run_period: str
    reference_period: str
    same_days: bool = False
    unlike: tuple[str, ...] = ()  # what differs in their making, such as the model

    def caution(self) -> str:
        if not self.unlike:
            return ""
        return (
            f"{self.run} and {self.reference} differ in their {' and '.join(self.unlike)}, so the change "
            "between them is not of climate alone."
        )


Pair = tuple[Comparison, Tally, Tally]


@dataclass(frozen=True)
class Climatology:
    """The tables and maps of `storm_climatology`.

    Attributes:
        storms: A row for each storm of each run, as in storms.csv.
        summary: `run`, `basin`, `metric`, `value`, `low` and `high`, as in summary.csv.
        densities: Track, genesis and ACE densities by run, and their differences, as in densities.nc.
        by_month: Storms, storm days, ACE and the latitude of peak wind, by run, basin and month of genesis.
        by_year: The same by year of genesis, for one member.
        origins: For each run's name, its source and period, and the model, rules and inputs that made it.
        comparisons: Which runs were compared, over what, and in what their making differs.
        area: The narrowest that shows all that was scored.
        warnings: What to know before the results are used.
    """

    storms: pd.DataFrame
    summary: pd.DataFrame
    densities: xr.Dataset
    by_month: pd.DataFrame
    by_year: pd.DataFrame
    origins: dict[str, dict[str, str]]
    comparisons: list[Comparison]
    area: Area
    warnings: list[str]
