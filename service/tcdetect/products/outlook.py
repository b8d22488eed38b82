"""Strike and genesis probabilities from the tracks of an ensemble forecast."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect import __version__
from tcdetect.batch.folder import OutputFolder
from tcdetect.batch.windows import scored_cells
from tcdetect.calendars import HOUR, date_text, to_seconds
from tcdetect.errors import InputError
from tcdetect.lattice import GLOBAL_COLUMNS, STRIDE_DEGREES
from tcdetect.notices import warn
from tcdetect.outputs import ATTRIBUTES, CYCLONE
from tcdetect.sphere import EARTH_RADIUS_KM, distance_km, wrap_longitude
from tcdetect.storms.detections import shortest_step_hours
from tcdetect.storms.ensembles import group_tracks
from tcdetect.storms.link_rules import DAY_HOURS, LinkRules
from tcdetect.storms.linking import TIME_SLACK_HOURS
from tcdetect.wording import name_some

LEADS_HOURS = (48, 120, 168)
STRIKE_KM, GENESIS_KM = 120, 300
SPACING_DEGREES = 0.25

# Points this close along a track miss a place at the rim of its swath by about 0.1 km.
_SAMPLE_KM = 10
# Forecasts of means and sums have no field at hour 0.
_LEAST_STEP_HOURS = 6
_KM_A_DEGREE = np.radians(EARTH_RADIUS_KM)
_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "strike_probability": {
        "long_name": f"share of members in which a cyclone passes within {STRIKE_KM} km by this lead",
        "units": "1",
        "radius_km": STRIKE_KM,
    },
    "genesis_probability": {
        "long_name": f"share of members in which a cyclone forms within {GENESIS_KM} km by this lead",
        "units": "1",
        "radius_km": GENESIS_KM,
    },
    "members": {"long_name": "members that were scored here up to this lead", "units": "1"},
    "lead_hours": {"standard_name": "forecast_period", "long_name": "end of the period", "units": "hours"},
    "forecast_reference_time": {"standard_name": "forecast_reference_time"},
}


@dataclass(frozen=True)
class Outlook:
    """What an ensemble forecast says of cyclones.

    Attributes:
        probabilities: `strike_probability`, `genesis_probability` and their denominator `members`, by
            `lead_hours`, `lat` and `lon`. The probabilities are NaN where no member was scored.
        tracks: The members' cyclone tracks up to the last lead, with `storm`, `lead_hours` and `is_genesis`.
        storms: A row for each `storm`: whether it `exists` at the start, the `members` that have it, and
            the medians of their first `lead_hours`, `lat` and `lon` as a cyclone.
    """

    probabilities: xr.Dataset
    tracks: pd.DataFrame
    storms: pd.DataFrame


def ensemble_outlook(folder: str | Path) -> Outlook:
    """The outlook at 48, 120 and 168 hours from a scored forecast.

    Args:
        folder: An output folder that holds one forecast. If it states no start, its first time is taken.

    Raises:
        InputError: It has no times, or no member covers the first 48 hours.

    Examples:
        >>> from tcdetect.batch import score
        >>> from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
        >>> grid = {"south_north_west_east": (8, 26, 120, 142), "spacing": 0.25, "steps": 5, "step_hours": 12}
        >>> members = [synthetic_field(storms, **grid) for storms in ([DrawnStorm(15, 135)], [])]
        >>> xr.concat(members, pd.Index([0, 1], name="member")).to_netcdf("forecast.nc")
        >>> summary = score("forecast.nc", "forecast", model="fast")
        >>> strike = ensemble_outlook("forecast").probabilities["strike_probability"]
        >>> strike.sel(lat=16.5, lon=131).to_numpy()
        array([0.5, nan, nan], dtype=float32)
    """
    run = OutputFolder(folder)
    run.repeat_warnings()
    with run.maps() as maps:
        if "time" not in maps.coords:
            raise InputError(f"{run.path} has no times; expected a forecast. Score files that state theirs.")
        rules = (run.record.link_rules or LinkRules()).for_step(shortest_step_hours(maps["time"].to_numpy()))
        return outlook_from(run.tracks(), run.with_masks(maps), run.forecast_start(), rules.gap_hours)


def outlook_from(
    tracks: pd.DataFrame, maps: xr.Dataset, start: Any = None, max_gap_hours: float = DAY_HOURS
) -> Outlook:
    """`maps` tell where and when each member was scored. A track bridges a gap of `max_gap_hours`."""
    if start is None:
        start = maps["time"].to_numpy()[0]
        warn(f"The inputs state no single start. Leads count from their first time, {date_text(start)}.")
    if "member" not in maps.dims:
        warn("The forecast is no ensemble, so every probability is 0 or 1.")
        maps, tracks = maps.expand_dims(member=[0]), tracks.assign(member=0)
    members, hours = maps["member"].to_numpy().tolist(), _hours_since(start, maps["time"].to_numpy())
    # A mean is timed at the middle of its period.
    half_period = float(maps.attrs.get("input_averaging_hours", 0)) / 2
    first, last = _periods_scored(maps, hours, half_period, max_gap_hours)
    looked = np.array([last + half_period >= lead - TIME_SLACK_HOURS for lead in LEADS_HOURS])
    _report_members(looked.max(axis=(2, 3)), members, start)

    tracks = tracks.assign(lead_hours=_hours_since(start, tracks["time"])).query("lead_hours >= 0")
    tracks = tracks.sort_values(["track_id", "lead_hours"], ignore_index=True)
    tracks = tracks.assign(storm=group_tracks(tracks, tracks["lead_hours"].to_numpy())).query("storm > 0")
    firsts = _first_cyclone_points(tracks, dict(zip(members, first.tolist(), strict=True)))
    tracks = tracks.assign(is_genesis=tracks.index.isin(firsts.index[firsts["is_genesis"]]))

    grid = _Grid(maps["lat"].to_numpy(), maps["lon"].to_numpy())
    counts = np.zeros((3, len(LEADS_HOURS), len(grid.lat), len(grid.lon)), np.int16)
    for index, member in enumerate(members):
        own = tracks[tracks["member"] == member]
        reached = (
            grid.first_hours(_along(own), STRIKE_KM),
            grid.first_hours(own[own["is_genesis"]], GENESIS_KM),
        )
        happened = [np.less_equal.outer(when, LEADS_HOURS).transpose(2, 0, 1) for when in reached]
        counted = grid.from_lattice(looked[:, index])
        counts += np.array([*happened, counted]) & counted

    firsts = firsts[firsts["lead_hours"] <= LEADS_HOURS[-1]]
    tracks = tracks[(tracks["lead_hours"] <= LEADS_HOURS[-1]) & tracks["storm"].isin(firsts["storm"])]
    probabilities = _dataset(counts, grid, start, maps.attrs).assign_attrs(
        ensemble_size=np.int32(len(members))
    )
    return Outlook(probabilities, tracks.reset_index(drop=True), _storms(firsts))


def _hours_since(start: Any, times: np.ndarray | pd.Series) -> np.ndarray:
    return (to_seconds(times)[0] - to_seconds(pd.Series([start]))[0]) / HOUR


def _periods_scored(
    maps: xr.Dataset, hours: np.ndarray, half_period: float, max_gap_hours: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each member's first scored lead, and (member, lat, lon) the last to which it was scored unbroken."""
    steps = np.flatnonzero((hours >= 0) & (hours <= LEADS_HOURS[-1] + max_gap_hours))
    cells = scored_cells(maps.isel(time=steps))
    scored = cells.variable.set_dims(("time", "member", "lat", "lon")).to_numpy()
    usual_step = np.median(np.diff(hours[steps])) if len(steps) > 1 else 0
    latest_first = min(max(usual_step, _LEAST_STEP_HOURS), max_gap_hours) + half_period
    first, last = np.full(scored.shape[1], np.inf), np.full(scored.shape[1:], -np.inf)
    for hour, frame in zip(hours[steps], scored, strict=True):
        last[frame & ((hour <= latest_first) | (hour - last <= max_gap_hours + TIME_SLACK_HOURS))] = hour
        first[frame.any(axis=(1, 2)) & (hour < first)] = hour
    return first, last


def _report_members(counts: np.ndarray, members: list[Any], start: Any) -> None:
    """`counts` is (lead, member)."""
    if not counts.any():
        raise InputError(
            f"No member was scored from the start, {date_text(start)}, to {LEADS_HOURS[0]} hours; expected "
            "a forecast at least that long, without long gaps. Score its other leads with ⟦append⟧."
        )
    for lead, counted in zip(LEADS_HOURS, counts, strict=True):
        if not counted.any():
            warn(f"The forecast does not cover {lead} hours, so that lead is missing.")
        elif absent := [member for member, is_in in zip(members, counted, strict=True) if not is_in]:
            warn(
                f"At {lead} hours, {counted.sum()} of {len(members)} members count. Not scored all the "
                f"way: {name_some(absent)}."
            )


def _first_cyclone_points(tracks: pd.DataFrame, first_scored: dict[Any, float]) -> pd.DataFrame:
    """Of each storm in each member, with `exists` for the storm and `is_genesis` for the point."""
    cyclones = tracks[tracks["stage"] == CYCLONE].sort_values("lead_hours", kind="stable")
    firsts = cyclones.drop_duplicates(["storm", "member"])
    at_start = firsts["lead_hours"] <= firsts["member"].map(first_scored).astype(float) + TIME_SLACK_HOURS
    # A storm near 34 kt is a cyclone at hour 0 in only some members, and does not form again in the others.
    exists = at_start.groupby(firsts["storm"]).transform("mean") >= 0.5
    # One that is first seen at the edge may have come from beyond it.
    entered = firsts["at_edge"] > 0 if "at_edge" in firsts else False
    return firsts.assign(exists=exists, is_genesis=~(at_start | exists | entered))


def _storms(firsts: pd.DataFrame) -> pd.DataFrame:
    seed = firsts.groupby("storm")["lon"].transform("first")
    storms = firsts.assign(lon=seed + wrap_longitude(firsts["lon"] - seed)).groupby("storm")
    medians = {name: (name, "median") for name in ("lead_hours", "lat", "lon")}
    table = storms.agg(exists=("exists", "first"), members=("member", "size"), **medians).reset_index()
    return table.assign(lon=wrap_longitude(table["lon"]))


def _along(tracks: pd.DataFrame) -> pd.DataFrame:
    """The cyclone points, and many more on the way from each to the next if that is a cyclone too."""
    names, is_cyclone = ["lead_hours", "lat", "lon"], tracks["stage"] == CYCLONE
    goes_on = (tracks["track_id"] == tracks["track_id"].shift(-1)) & is_cyclone.shift(-1, fill_value=False)
    starts = tracks[names].to_numpy(float)
    moves = (np.roll(starts, -1, axis=0) - starts) * goes_on.to_numpy(bool)[:, None]
    moves[:, 2] = wrap_longitude(moves[:, 2])
    pieces = np.ceil(np.hypot(moves[:, 1], moves[:, 2]) * _KM_A_DEGREE / _SAMPLE_KM).astype(int).clip(min=1)
    leg = np.repeat(np.arange(len(starts)), pieces * is_cyclone.to_numpy(bool))
    share = (np.arange(len(leg)) - leg.searchsorted(leg)) / pieces[leg]
    return pd.DataFrame(starts[leg] + share[:, None] * moves[leg], columns=names)


class _Grid:
    """Finer than the maps, whose cells are as wide as a strike's radius."""

    def __init__(self, lat: np.ndarray, lon: np.ndarray) -> None:
        self._periodic = len(lon) == GLOBAL_COLUMNS
        self.lat = self._covering(lat)
        self.lon = np.arange(-180, 180, SPACING_DEGREES) if self._periodic else self._covering(lon)
        self._rows = np.rint((self.lat - lat[0]) / STRIDE_DEGREES).astype(int)
        self._columns = np.rint((self.lon - lon[0]) / STRIDE_DEGREES).astype(int) % GLOBAL_COLUMNS

    @staticmethod
    def _covering(centres: np.ndarray) -> np.ndarray:
        low, high = (centres[[0, -1]] + np.array([-0.499, 0.499]) * STRIDE_DEGREES) / SPACING_DEGREES
        return np.arange(np.ceil(low), np.floor(high) + 1) * SPACING_DEGREES

    def from_lattice(self, values: np.ndarray) -> np.ndarray:
        return values.take(self._rows, axis=-2).take(self._columns, axis=-1)

    def first_hours(self, points: pd.DataFrame, radius_km: float) -> np.ndarray:
        """For each cell, the earliest lead at which one of the points is within the radius, or infinity."""
        hours, lat, lon = points[["lead_hours", "lat", "lon"]].to_numpy(float).T[..., None, None]
        reach = radius_km / _KM_A_DEGREE / SPACING_DEGREES
        widest = reach / np.cos(np.radians(np.abs(self.lat).max()))
        down, across = (np.arange(-int(cells) - 1, int(cells) + 2) for cells in (reach, widest))
        rows = np.rint((lat - self.lat[0]) / SPACING_DEGREES).astype(int) + down[:, None]
        columns = np.rint((lon - self.lon[0]) / SPACING_DEGREES).astype(int) + across
        columns %= round(360 / SPACING_DEGREES)
        cell_lat, cell_lon = self.lat[0] + rows * SPACING_DEGREES, self.lon[0] + columns * SPACING_DEGREES
        near = (rows >= 0) & (rows < len(self.lat)) & (columns < len(self.lon))
        near &= distance_km(lat, lon, cell_lat, cell_lon) <= radius_km
        rows, columns, hours = np.broadcast_arrays(rows, columns, hours)
        first = np.full((len(self.lat), len(self.lon)), np.inf)
        np.minimum.at(first, (rows[near], columns[near]), hours[near])
        return first


def _dataset(counts: np.ndarray, grid: _Grid, start: Any, origin: dict[Any, Any]) -> xr.Dataset:
    strike, genesis = (counts[:2] / np.where(counts[2] > 0, counts[2], np.nan)).astype(np.float32)
    layers = {"strike_probability": strike, "genesis_probability": genesis, "members": counts[2]}
    axes = {"lead_hours": np.array(LEADS_HOURS, np.int32), "lat": grid.lat, "lon": grid.lon}
    dataset = xr.Dataset(
        {name: (list(axes), layer) for name, layer in layers.items()},
        axes | {"forecast_reference_time": start},
    )
    for name, variable in dataset.variables.items():
        variable.attrs = dict((ATTRIBUTES | _ATTRIBUTES)[str(name)])
        variable.encoding = {"zlib": True, "complevel": 1} if name in layers else {"_FillValue": None}
    # CF 1.8 has no 64-bit integers, which xarray would choose.
    dataset["forecast_reference_time"].encoding["dtype"] = "float64"
    kept = ("model", "model_sha256", "input_variable", "input_units")
    return dataset.assign_attrs(
        Conventions="CF-1.8",
        title="Tropical cyclone strike and genesis probabilities",
        source=f"tcdetect {__version__}",
        history="Counted from the members' tracks by tcdetect outlook",
        **{name: origin[name] for name in kept if name in origin},
    )
