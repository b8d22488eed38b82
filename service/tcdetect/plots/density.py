"""Where cyclones pass, and where they form."""

from math import ceil, floor

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tcdetect.plots.area import Area
from tcdetect.plots.basemap import draw_land, map_sheet
from tcdetect.plots.census import Census, count_unit
from tcdetect.plots.sheet import joined, name_panel


def density_figure(censuses: list[Census], area: Area, cell_degrees: float, genesis: bool) -> Figure:
    title = "Genesis density" if genesis else "Track density"
    sheet = map_sheet(title, joined(*(census.describe() for census in censuses)), area, len(censuses))
    edges = cell_edges(area, cell_degrees)
    grids = [density(census, area, edges, genesis) for census in censuses]
    highest = max(grid.max() for grid in grids) or 1
    for axes, census, grid in zip(sheet.panels, censuses, grids, strict=True):
        draw_land(axes, area)
        cells = axes.pcolormesh(
            *edges[::-1], np.ma.masked_equal(grid, 0), cmap="YlOrRd", vmin=0, vmax=highest
        )
        if len(censuses) > 1:
            name_panel(axes, census.name)
    sheet.add_scale(cells, count_unit(censuses))
    what = "that reach cyclone strength in" if genesis else "that pass through"
    sheet.add_caption(f"Cyclones {what} each {cell_degrees:g}° × {cell_degrees:g}° cell")
    return sheet.figure


def cell_edges(area: Area, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    """Latitudes and longitudes at whole multiples of the cell."""
    lat, lon = (
        np.arange(floor(low / degrees), ceil(high / degrees) + 1) * degrees
        for low, high in (area[:2], area[2:])
    )
    return lat, lon


def density(census: Census, area: Area, edges: tuple[np.ndarray, np.ndarray], genesis: bool) -> np.ndarray:
    """A cyclone counts once in each cell, so that neither its speed nor the time step matters."""
    points = census.cyclones.reset_index() if genesis else census.points[census.points["grade"] > 0]
    rows = np.digitize(points["lat"], edges[0][1:-1])
    columns = np.digitize(area.unwrap(points["lon"]), edges[1][1:-1])
    visits = pd.DataFrame({"track": points["track_id"], "row": rows, "column": columns}).drop_duplicates()
    counts = np.zeros([len(edge) - 1 for edge in edges])
    np.add.at(counts, (visits["row"], visits["column"]), 1)
    return counts / census.samples()
