"""How many cyclones there are, by basin, month, year and grade."""

from calendar import month_abbr
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike

from tcdetect.calendars import STAMP_MONTH
from tcdetect.plots.canvas import MUTED, RULE, Canvas, joined, name_panel
from tcdetect.plots.palette import GRADE_LABELS
from tcdetect.products.climatology.census import Census, count_unit
from tcdetect.storms.basins import BASINS, basin_of

_COLOURS = ("#2f7ed8", "#4b5567")
_BAR_SHARE = 0.8
_MOST_LABELS = 12
_UNSCORED: dict[str, Any] = {"ls": "", "marker": "x", "ms": 5}


def count_tables(censuses: list[Census]) -> dict[str, pd.DataFrame]:
    """A table for each grouping, with a column for each census. What was not covered is missing."""
    counts = {census.name: _counts(census) for census in censuses}
    tables = {
        by: pd.DataFrame({name: counts[name][by] for name in counts}) for by in counts[censuses[0].name]
    }
    years = tables["year"].index
    return tables | {"year": tables["year"].reindex(range(years.min(), years.max() + 1))}


def _counts(census: Census) -> dict[str, pd.Series]:
    cyclones, days = census.cyclones, census.exposure.days
    weights = census.weights(cyclones)

    def tally(values: ArrayLike, labels: dict, covered: ArrayLike) -> pd.Series:
        sums = pd.Series(weights).groupby(np.asarray(values)).sum().reindex(list(labels), fill_value=0.0)
        return sums.where(np.isin(list(labels), covered)).rename(labels)

    months = {month: month_abbr[month] for month in range(1, 13)}
    basins = {code: name.replace(" North ", " ").replace(" ", "\n") for code, name in BASINS.items()}
    grades = dict(enumerate(GRADE_LABELS[1:], 1))
    return {
        "basin": tally(
            basin_of(cyclones["lat"], cyclones["lon"]), basins, basin_of(*census.exposure.places())
        ),
        "month": tally(cyclones["stamp"] // STAMP_MONTH % 100, months, days // 100 % 100),
        "year": census.by_year(pd.DataFrame({"count": 1}, cyclones.index))["count"],
        "peak grade": tally(cyclones["grade"], grades, list(grades)),
    }


def counts_figure(censuses: list[Census]) -> Figure:
    canvas = Canvas("Cyclone counts", joined(*(census.describe() for census in censuses)), (5.4, 2.5), 2, 2)
    for axes, (by, table) in zip(canvas.panels, count_tables(censuses).items(), strict=True):
        name_panel(axes, f"By {by}")
        axes.set_ylabel(count_unit(censuses), size=9, color=MUTED)
        _draw_bars(axes, table)
    key = [Patch(color=c, label=census.name) for census, c in zip(censuses, _COLOURS, strict=False)]
    canvas.add_legend([*key, Line2D([], [], c=MUTED, label="not covered, or too little", **_UNSCORED)])
    return canvas.figure


def _draw_bars(axes: Axes, table: pd.DataFrame) -> None:
    width = _BAR_SHARE / table.shape[1]
    for index, name in enumerate(table):
        places = np.arange(len(table)) + (index + 0.5) * width - _BAR_SHARE / 2
        axes.bar(places, table[name], width, color=_COLOURS[index])
        missing = places[table[name].isna()]
        heights = np.full(len(missing), 0.03)
        axes.plot(missing, heights, c=_COLOURS[index], transform=axes.get_xaxis_transform(), **_UNSCORED)
    labels = dict(enumerate(map(str, table.index)))
    axes.xaxis.set_major_locator(MaxNLocator(_MOST_LABELS + 1, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda place, _: labels.get(place, "")))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    # A lone bar would fill the panel.
    margin = max(0.6, 2 - len(table) / 2)
    top = 1.08 * table.fillna(0).to_numpy().max() or 1
    axes.set(xlim=(-margin, len(table) - 1 + margin), ylim=(0, top), axisbelow=True)
    axes.grid(axis="y", color=RULE, linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
