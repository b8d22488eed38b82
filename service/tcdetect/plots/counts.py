"""How many cyclones there are, by basin, month, year and grade."""

from calendar import month_abbr

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tcdetect.plots.census import Census, count_unit
from tcdetect.plots.palette import GRADE_LABELS
from tcdetect.plots.period import MONTH, YEAR
from tcdetect.plots.sheet import MUTED, RULE, Sheet, joined, name_panel
from tcdetect.storms.basins import BASINS, basin_of

_COLOURS = ("#2f7ed8", "#4b5567")
_BAR_SHARE = 0.8
_MOST_LABELS = 12


def count_tables(censuses: list[Census]) -> dict[str, pd.DataFrame]:
    """A table for each grouping, with a column for each census. What was not covered is missing."""
    counts = {census.name: _counts(census) for census in censuses}
    tables = {
        by: pd.DataFrame({name: counts[name][by] for name in counts}) for by in counts[censuses[0].name]
    }
    return tables | {"year": tables["year"].sort_index()}


def _counts(census: Census) -> dict[str, pd.Series]:
    cyclones = census.cyclones

    def tally(values: pd.Series | np.ndarray, labels: dict) -> pd.Series:
        return pd.Series(values).value_counts().reindex(list(labels), fill_value=0).rename(labels)

    months = {month: month_abbr[month] for month in range(1, 13)}
    years = {year: year for year in np.unique(census.times // YEAR).tolist()}
    basins = {code: name.replace(" North ", " ").replace(" ", "\n") for code, name in BASINS.items()}
    return {
        "basin": tally(basin_of(cyclones["lat"], cyclones["lon"]), basins) / census.samples(),
        "month": tally(cyclones["stamp"] // MONTH % 100, months)
        / [census.samples(month) for month in months],
        "year": tally(cyclones["stamp"] // YEAR, years)
        / [census.mean_members(census.times // YEAR == year) for year in years],
        "peak grade": tally(cyclones["grade"], dict(enumerate(GRADE_LABELS[1:], 1))) / census.samples(),
    }


def counts_figure(censuses: list[Census]) -> Figure:
    sheet = Sheet("Cyclone counts", joined(*(census.describe() for census in censuses)), (5.4, 2.5), 2, 2)
    for axes, (by, table) in zip(sheet.panels, count_tables(censuses).items(), strict=True):
        name_panel(axes, f"By {by}")
        axes.set_ylabel(count_unit(censuses), size=9, color=MUTED)
        _draw_bars(axes, table)
    sheet.add_legend(
        [Patch(color=c, label=census.name) for census, c in zip(censuses, _COLOURS, strict=False)]
    )
    return sheet.figure


def _draw_bars(axes: Axes, table: pd.DataFrame) -> None:
    width = _BAR_SHARE / table.shape[1]
    for index, name in enumerate(table):
        places = np.arange(len(table)) + (index + 0.5) * width - _BAR_SHARE / 2
        axes.bar(places, table[name], width, color=_COLOURS[index])
    labels = dict(enumerate(map(str, table.index)))
    axes.xaxis.set_major_locator(MaxNLocator(_MOST_LABELS + 1, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda place, _: labels.get(place, "")))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    # A lone bar would fill the panel.
    margin = max(0.6, 2 - len(table) / 2)
    axes.set(
        xlim=(-margin, len(table) - 1 + margin),
        ylim=(0, 1.08 * np.nanmax(table.to_numpy()) or 1),
        axisbelow=True,
    )
    axes.grid(axis="y", color=RULE, linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
