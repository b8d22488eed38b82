"""A climatology's figures, at the width of a journal's page."""

from calendar import month_abbr
from math import ceil
from textwrap import fill
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from tcdetect.plots.basemap import draw_land, frame_map
from tcdetect.plots.canvas import INK, MUTED, RULE
from tcdetect.plots.density import shade_unscored
from tcdetect.products.climatology.results import Climatology
from tcdetect.products.climatology.tally import ALL
from tcdetect.storms.basins import BASINS

_WIDTH_INCHES, _POINTS = 7.2, 8
_LETTERS_AN_INCH = 15
# Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^Dv"
_ACE = "ACE (10⁴ kt²)"
_AMOUNTS = {"storms": "Storms", "hurricanes": "Hurricanes", "storm_days": "Storm days", "ace": _ACE}
_DENSITIES = {"track": "Storms crossing", "genesis": "Storms forming in", "ace": f"{_ACE} in"}
_PERIODS = {"per_year": "a year", "in_period": "in the period"}
_CORRELATION_TICKS = (0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99)


def climatology_figures(climatology: Climatology) -> dict[str, Figure]:
    """Draw a climatology.

    Args:
        climatology: As `tcdetect.products.storm_climatology` gives it.

    Returns:
        Matplotlib figures by name: `basins`, `seasons`, `years`, `track-density`, `genesis-density` and
        `ace-density`, each density's `-difference`, and `taylor`. One that would be empty is left out.

    Examples:
        >>> from pathlib import Path
        >>> from tcdetect.products import storm_climatology
        >>> _ = Path("found.csv").write_text("track_id,time,lat,lon,wind\\nA,2001-09-01 06:00,15,140,100")
        >>> figures = climatology_figures(storm_climatology("found.csv", start="2001", end="2001"))
        >>> figures["track-density"].savefig("tracks.pdf")
    """
    figures = {"basins": _basins(climatology), "seasons": _seasons(climatology), "years": _years(climatology)}
    for key in _DENSITIES:
        figures[f"{key}-density"] = _densities(climatology, key)
        figures[f"{key}-density-difference"] = _differences(climatology, key)
    figures["taylor"] = _taylor(climatology)
    return {name: _finished(figure) for name, figure in figures.items() if figure}


def _basins(climatology: Climatology) -> Figure:
    basins, styles = _active_basins(climatology), _styles(climatology)
    summary = climatology.summary.set_index(["run", "metric", "basin"]).sort_index()
    tables = {
        label: {
            run: summary.loc[run, f"{name}_{period}"].reindex(basins)
            for run, period in _periods(climatology).items()
        }
        for name, label in _AMOUNTS.items()
    }
    tables = {
        label: runs for label, runs in tables.items() if any(t["value"].notna().any() for t in runs.values())
    }
    figure, panels = _grid(len(tables), 2, 1.9)
    width = 0.8 / len(styles)
    for axes, (label, runs) in zip(panels, tables.items(), strict=True):
        for place, (run, table) in enumerate(runs.items()):
            x = np.arange(len(basins)) + (place + 0.5) * width - 0.4
            axes.bar(x, table["value"], width, color=styles[run]["color"], alpha=0.65)
            axes.vlines(x, table["low"], table["high"], INK, linewidth=0.8)
            missing = x[table["value"].isna()]
            axes.plot(
                missing,
                missing * 0 + 0.04,
                "x",
                c=styles[run]["color"],
                ms=4,
                transform=axes.get_xaxis_transform(),
            )
        axes.set_xticks(range(len(basins)), basins)
        axes.set_xlim(-0.7, len(basins) - 0.3)
        _chart(axes, f"{label} {_period_text(climatology)}")
    return _with_legend(figure, styles)


def _seasons(climatology: Climatology) -> Figure:
    basins, styles = _active_basins(climatology), _styles(climatology)
    basins = [ALL, *basins] if len(basins) > 1 else basins
    figure, panels = _grid(len(basins), 4 if len(basins) > 4 else 2, 1.7)
    for axes, basin in zip(panels, basins, strict=True):
        for run, series in climatology.by_month["storms"].xs(basin, level="basin").groupby("run", sort=False):
            axes.plot(range(1, 13), series, **styles[run])
        axes.set_xticks(range(1, 13), [month[0] for month in month_abbr[1:]])
        axes.set_xlim(0.5, 12.5)
        _chart(axes, BASINS.get(basin, "All basins").replace(" North ", " "))
    figure.supylabel(f"Storms forming, {_period_text(climatology)}")
    return _with_legend(figure, styles)


def _years(climatology: Climatology) -> Figure | None:
    table, styles = climatology.by_year.xs(ALL, level="basin").reset_index("year"), _styles(climatology)
    years = table["year"].groupby("run")
    if years.size().max() < 2:
        return None
    are_far_apart = np.ptp(table["year"]) > 4 * (years.max() - years.min() + 1).sum()
    if are_far_apart:
        table["year"] -= years.transform("min") - 1
    names = [name for name in ("storms", "ace") if table[name].notna().any()] or ["storms"]
    figure, panels = _grid(len(names), 1, 1.7)
    span = np.arange(table["year"].min(), table["year"].max() + 1)
    for axes, name in zip(panels, names, strict=True):
        for run, rows in table.groupby("run", sort=False):
            axes.plot(span, rows.set_index("year")[name].reindex(span), **styles[run])
        axes.xaxis.set(major_locator=MaxNLocator(integer=True), major_formatter="{x:.0f}")
        axes.set_xlim(span[0] - 0.5, span[-1] + 0.5)
        _chart(axes, _AMOUNTS[name])
    panels[-1].set_xlabel("Year of the run" if are_far_apart else "Year of genesis")
    return _with_legend(figure, styles)


def _densities(climatology: Climatology, key: str) -> Figure | None:
    grids = climatology.densities[f"{key}_density"]
    return _maps(climatology, grids, grids["run"].to_numpy().tolist(), key, is_difference=False)


def _differences(climatology: Climatology, key: str) -> Figure | None:
    if not climatology.comparisons:
        return None
    titles = [
        f"{each.run} − {each.reference}" + f" (different {', '.join(each.unlike)})" * bool(each.unlike)
        for each in climatology.comparisons
    ]
    return _maps(
        climatology, climatology.densities[f"{key}_density_difference"], titles, key, is_difference=True
    )


def _maps(
    climatology: Climatology, grids: xr.DataArray, titles: list[str], key: str, is_difference: bool
) -> Figure | None:
    shown = [
        (title, grid) for title, grid in zip(titles, grids.to_numpy(), strict=True) if np.isfinite(grid).any()
    ]
    if not shown:
        return None
    area, maps = climatology.area, climatology.densities
    columns = 1 if area.width > 2.2 * area.height else min(len(shown), 2)
    inches_per_degree = min((_WIDTH_INCHES / columns - 0.7) / area.width, 3.2 / area.height)
    figure, panels = _grid(len(shown), columns, area.height * inches_per_degree + 0.5)
    figure.set_figheight(figure.get_figheight() + 0.15)
    figure.set_layout_engine("compressed")
    highest = max(np.nanmax(abs(grid)) for _, grid in shown) or 1
    colours: dict[str, Any] = {
        "cmap": "RdBu_r" if is_difference else "YlOrRd",
        "norm": Normalize(-highest * is_difference, highest),
    }
    lat, lon = (np.unique(maps[f"{axis}_bounds"].round(9)) for axis in ("lat", "lon"))
    for axes, (title, grid) in zip(panels, shown, strict=True):
        frame_map(axes, area, 1.2 * inches_per_degree)
        axes.set_aspect("equal")
        draw_land(axes, area)
        for shift in area.shifts(-180, 180):
            shade_unscored(axes, (lat, lon + shift), grid)
            cells = axes.pcolormesh(lon + shift, lat, np.where(abs(grid) > 1e-9, grid, np.nan), **colours)
        _title(axes, title, _WIDTH_INCHES / columns - 0.7)
    size = f"{lat[1] - lat[0]:g}°"
    label = f"{_DENSITIES[key]} each {size} × {size} cell, {_period_text(climatology)}"
    bar = figure.colorbar(cells, ax=panels, location="bottom", shrink=0.55, aspect=35, pad=0.02, fraction=0.3)
    bar.set_label(label + ": difference" * is_difference)
    return figure


def _taylor(climatology: Climatology) -> Figure | None:
    """The angle is the correlation of the track densities, and the radius their ratio of deviations."""
    whole = climatology.summary[climatology.summary["basin"] == ALL]
    table = whole.pivot(index="run", columns="metric", values="value")
    table = table.reindex(columns=["track_spatial_correlation", "track_deviation_ratio"]).dropna()
    if table.empty:
        return None
    has_negatives = (table.iloc[:, 0] < 0).any()
    widest, furthest = np.pi if has_negatives else np.pi / 2, max(1.5, 1.15 * table.iloc[:, 1].max())
    figure = Figure((_WIDTH_INCHES if has_negatives else 5, 4.6), layout="constrained")
    axes = figure.add_subplot(projection="polar")
    ticks = np.array([0, *_CORRELATION_TICKS, *(-tick for tick in _CORRELATION_TICKS if has_negatives)])
    axes.set_xticks(np.arccos(ticks), [f"{tick:g}" for tick in ticks])
    axes.set(xlim=(0, widest), ylim=(0, furthest))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.grid(color=RULE, linewidth=0.6)
    turn = np.linspace(0, np.pi, 90)
    for error in MaxNLocator(6, steps=[1, 2.5, 5, 10]).tick_values(0, furthest)[1:]:
        arc = 1 + error * np.exp(1j * turn)
        axes.plot(np.angle(arc), abs(arc), c=MUTED, lw=0.6, ls=":")
        if np.angle(label := arc[55]) < widest and abs(label) < furthest:
            axes.text(np.angle(label), abs(label), f"{error:g}", c=MUTED, size=7, ha="right", va="bottom")
    axes.plot(turn, np.ones(len(turn)), c=INK, lw=0.7, ls="--")
    styles = _styles(climatology)
    styles = {run: styles[run] | {"ls": "", "ms": 7} for run in styles if run in table.index}
    for run, style in styles.items():
        axes.plot(
            np.arccos(table.loc[run].iloc[0].clip(-1, 1)), table.loc[run].iloc[1], clip_on=False, **style
        )
    styles["Observed"] = {"color": INK, "marker": "*", "ms": 10, "ls": ""}
    axes.plot(0, 1, clip_on=False, **styles["Observed"])
    axes.text(
        widest / 2,
        1.17 * furthest,
        "Correlation",
        rotation=np.degrees(widest / 2) - 90,
        ha="center",
        va="center",
    )
    below: dict[str, Any] = {
        "xycoords": "data",
        "textcoords": "offset points",
        "ha": "center",
        "annotation_clip": False,
    }
    axes.annotate(
        "Standard deviation of track density, over the observed",
        (0, furthest / 2 * (not has_negatives)),
        (0, -30),
        **below,
    )
    return _with_legend(figure, styles)


def _active_basins(climatology: Climatology) -> list[str]:
    formed = set(climatology.storms["basin"])
    return [basin for basin in BASINS if basin in formed] or [ALL]


def _periods(climatology: Climatology) -> dict[str, str]:
    return climatology.densities["period"].to_series().to_dict()


def _period_text(climatology: Climatology) -> str:
    return " or ".join(_PERIODS[period] for period in dict.fromkeys(_periods(climatology).values()))


def _styles(climatology: Climatology) -> dict[str, dict]:
    """Best tracks are black, and then grey."""
    observed = list(dict.fromkeys(each.reference for each in climatology.comparisons if each.kind == "bias"))
    styles = {}
    for place, run in enumerate(climatology.origins):
        colour = (
            str(0.7 * observed.index(run) / len(observed))
            if run in observed
            else _COLOURS[place % len(_COLOURS)]
        )
        styles[run] = {"color": colour, "marker": _MARKERS[place % len(_MARKERS)], "ms": 3, "lw": 1.1}
    return styles


def _grid(panels: int, columns: int, row_inches: float) -> tuple[Figure, list[Axes]]:
    columns = min(columns, panels)
    rows = ceil(panels / columns)
    figure = Figure((_WIDTH_INCHES, rows * row_inches + 0.55), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(panels)]


def _chart(axes: Axes, title: str) -> None:
    _title(axes, title)
    axes.set(ylim=(0, max(1.08 * axes.dataLim.y1, 0) or 1), axisbelow=True)
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.grid(axis="y", color=RULE, linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)


def _title(axes: Axes, text: str, inches: float = _WIDTH_INCHES) -> None:
    place = axes.figure.axes.index(axes)
    letter = f"({chr(ord('a') + place)}) " if place < 26 else ""
    axes.set_title(fill(letter + text, int(inches * _LETTERS_AN_INCH)), loc="left", weight="bold", pad=4)


def _with_legend(figure: Figure, styles: dict[str, dict]) -> Figure:
    letters = int(figure.get_figwidth() * _LETTERS_AN_INCH)
    columns = max(letters // (max(map(len, styles)) + 8), 1)
    handles = [Line2D([], [], **style) for style in styles.values()]
    legend = figure.legend(
        handles, ["run"] * len(styles), loc="outside lower center", ncols=columns, frameon=False
    )
    # Matplotlib hides a label that begins with an underscore.
    for text, name in zip(legend.get_texts(), styles, strict=True):
        text.set_text(fill(name, letters - 10))
    return figure


def _finished(figure: Figure) -> Figure:
    for axes in figure.axes:
        axes.tick_params(labelsize=_POINTS - 0.5, length=2.5, color=MUTED)
        axes.spines[:].set(color=MUTED, linewidth=0.6)
    for text in figure.findobj(Text):
        # A run's name may hold dollar signs.
        text.set(parse_math=False, size=min(text.get_fontsize(), _POINTS))
    return figure
