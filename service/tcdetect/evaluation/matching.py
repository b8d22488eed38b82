"""Pairing detections with the systems that best tracks put in the same frame."""

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.batch.windows import SCORED_MASKS, were_scored
from tcdetect.errors import InputError
from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.grades import one_minute_wind
from tcdetect.lattice import GLOBAL_COLUMNS, HALF_WINDOW_DEGREES, MAX_LATITUDE, STRIDE_DEGREES
from tcdetect.notices import warn
from tcdetect.outputs import WINDS
from tcdetect.sphere import distance_km, wrap_longitude
from tcdetect.tables.ticks import to_ticks
from tcdetect.wording import counted

HIT_KM = 300
FALSE_KM = 500
# The averaging periods of true winds that can be put on the model's scale.
WIND_MINUTES = (1, 10)


def frame_times(data: xr.Dataset | xr.DataArray) -> np.ndarray:
    if "time" not in data.coords:
        raise InputError("The field has no dates, so it cannot be matched to best tracks.")
    return data["time"].to_numpy()


def known_steps(times: np.ndarray, tracks: BestTracks) -> np.ndarray:
    """Whether the best tracks can tell of each time. The others are named, and there must be some."""
    known = tracks.knows(times)
    if not known.all():
        first, last = (
            str(time)[:16].replace("T", " ") for time in (times[~known].min(), times[~known].max())
        )
        if not known.any():
            raise InputError(
                f"The best tracks do not reach the field's dates, {first} to {last}, so every detection "
                f"would count as false. They cover {tracks.describe_near(times)}. Give tracks "
                "for that period."
            )
        warn(
            f"Left out {counted(int((~known).sum()), 'time')} from {first} to {last}, which the best tracks "
            f"do not reach. They cover {tracks.describe_near(times)}."
        )
    return known


def known_maps(maps: xr.Dataset, tracks: BestTracks) -> xr.Dataset:
    known = known_steps(frame_times(maps), tracks)
    return maps if known.all() else maps.isel(time=known)


def detections_in(maps: xr.Dataset, detections: pd.DataFrame) -> pd.DataFrame:
    return detections[np.isin(to_ticks(detections["time"]), to_ticks(maps["time"]))]


def systems_in(maps: xr.Dataset, tracks: BestTracks) -> pd.DataFrame:
    """Every tracked system in each frame and member, with its `time` in ticks and its wind as `wind_1min`.

    Those well inside the field are `in_view` if their own place was scored there, and else `unscored`.
    """
    steps = [dim for dim in ("time", "member") if dim in maps.dims]
    frames = pd.MultiIndex.from_product([maps.indexes[dim] for dim in steps], names=steps).to_frame(
        index=False
    )
    systems = tracks.at(frame_times(maps)).rename(columns={"track_id": "storm"})
    knots, minutes = systems.pop("wind"), tracks.wind_minutes
    systems["wind_1min"] = one_minute_wind(knots, minutes) if minutes in WIND_MINUTES else np.nan
    systems = ticked(systems).merge(ticked(frames).assign(frame=np.arange(len(frames))), on="time")
    places = np.unravel_index(systems.pop("frame").to_numpy(), [maps.sizes[dim] for dim in steps])
    indices = dict(zip(steps, places, strict=True)) | _nearest_windows(systems, maps)
    inside = _well_inside(systems, maps)
    scored = np.zeros(len(systems), dtype=bool)
    if SCORED_MASKS in maps.coords:
        masks = maps[SCORED_MASKS].transpose(*steps).to_numpy()[places]
        lat, lon = (maps[axis].to_numpy()[indices[axis]] for axis in ("lat", "lon"))
        scored[inside] = were_scored(masks[inside], lat[inside], lon[inside])
    elif inside.any():
        points = {dim: xr.Variable("system", index[inside]) for dim, index in indices.items()}
        scored[inside] = maps["probability"].variable.isel(points).notnull().to_numpy()
    return systems.assign(in_view=scored, unscored=inside & ~scored)


def ticked(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(time=to_ticks(table["time"]))


def scored_shares(maps: xr.Dataset) -> xr.DataArray:
    """For each time and any member, the share of the windows that were scored."""
    if "scored_fraction" in maps:
        return maps["scored_fraction"].fillna(0).compute()
    return maps["probability"].notnull().mean(["lat", "lon"]).compute()


def pair_up(detections: pd.DataFrame, systems: pd.DataFrame) -> pd.DataFrame:
    """The pairs within 500 km: the row positions `detection` and `system`, and `km`."""
    keys = ["time", "member"] if "member" in systems else ["time"]
    left, right = (
        ticked(table[keys]).assign(**{name: np.arange(len(table))})
        for name, table in (("detection", detections), ("system", systems))
    )
    pairs = left.merge(right, on=keys)[["detection", "system"]]
    found, known = detections.iloc[pairs["detection"]], systems.iloc[pairs["system"]]
    pairs["km"] = distance_km(found["lat"], found["lon"], known["lat"], known["lon"])
    return pairs[pairs["km"] <= FALSE_KM]


def with_nearest(systems: pd.DataFrame, detections: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """The systems, with the `error_km` and any winds of the nearest hit among some pairs. NaN for a miss."""
    hits = pairs[pairs["km"] <= HIT_KM].sort_values("km").drop_duplicates("system")
    found = detections.filter(WINDS).iloc[hits["detection"]].assign(error_km=hits["km"].to_numpy())
    return systems.join(found.set_axis(systems.index[hits["system"]]))


def _well_inside(systems: pd.DataFrame, maps: xr.Dataset) -> np.ndarray:
    """Within 45° of the equator and half a window inside the field's edges."""
    south, north, west, east = maps.attrs["input_south_north_west_east"]
    lat, lon = systems["lat"].to_numpy(), systems["lon"].to_numpy()
    inside = (abs(lat) <= MAX_LATITUDE) & (np.minimum(lat - south, north - lat) >= HALF_WINDOW_DEGREES)
    if maps.sizes["lon"] != GLOBAL_COLUMNS:
        inside &= abs(wrap_longitude(lon - (west + east) / 2)) <= (east - west) / 2 - HALF_WINDOW_DEGREES
    return inside


def _nearest_windows(systems: pd.DataFrame, maps: xr.Dataset) -> dict[str, np.ndarray]:
    lat, lon = maps["lat"].to_numpy(), maps["lon"].to_numpy()
    rows = np.rint((systems["lat"].to_numpy() - lat[0]) / STRIDE_DEGREES)
    columns = np.floor(wrap_longitude(systems["lon"].to_numpy() - lon.mean()) / STRIDE_DEGREES + len(lon) / 2)
    return {"lat": rows.astype(int).clip(0, len(lat) - 1), "lon": columns.astype(int).clip(0, len(lon) - 1)}
