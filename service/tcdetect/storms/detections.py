"""One detection for each storm, placed more finely than the map's cells."""

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.calendars import elapsed_hours
from tcdetect.errors import InputError
from tcdetect.lattice import GLOBAL_COLUMNS, STRIDE_DEGREES
from tcdetect.outputs import (
    CORE_MEASURES,
    CYCLONE,
    CYCLONE_CODE,
    DETECTION_COLUMNS,
    FORECAST_START,
    LEAD_HOURS,
    MEASURES,
    PRECURSOR,
    PRECURSOR_CODE,
    START,
)
from tcdetect.sphere import distance_km, wrap_longitude
from tcdetect.storms.geography import weighed_by_geography
from tcdetect.storms.intensity import reconciled

# A storm raises the map for about 3° around it, and two cyclones closer than this are merging.
MIN_SEPARATION_KM = 450
# In the `attrs` of a table of detections: the first and last times that were searched.
PERIOD_KEY = "period"
# Also there: the hours from one step to the next, which few detections would not tell.
STEP_KEY = "step_hours"

_LAYERS = ("detected", *CORE_MEASURES)
_OFFSETS = ("center_lat_offset", "center_lon_offset")
_NEIGHBOUR_ROWS, _NEIGHBOUR_COLUMNS = np.mgrid[-1:2, -1:2].reshape(2, -1)
_STEPS_IN_MEMORY = 64


def find_detections(maps: xr.Dataset, *, geography: bool = True) -> pd.DataFrame:
    """The storms in some maps.

    Args:
        maps: As `Detector.detect` gives them. They may be cut, and their axes may be in any order, direction
            and convention of longitude.
        geography: Weigh each peak by land, latitude and season. Turn it off for aquaplanets and other worlds.

    Returns:
        A row for each storm and step, with `lat` and `lon` in degrees and winds in knots. Each step lists its
        cyclones, then its precursors, the likeliest first. Maps of an ensemble give a last column, `member`.

    Examples:
        >>> from tcdetect import Detector
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> detections = find_detections(Detector.load("fast").detect(synthetic_field(steps=1)))
        >>> detections.query("stage == 'cyclone'")["lon"].round(-1).sort_values().tolist()
        [130.0, 150.0]
    """
    detections = find_peaks(maps)
    if geography:
        threshold = maps.attrs.get("threshold_cyclone_probability")
        detections = weighed_by_geography(detections, threshold)
    if "time" in maps.coords and maps["time"].size:
        detections.attrs[PERIOD_KEY] = tuple(np.sort(maps["time"].to_numpy().ravel())[[0, -1]])
        detections.attrs[STEP_KEY] = shortest_step_hours(maps["time"].to_numpy().ravel())
    return detections


def shortest_step_hours(times: np.ndarray | pd.Series) -> float:
    """Between any two of these times that differ, or infinity if none do."""
    hours = np.unique(elapsed_hours(pd.Series(pd.unique(times)).dropna()))
    return float(np.diff(hours).min(initial=np.inf))


def find_peaks(maps: xr.Dataset) -> pd.DataFrame:
    """`find_detections` before geography, which needs the steps before these too."""
    if lacking := [name for name in (*_LAYERS, "lat", "lon") if name not in maps.variables]:
        raise InputError(
            f"The maps have no {', '.join(lacking)}; expected maps as Detector.detect gives them."
        )
    maps = maps[[name for name in ("detected", *MEASURES, *_OFFSETS) if name in maps]]
    step_dims = ["time", "member"] if "member" in maps.dims or "member" in maps.coords else ["time"]
    maps = maps.expand_dims([dim for dim in (*step_dims, "lat", "lon") if dim not in maps.dims])
    maps = maps.transpose(*step_dims, "lat", "lon")
    (rows, lat), (columns, lon) = _rows_of(maps["lat"]), _columns_of(maps["lon"])

    def on_lattice(layer: np.ndarray) -> np.ndarray:
        placed = np.full((len(lat), len(lon)), np.nan, np.result_type(layer, np.float32))
        placed[rows[:, None], columns] = layer
        return placed

    is_placed = np.array_equal(rows, range(len(lat))) and np.array_equal(columns, range(len(lon)))
    # The first has no peaks, and gives the columns their types even if there are no steps.
    nothing = _peaks({str(name): np.zeros((1, 1)) for name in maps}, lat, lon)
    found = [nothing | {dim: np.zeros(0, int) for dim in step_dims}]
    for start in range(0, maps.sizes["time"], _STEPS_IN_MEMORY):
        block = maps.isel(time=slice(start, start + _STEPS_IN_MEMORY)).compute()
        layers = {str(name): layer.to_numpy() for name, layer in block.items()}
        for step in np.ndindex(layers["detected"].shape[:-2]):
            planes = {
                name: layer[step] if is_placed else on_lattice(layer[step]) for name, layer in layers.items()
            }
            peaks = _peaks(planes, lat, lon)
            indices = zip(step_dims, (start + step[0], *step[1:]), strict=False)
            found.append(peaks | {dim: np.full(len(peaks["lat"]), index) for dim, index in indices})

    table = {name: np.concatenate([peaks[name] for peaks in found]) for name in found[0]}
    times = maps["time"].to_numpy() if "time" in maps.coords else np.full(maps.sizes["time"], "NaT", "M8[s]")
    for column, name in ((START, FORECAST_START), (LEAD_HOURS, LEAD_HOURS)):
        if name in maps.coords and maps[name].dims in ((), ("time",)):
            table[column] = np.resize(maps[name].to_numpy(), len(times))[table["time"]]
    table["time"] = times[table["time"]]
    if "member" in table:
        labels = maps["member"].to_numpy()
        table["member"] = (np.char.decode(labels) if labels.dtype.kind == "S" else labels)[table["member"]]
    return reconciled(pd.DataFrame({name: table[name] for name in DETECTION_COLUMNS if name in table}))


def _rows_of(lat: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """Each one's place on an unbroken axis from south to north, and that axis."""
    rows = _lattice_indices(lat)
    first = rows.min() if rows.size else 0
    return rows - first, np.arange(first, rows.max(initial=first) + 1) * STRIDE_DEGREES


def _columns_of(lon: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """The same from west to east, starting after the widest gap, or for the whole globe at 180°W."""
    half = GLOBAL_COLUMNS // 2
    columns = (_lattice_indices(lon) + half) % GLOBAL_COLUMNS - half
    held = np.unique(columns) if columns.size else np.zeros(1, int)
    first = held[np.diff(held, prepend=held[-1] - GLOBAL_COLUMNS).argmax()]
    places = (columns - first) % GLOBAL_COLUMNS
    return places, (first + np.arange(places.max(initial=0) + 1)) * STRIDE_DEGREES


def _lattice_indices(axis: xr.DataArray) -> np.ndarray:
    steps = axis.to_numpy() / STRIDE_DEGREES
    if not (np.abs(steps - steps.round()) < 0.01).all():
        raise InputError(
            f"The maps' {axis.name} is not in multiples of {STRIDE_DEGREES}°; expected the cells that "
            "Detector.detect gives. Find detections before you interpolate or coarsen the maps."
        )
    return steps.round().astype(int)


def _peaks(layers: dict[str, np.ndarray], lat: np.ndarray, lon: np.ndarray) -> dict[str, np.ndarray]:
    stage = layers["detected"]
    # Any cyclone outranks any precursor.
    rank = np.select(
        [stage == CYCLONE_CODE, stage == PRECURSOR_CODE],
        [1.0 + layers["cyclone_probability"], layers["probability"]],
    )
    rows, columns = np.nonzero(stage > 0)
    is_peak = rank[rows, columns] >= _around(rank, rows, columns, 0).max(axis=1)
    rows, columns = rows[is_peak], columns[is_peak]
    order = np.argsort(-rank[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]

    middle, north, east = _locate(layers, rows, columns)
    peak_lat, peak_lon = lat[middle[0]] + north, wrap_longitude(lon[middle[1]] + east)
    close = distance_km(peak_lat[:, None], peak_lon[:, None], peak_lat, peak_lon) < MIN_SEPARATION_KM
    kept = np.ones(len(rows), dtype=bool)
    for peak in np.flatnonzero(np.triu(close, 1).any(axis=1)):
        if kept[peak]:
            kept[peak + 1 :] &= ~close[peak, peak + 1 :]

    peaks = {
        "lat": peak_lat.round(3),
        # Rounding can carry 179.9996 to 180.
        "lon": wrap_longitude(peak_lon.round(3)).round(3),
        "stage": np.where(stage[rows, columns] == CYCLONE_CODE, CYCLONE, PRECURSOR),
    }
    for name in MEASURES.keys() & layers.keys():
        column = MEASURES[name]
        values = layers[name][middle if column.at_centre else (rows, columns)]
        peaks[name] = values.astype(column.type).round(column.decimals)
    peaks["at_edge"] = np.isnan(_around(layers["probability"], *middle, np.nan)).any(axis=1).astype(int)
    return {name: values[kept] for name, values in peaks.items()}


def _cells(layer: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest that are on the map, which may circle the Earth."""
    height, width = layer.shape
    return rows.clip(0, height - 1), columns % width if width == GLOBAL_COLUMNS else columns.clip(
        0, width - 1
    )


def _around(layer: np.ndarray, rows: np.ndarray, columns: np.ndarray, off_map: float) -> np.ndarray:
    """For each cell, the nine values at and beside it."""
    rows, columns = rows[:, None] + _NEIGHBOUR_ROWS, columns[:, None] + _NEIGHBOUR_COLUMNS
    cells = _cells(layer, rows, columns)
    return np.where((cells[0] == rows) & (cells[1] == columns % GLOBAL_COLUMNS), layer[cells], off_map)


def _locate(
    layers: dict[str, np.ndarray], rows: np.ndarray, columns: np.ndarray
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray, np.ndarray]:
    """The cell nearest to each storm's centre, and the degrees north and east from it to that centre."""
    probability = layers["probability"]
    north, east = (layers.get(name, np.zeros_like(probability)) for name in _OFFSETS)

    # The map is nearly flat on top of a storm, so its peak may be a cell or two off the centre.
    moves = (np.rint(offset[rows, columns] / STRIDE_DEGREES).astype(int) for offset in (north, east))
    moved = _cells(probability, *(index + move for index, move in zip((rows, columns), moves, strict=True)))
    rows, columns = np.where(layers["detected"][moved] > 0, moved, (rows, columns))

    weights = np.nan_to_num(_around(probability, rows, columns, 0))

    def vote(steps: np.ndarray, offset: np.ndarray) -> np.ndarray:
        places = steps * STRIDE_DEGREES + np.nan_to_num(_around(offset, rows, columns, 0))
        return np.average(places, axis=1, weights=weights)

    return (rows, columns), vote(_NEIGHBOUR_ROWS, north), vote(_NEIGHBOUR_COLUMNS, east)
