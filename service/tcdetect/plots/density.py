"""Where cyclones pass, and where they form."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from tcdetect.area import Area
from tcdetect.plots.basemap import draw_land, map_canvas
from tcdetect.plots.canvas import joined, name_panel
from tcdetect.plots.palette import MISSING_COLOUR
from tcdetect.products.climatology.census import Census, count_unit
from tcdetect.products.climatology.densities import Edges, cell_edges, density

_UNSCORED = ListedColormap([f"{MISSING_COLOUR}70"])


def density_figure(censuses: list[Census], area: Area, cell_degrees: float, genesis: bool) -> Figure:
    title = "Genesis density" if genesis else "Track density"
    canvas = map_canvas(title, joined(*(census.describe() for census in censuses)), area, len(censuses))
    edges = cell_edges(area, cell_degrees)
    grids = [density(census, area, edges, genesis) for census in censuses]
    highest = max(np.nanmax(grid) for grid in grids) or 1
    for axes, census, grid in zip(canvas.panels, censuses, grids, strict=True):
        draw_land(axes, area)
        shade_unscored(axes, edges, grid)
        cells = axes.pcolormesh(
            *edges[::-1], np.where(grid > 0, grid, np.nan), cmap="YlOrRd", vmin=0, vmax=highest
        )
        if len(censuses) > 1:
            name_panel(axes, census.name)
    canvas.add_scale(cells, count_unit(censuses))
    what = "that reach cyclone strength in" if genesis else "that pass through"
    unscored = ". Brown cells were not scored" * any(np.isnan(grid).any() for grid in grids)
    canvas.add_caption(f"Cyclones {what} each {cell_degrees:g}° × {cell_degrees:g}° cell{unscored}")
    return canvas.figure


def shade_unscored(axes: Axes, edges: Edges, grid: np.ndarray) -> None:
    axes.pcolormesh(*edges[::-1], np.ma.masked_equal(np.isnan(grid), False), cmap=_UNSCORED)
