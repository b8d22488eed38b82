"""Panels of latitude and longitude, with coastlines."""

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MultipleLocator

from tcdetect.area import Area
from tcdetect.plots.canvas import Canvas
from tcdetect.plots.coastlines import coastlines
from tcdetect.sphere import wrap_longitude

_WIDEST_INCHES, _TALLEST_INCHES = 14.0, 6.4
_TICK_DEGREES = (1, 2, 5, 10, 20, 30)
_TICK_INCHES = 0.7


def map_canvas(title: str, subtitle: str, area: Area, panels: int = 1, pairs: bool = False) -> Canvas:
    """Wide maps are stacked, and others stand side by side. With `pairs`, each panel has a second one."""
    rows, columns = (panels, 1) if area.width > 2 * area.height else (1, panels)
    if pairs:
        rows, columns = (2 * panels, 1) if area.width > 3 * area.height else (panels, 2)
    inches_per_degree = min(_WIDEST_INCHES / columns / area.width, _TALLEST_INCHES / rows**0.5 / area.height)
    canvas = Canvas(
        title, subtitle, (area.width * inches_per_degree, area.height * inches_per_degree), rows, columns
    )
    for axes in canvas.panels:
        frame_map(axes, area, inches_per_degree)
    return canvas


def frame_map(axes: Axes, area: Area, inches_per_degree: float) -> None:
    tick = next((degrees for degrees in _TICK_DEGREES if degrees * inches_per_degree >= _TICK_INCHES), 60)
    axes.set(xlim=(area.west, area.east), ylim=(area.south, area.north))
    axes.xaxis.set(major_locator=MultipleLocator(tick), major_formatter=lambda x, _: angle_text(x, "WE"))
    axes.yaxis.set(
        major_locator=MultipleLocator(min(tick, 30)), major_formatter=lambda y, _: angle_text(y, "SN")
    )
    axes.grid(color="#8895a8", alpha=0.25, linewidth=0.5)


def angle_text(degrees: float, hemispheres: str) -> str:
    """`hemispheres` is "SN" or "WE"."""
    degrees = round(float(wrap_longitude(degrees)), 1)
    return f"{abs(degrees):g}°{hemispheres[degrees > 0] if degrees % 180 else ''}"


def draw_coasts(axes: Axes, area: Area, colour: str) -> None:
    axes.add_collection(LineCollection(coastlines(area), colors=colour, linewidths=0.55, zorder=2))


def draw_land(axes: Axes, area: Area) -> None:
    """Pale land under the data, and its outline above."""
    land = Path.make_compound_path(*(Path(ring, closed=True) for ring in coastlines(area)))
    axes.add_artist(PathPatch(land, facecolor="#eceae4", linewidth=0, zorder=0))
    draw_coasts(axes, area, "#7d8591")
