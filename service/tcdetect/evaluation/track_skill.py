"""Hits, false alarms and lead times, track by track."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.evaluation.intervals import interval, mean_or_none, median_or_none
from tcdetect.evaluation.matching import HIT_KM, detections_in, known_maps, pair_up, scored_shares, systems_in
from tcdetect.outputs import CYCLONE
from tcdetect.storms.link_rules import LinkRules
from tcdetect.storms.tracks import link

_HOUR = np.timedelta64(3600, "s")
_FORMING = np.timedelta64(12, "h")
_MOST_SHUFFLES, _FEWEST_SHUFFLES = 99, 3
# Each shuffle links all detections again, so long runs, which need few, get few.
_DETECTIONS_TO_SHUFFLE = 1_000_000


def track_skill(
    maps: xr.Dataset, detections: pd.DataFrame, truth: BestTracks, rules: LinkRules
) -> dict[str, Any]:
    """Empty if the frames span too short a time for any track to be kept."""
    maps = known_maps(maps, truth)
    detections, shares = detections_in(maps, detections), scored_shares(maps)
    times = maps["time"].to_numpy()[(shares > 0).any(set(shares.dims) - {"time"})]
    if not len(times) or np.ptp(times) / _HOUR < rules.min_life_hours:
        return {}
    systems = systems_in(maps, truth)
    systems["storm"] = systems.groupby([key for key in ("track_id", "member") if key in systems]).ngroup()
    genesis = truth.genesis[truth.genesis.between(times.min(), times.max(), inclusive="right")]
    # A storm that formed unseen says nothing of how early it could have been found.
    forming = abs(systems["time"].to_numpy() - genesis.reindex(systems["track_id"]).to_numpy()) <= _FORMING
    watched = systems["track_id"][forming & ~systems["unscored"] & systems["time"].isin(times)]
    genesis = genesis[genesis.index.isin(watched)]

    def matched(detections: pd.DataFrame) -> _Matched:
        return _Matched(link(detections, rules).tracks, systems, genesis)

    real = matched(detections)
    hit, is_false = real.storms_hit(), real.false_tracks()
    skill = {
        "best_tracks": len(hit),
        "best_tracks_hit": int(hit.sum()),
        "track_pod": mean_or_none(hit),
        "track_pod_interval": interval(np.mean, hit),
        "tracks": len(is_false),
        "false_tracks": int(is_false.sum()),
        "track_far": mean_or_none(is_false),
        "track_far_interval": interval(np.mean, is_false),
        "track_median_position_error_km": median_or_none(real.position_errors()),
    }
    shuffles = int(
        np.clip(_DETECTIONS_TO_SHUFFLE // max(len(detections), 1), _FEWEST_SHUFFLES, _MOST_SHUFFLES)
    )
    rng = np.random.default_rng(0)
    controls = [
        matched(shuffle_precursors(detections, times, rng)).lead_hours()
        for _ in range(shuffles if len(real.lead_hours()) else 0)
    ]
    return skill | _lead_skill(real.lead_hours(), controls)


def shuffle_precursors(detections: pd.DataFrame, times: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Move each frame's precursors to another frame. Their places and numbers stay, and the cyclones too."""
    times = np.sort(times).astype(detections["time"].dtype)
    moved = rng.permutation(times)[times.searchsorted(detections["time"].to_numpy())]
    return detections.assign(time=detections["time"].where(detections["stage"] == CYCLONE, moved))


def _lead_skill(leads: np.ndarray, controls: list[np.ndarray]) -> dict[str, Any]:
    by_chance = np.array([control.mean() for control in controls if len(control)])
    as_long = np.sum(by_chance >= leads.mean()) if len(leads) else 0
    return {
        "storms_with_genesis": len(leads),
        "mean_lead_hours": mean_or_none(leads),
        "mean_lead_hours_interval": interval(np.mean, leads),
        "mean_lead_hours_shuffled": mean_or_none(by_chance),
        "lead_p_value": float((as_long + 1) / (len(by_chance) + 1)) if len(by_chance) else None,
    }


class _Matched:
    """Tracks beside best tracks. One follows a storm if, as a cyclone, it comes within 300 km of it."""

    def __init__(self, tracks: pd.DataFrame, systems: pd.DataFrame, genesis: pd.Series) -> None:
        self._systems = systems
        self._cyclone_tracks = tracks["track_id"][tracks["stage"] == CYCLONE].unique()
        pairs = pair_up(tracks, systems)
        points, fixes = tracks.iloc[pairs["detection"]], systems.iloc[pairs["system"]]
        starts = tracks.groupby("track_id")["time"].min()
        self._pairs = pairs.assign(
            track=points["track_id"].to_numpy(),
            as_cyclone=points["stage"].to_numpy() == CYCLONE,
            storm=fixes["storm"].to_numpy(),
            counts=(fixes["is_cyclone"] & fixes["in_view"]).to_numpy(),
            lead=(genesis.reindex(fixes["track_id"]).to_numpy() - starts[points["track_id"]].to_numpy())
            / _HOUR,
        )
        self._following = self._pairs[self._pairs["as_cyclone"] & (self._pairs["km"] <= HIT_KM)]

    def storms_hit(self) -> np.ndarray:
        storms = self._systems["storm"][self._systems["is_cyclone"] & self._systems["in_view"]].unique()
        return np.isin(storms, self._following["storm"][self._following["counts"]])

    def false_tracks(self) -> np.ndarray:
        """Never, as a cyclone, within 500 km of any tracked system."""
        return ~np.isin(self._cyclone_tracks, self._pairs["track"][self._pairs["as_cyclone"]])

    def position_errors(self) -> np.ndarray:
        """Of all points, of either stage, of the tracks that follow a storm."""
        keys = ["track", "storm"]
        return self._pairs.merge(self._following[keys].drop_duplicates(), on=keys)["km"].to_numpy()

    def lead_hours(self) -> np.ndarray:
        """From a track's start to its storm's first 34 kt, where that falls within the frames."""
        return self._following.groupby("storm")["lead"].max().dropna().to_numpy()
