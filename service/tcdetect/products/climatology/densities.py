"""Cyclones by cell of latitude and longitude."""

from math import ceil, floor

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tcdetect.area import Area
from tcdetect.products.climatology.census import Census
from tcdetect.sphere import wrap_longitude


def cell_edges(area: Area, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    """Latitudes and longitudes at whole multiples of the cell."""
    lat, lon = (
        np.arange(floor(low / degrees), ceil(high / degrees) + 1) * degrees
        for low, high in (area[:2], area[2:])
    )
    return lat, lon


def density(census: Census, area: Area, edges: tuple[np.ndarray, np.ndarray], genesis: bool) -> np.ndarray:
    """A cyclone counts once in each cell that it crosses, whatever its speed or the time step.

    A cell that was never scored is NaN.
    """
    points = census.cyclones.reset_index() if genesis else census.seen(_crossings(census.paths, area, edges))
    rows, columns = _cells(points["lat"], points["lon"], area, edges)
    visits = points.assign(row=rows, column=columns).drop_duplicates(["track_id", "row", "column"])
    lat, lon = np.meshgrid(*((edge[1:] + edge[:-1]) / 2 for edge in edges), indexing="ij")
    scored = census.exposure.contains(lat, lon)
    scored[_cells(*census.exposure.places(), area, edges)] = scored[rows, columns] = True
    counts = np.where(scored, 0.0, np.nan)
    np.add.at(counts, (visits["row"], visits["column"]), census.weights(visits))
    return counts


def _cells(
    lat: ArrayLike, lon: ArrayLike, area: Area, edges: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    return np.digitize(np.asarray(lat), edges[0][1:-1]), np.digitize(area.unwrap(lon), edges[1][1:-1])


def _crossings(paths: pd.DataFrame, area: Area, edges: tuple[np.ndarray, np.ndarray]) -> pd.DataFrame:
    """The points of cyclones, and one more in each cell on the straight way from one to the next."""
    is_cyclone = paths["grade"].to_numpy() > 0
    start = np.column_stack([paths["lat"], area.unwrap(paths["lon"])])
    goes_on = paths["goes_on"].to_numpy() & np.roll(is_cyclone, -1)
    moves = (np.roll(start, -1, axis=0) - start) * goes_on[:, None]
    moves[:, 1] = wrap_longitude(moves[:, 1])
    paths, start, moves = paths[is_cyclone], start[is_cyclone], moves[is_cyclone]

    # Each leg is cut where it meets an edge, at a share of its length.
    legs, shares = [np.arange(len(paths))] * 2, [np.zeros(len(paths)), np.ones(len(paths))]
    for axis, edge in enumerate(edges):
        edge = np.unique(edge[:, None] + [-360, 0, 360]) if axis else edge
        low, high = np.sort([start[:, axis], start[:, axis] + moves[:, axis]], axis=0)
        first = np.asarray(edge.searchsorted(low, "right"))
        leg = np.repeat(legs[0], (edge.searchsorted(high) - first).clip(min=0))
        met = edge[first[leg] + np.arange(len(leg)) - leg.searchsorted(leg)]
        legs.append(leg)
        shares.append((met - start[leg, axis]) / moves[leg, axis])
    cuts = pd.DataFrame({"leg": np.concatenate(legs), "share": np.concatenate(shares).round(9)})
    cuts = cuts.drop_duplicates().sort_values(["leg", "share"])
    leg = cuts["leg"].to_numpy()
    middle = ((cuts["share"] + cuts["share"].shift()) / 2).where(cuts["share"] > 0, 0)
    lat, lon = (start[leg] + middle.to_numpy()[:, None] * moves[leg]).T
    return paths.iloc[leg].assign(lat=lat, lon=lon)
