"""Hits, false alarms and lead times, track by track."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.evaluation.intervals import mean_interval, mean_or_none, median_or_none, share_interval
from tcdetect.evaluation.matching import (
    HIT_KM,
    detections_in,
    known_maps,
    pair_up,
    scored_shares,
    systems_in,
    ticked,
    with_nearest,
)
from tcdetect.evaluation.storm_skill import wind_skill
from tcdetect.outputs import CYCLONE
from tcdetect.storms.detections import shortest_step_hours
from tcdetect.storms.link_rules import LinkRules
from tcdetect.storms.linking import TIME_SLACK_HOURS
from tcdetect.storms.tracks import link
from tcdetect.tables.ticks import to_ticks

_HOUR = np.timedelta64(3600, "s")
_FORMING_HOURS = 12
_MOST_SHUFFLES, _FEWEST_SHUFFLES = 99, 3
# Each shuffle links all detections again, so long runs, which need few, get few.
_DETECTIONS_TO_SHUFFLE = 1_000_000


def track_skill(
    maps: xr.Dataset, detections: pd.DataFrame, truth: BestTracks, rules: LinkRules, *, lead: bool = True
) -> dict[str, Any]:
    """Of the frames in series long enough for a track to be kept, and empty if there are none.

    The figures of `lead` take most of the time.
    """
    maps = known_maps(maps, truth)
    detections, shares = ticked(detections_in(maps, detections)), scored_shares(maps)
    times = to_ticks(maps["time"])[(shares > 0).any(set(shares.dims) - {"time"})]
    if not len(times := _in_long_series(np.sort(times), rules)):
        return {}
    systems, detections = (
        table[table["time"].isin(times)].reset_index(drop=True)
        for table in (systems_in(maps, truth), detections)
    )
    # Each member has its own copy of a storm to find.
    systems["copy"] = systems.groupby([key for key in ("storm", "member") if key in systems]).ngroup()
    # A storm that formed unseen says nothing of how early it could have been found.
    is_forming = systems["hours_to_genesis"].abs() <= _FORMING_HOURS
    watched = systems[is_forming & ~systems["unscored"]].drop_duplicates("storm")
    genesis = (
        (watched["time"] + pd.to_timedelta(watched["hours_to_genesis"], "h"))
        .dt.round("s")
        .set_axis(watched["storm"])
    )
    genesis = genesis[genesis.between(times.min(), times.max(), inclusive="right")]

    def matched(detections: pd.DataFrame) -> _Matched:
        return _Matched(link(detections, rules, times).tracks, systems, genesis)

    real = matched(detections)
    (storm_of_each, hit), is_false = real.storms_hit(), real.false_tracks()
    skill = {
        "best_tracks": len(hit),
        "best_tracks_hit": int(hit.sum()),
        "track_pod": mean_or_none(hit),
        "track_pod_interval": share_interval(hit, storm_of_each),
        "tracks": len(is_false),
        "false_tracks": int(is_false.sum()),
        "track_far": mean_or_none(is_false),
        "track_far_interval": share_interval(is_false),
        "track_median_position_error_km": median_or_none(real.position_errors()),
    } | wind_skill(real.sightings(), "track_")
    if not lead:
        return skill
    shuffles = int(
        np.clip(_DETECTIONS_TO_SHUFFLE // max(len(detections), 1), _FEWEST_SHUFFLES, _MOST_SHUFFLES)
    )
    rng = np.random.default_rng(0)
    controls = [
        matched(shuffle_precursors(detections, times, rng)).lead_hours()
        for _ in range(shuffles if len(real.lead_hours()) else 0)
    ]
    return skill | _lead_skill(real.lead_hours(), controls)


def _in_long_series(times: np.ndarray, rules: LinkRules) -> np.ndarray:
    rules = rules.for_step(shortest_step_hours(times))
    series = np.cumsum(np.diff(times, prepend=times[:1]) / _HOUR > rules.gap_hours + TIME_SLACK_HOURS)
    first, last = times[series.searchsorted(series)], times[series.searchsorted(series, "right") - 1]
    return times[(last - first) / _HOUR >= rules.min_life_hours - TIME_SLACK_HOURS]


def shuffle_precursors(detections: pd.DataFrame, times: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Move each frame's precursors to another frame. Their places and numbers stay, and the cyclones too."""
    times = np.sort(times).astype(detections["time"].dtype)
    moved = rng.permutation(times)[times.searchsorted(detections["time"].to_numpy())]
    return detections.assign(time=detections["time"].where(detections["stage"] == CYCLONE, moved))


def _lead_skill(leads: pd.Series, controls: list[pd.Series]) -> dict[str, Any]:
    by_chance = np.array([control.mean() for control in controls if len(control)])
    as_long = np.sum(by_chance >= leads.mean()) if len(leads) else 0
    return {
        "storms_with_genesis": len(leads),
        "mean_lead_hours": mean_or_none(leads.to_numpy()),
        "mean_lead_hours_interval": mean_interval(leads.to_numpy(), leads.index.get_level_values("storm")),
        "mean_lead_hours_shuffled": mean_or_none(by_chance),
        "lead_p_value": float((as_long + 1) / (len(by_chance) + 1)) if len(by_chance) else None,
    }


class _Matched:
    """Tracks beside best tracks. One follows a storm if, as a cyclone, it comes within 300 km of it."""

    def __init__(self, tracks: pd.DataFrame, systems: pd.DataFrame, genesis: pd.Series) -> None:
        self._tracks, self._systems = tracks, systems
        self._cyclone_tracks = tracks["track_id"][tracks["stage"] == CYCLONE].unique()
        pairs = pair_up(tracks, systems)
        points, fixes = tracks.iloc[pairs["detection"]], systems.iloc[pairs["system"]]
        starts = tracks.groupby("track_id")["time"].min()
        self._pairs = pairs.assign(
            track=points["track_id"].to_numpy(),
            as_cyclone=points["stage"].to_numpy() == CYCLONE,
            storm=fixes["storm"].to_numpy(),
            copy=fixes["copy"].to_numpy(),
            counts=(fixes["is_cyclone"] & fixes["in_view"]).to_numpy(),
            lead=(genesis.reindex(fixes["storm"]).to_numpy() - starts[points["track_id"]].to_numpy()) / _HOUR,
        )
        self._following = self._pairs[self._pairs["as_cyclone"] & (self._pairs["km"] <= HIT_KM)]

    @property
    def _along(self) -> pd.DataFrame:
        keys = ["track", "copy"]
        return self._pairs.merge(self._following[keys].drop_duplicates(), on=keys)

    def storms_hit(self) -> tuple[np.ndarray, np.ndarray]:
        """For each storm that counts, in each member: its name, and whether a track follows it."""
        storms = self._systems[self._systems["is_cyclone"] & self._systems["in_view"]].drop_duplicates("copy")
        followed = self._following["copy"][self._following["counts"]]
        return storms["storm"].to_numpy(), storms["copy"].isin(followed).to_numpy()

    def false_tracks(self) -> np.ndarray:
        """Never, as a cyclone, within 500 km of any tracked system."""
        return ~np.isin(self._cyclone_tracks, self._pairs["track"][self._pairs["as_cyclone"]])

    def position_errors(self) -> np.ndarray:
        """Of all points, of either stage, of the tracks that follow a storm."""
        return self._along["km"].to_numpy()

    def sightings(self) -> pd.DataFrame:
        """The storms that count, each beside the nearest point of a track that follows it."""
        return with_nearest(self._systems, self._tracks, self._along[self._along["counts"]])

    def lead_hours(self) -> pd.Series:
        """From a track's start to its storm's first 34 kt, where that falls within the frames."""
        return self._following.groupby(["storm", "copy"])["lead"].max().dropna()
