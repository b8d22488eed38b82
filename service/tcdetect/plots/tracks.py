"""Tracks on a map, coloured by grade."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tcdetect.area import Area
from tcdetect.plots.basemap import draw_land, map_canvas
from tcdetect.plots.canvas import INK, joined, name_panel
from tcdetect.plots.palette import GRADE_COLOURS, GRADE_LABELS
from tcdetect.products.climatology.census import Census
from tcdetect.sphere import wrap_longitude

# Up to this many tracks are labelled, and share a panel with the best tracks.
FEW_TRACKS = 15
# Agg refuses a line with too many strokes.
_SEGMENTS_IN_A_LINE = 10_000
_LABELS = ("not a cyclone", *GRADE_LABELS[1:])


def tracks_figure(censuses: list[Census], area: Area) -> Figure:
    most = max(census.points["track_id"].nunique() for census in censuses)
    few = max(census.points["storm"].nunique() for census in censuses) <= FEW_TRACKS
    subtitle = joined(*(census.describe() for census in censuses))
    canvas = map_canvas("Tracks", subtitle, area, 1 if few else len(censuses))
    width = float(np.clip(9 / max(most, 1) ** 0.45, 0.3, 2.6))
    for axes, census in zip(canvas.panels, censuses, strict=False):
        draw_land(axes, area)
        segments, grades = track_segments(census.points, area)
        for grade, colour in enumerate(GRADE_COLOURS):
            draw_segments(axes, segments[grades == grade], colour, width if grade else width / 2)
        if len(canvas.panels) > 1:
            name_panel(axes, census.name)

    key = [
        Line2D([], [], c=colour, lw=2.6, label=label)
        for colour, label in zip(GRADE_COLOURS, _LABELS, strict=True)
    ]
    if few:
        _label_starts(canvas.panels[0], censuses[0].points, area)
        whose = "storm" if censuses[0].storms is not None else "track"
        key.append(Line2D([], [], c=INK, ls="", marker="o", ms=4, label=f"start, with the {whose}'s number"))
        for observed in censuses[1:]:
            draw_segments(canvas.panels[0], track_segments(observed.points, area)[0], INK, 0.8)
            key.append(Line2D([], [], c=INK, lw=0.8, label="best track"))
    canvas.add_legend(key)
    return canvas.figure


def track_segments(points: pd.DataFrame, area: Area) -> tuple[np.ndarray, np.ndarray]:
    """(segment, end, lon and lat), and each segment's grade. One across the seam shows on both sides."""
    places = np.column_stack([area.unwrap(points["lon"]), points["lat"]])
    tracks, grades = points["track_id"].to_numpy(), points["grade"].to_numpy()
    starts = np.flatnonzero(tracks[:-1] == tracks[1:])
    moves = places[starts + 1] - places[starts]
    crosses = np.abs(moves[:, 0]) > 180
    moves[:, 0] = wrap_longitude(moves[:, 0])
    leaving = np.stack([places[starts], places[starts] + moves], axis=1)
    arriving = np.stack([places[starts + 1] - moves, places[starts + 1]], axis=1)[crosses]
    return np.concatenate([leaving, arriving]), np.concatenate([grades[starts], grades[starts][crosses]])


def draw_segments(axes: Axes, segments: np.ndarray, colour: str, width: float) -> None:
    # One broken line draws many times faster than a collection of segments.
    broken = np.pad(segments, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
    for first in range(0, len(broken), _SEGMENTS_IN_A_LINE):
        lon, lat = broken[first : first + _SEGMENTS_IN_A_LINE].reshape(-1, 2).T
        line = Line2D(lon, lat, color=colour, linewidth=width, solid_capstyle="round", zorder=3)
        line.set_rasterized(len(broken) > _SEGMENTS_IN_A_LINE)
        axes.add_artist(line)


def _label_starts(axes: Axes, points: pd.DataFrame, area: Area) -> None:
    starts = points.sort_values("stamp").drop_duplicates("storm").dropna(subset="storm")
    lon = area.unwrap(starts["lon"])
    axes.scatter(lon, starts["lat"], 16, INK, zorder=4)
    for name, place in zip(starts["storm"], zip(lon, starts["lat"], strict=True), strict=True):
        axes.annotate(
            str(name), place, (4, 5), textcoords="offset points", size=9, color=INK, parse_math=False
        )
