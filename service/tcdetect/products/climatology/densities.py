"""Cyclones by cell of latitude and longitude."""

from collections.abc import Mapping, Sequence
from math import ceil, floor

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from tcdetect.area import GLOBE, Area
from tcdetect.outputs import ATTRIBUTES
from tcdetect.products.climatology.census import Census
from tcdetect.products.climatology.results import Pair
from tcdetect.products.climatology.tally import Tally
from tcdetect.sphere import wrap_longitude

Edges = tuple[np.ndarray, np.ndarray]

_DENSITIES = {
    "track": ("storms that cross the cell", "1"),
    "genesis": ("storms that reach 34 kt in the cell", "1"),
    "ace": ("accumulated cyclone energy in the cell", "1e4 knot2"),
}
_PERIOD = {"long_name": "per_year, or in_period for a run that covers only part of one year"}


def cell_edges(area: Area, degrees: float) -> Edges:
    """Latitudes and longitudes at whole multiples of the cell."""
    lat, lon = (
        np.arange(floor(low / degrees), ceil(high / degrees) + 1) * degrees
        for low, high in (area[:2], area[2:])
    )
    return lat, lon


def density(census: Census, area: Area, edges: Edges, genesis: bool) -> np.ndarray:
    """A cyclone counts once in each cell that it crosses, whatever its speed or the time step.

    A cell that was never scored is NaN.
    """
    points = census.cyclones.reset_index() if genesis else census.seen(_crossings(census.paths, area, edges))
    rows, columns = _cells(points["lat"], points["lon"], area, edges)
    visits = points.assign(row=rows, column=columns).drop_duplicates(["track_id", "row", "column"])
    return _summed(census, area, edges, visits, census.weights(visits))


def intensity_grids(tally: Tally, area: Area, edges: Edges) -> dict[str, np.ndarray]:
    """`genesis`, `storm_days` and `ace` for a year and a member, and `peak_wind` where a storm passed."""
    census, samples = tally.census, tally.samples
    grids = {"genesis": density(census, area, edges, genesis=True)}
    for name in ("storm_days", "ace"):
        grids[name] = _summed(census, area, edges, samples, samples[name] * samples["weight"])
    grids["peak_wind"] = np.full_like(grids["ace"], np.nan)
    np.fmax.at(
        grids["peak_wind"], _cells(samples["lat"], samples["lon"], area, edges), samples["wind"].to_numpy()
    )
    return grids if tally.has_winds else grids | {"ace": grids["peak_wind"]}


def density_maps(
    tallies: Mapping[str, Tally], pairs: Sequence[Pair], cell: float, units: Mapping[str, str]
) -> xr.Dataset:
    """By run, and for each comparison the difference of its two sides. `units` are each run's period."""
    edges = cell_edges(GLOBE, cell)
    made: dict[int, dict[str, np.ndarray]] = {}
    for tally in (*tallies.values(), *(side for _, *sides in pairs for side in sides)):
        if id(tally) not in made:
            track = density(tally.census, GLOBE, edges, genesis=False)
            made[id(tally)] = intensity_grids(tally, GLOBE, edges) | {"track": track}
    maps = xr.Dataset(coords={"run": list(tallies), "period": ("run", [units[name] for name in tallies])})
    maps["run"].attrs, maps["period"].attrs = {"long_name": "name of the run"}, _PERIOD
    for axis, edge in zip(("lat", "lon"), edges, strict=True):
        attrs = ATTRIBUTES[axis] | {"long_name": "centre of the cell", "bounds": f"{axis}_bounds"}
        maps[axis] = axis, edge[:-1] + cell / 2, attrs
        maps[f"{axis}_bounds"] = (axis, "side"), np.column_stack([edge[:-1], edge[1:]])
    for key, (meaning, unit) in _DENSITIES.items():
        grids = [made[id(tally)][key] for tally in tallies.values()]
        attrs = {"long_name": f"{meaning}, for one member and `period`", "units": unit}
        maps[f"{key}_density"] = ("run", "lat", "lon"), grids, attrs
        if pairs:
            grids = [made[id(own)][key] - made[id(reference)][key] for _, own, reference in pairs]
            attrs = {"long_name": f"{meaning}: compared_run less compared_with", "units": unit}
            maps[f"{key}_density_difference"] = ("comparison", "lat", "lon"), grids, attrs
    if pairs:
        sides = {
            "compared_run": [c.run for c, *_ in pairs],
            "compared_with": [c.reference for c, *_ in pairs],
        }
        maps = maps.assign_coords(
            {key: ("comparison", names, {"long_name": "name of the run"}) for key, names in sides.items()}
        )
    cautions = " ".join(filter(None, (comparison.caution() for comparison, *_ in pairs)))
    maps.attrs = {"Conventions": "CF-1.8", "title": "Densities of tropical cyclones"}
    return maps.assign_attrs({"comment": cautions} if cautions else {})


def _summed(census: Census, area: Area, edges: Edges, points: pd.DataFrame, amounts: ArrayLike) -> np.ndarray:
    cells = _cells(points["lat"], points["lon"], area, edges)
    lat, lon = np.meshgrid(*((edge[1:] + edge[:-1]) / 2 for edge in edges), indexing="ij")
    scored = census.exposure.contains(lat, lon) & census.area.contains(lat, lon)
    scored[_cells(*census.exposure.places(), area, edges)] = scored[cells] = True
    sums = np.where(scored, 0.0, np.nan)
    np.add.at(sums, cells, np.asarray(amounts))
    return sums


def _cells(lat: ArrayLike, lon: ArrayLike, area: Area, edges: Edges) -> tuple[np.ndarray, np.ndarray]:
    return np.digitize(np.asarray(lat), edges[0][1:-1]), np.digitize(area.unwrap(lon), edges[1][1:-1])


def _crossings(paths: pd.DataFrame, area: Area, edges: Edges) -> pd.DataFrame:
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
