"""Hits and false alarms on fields, frame by frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.evaluation.intervals import mean_or_none, median_interval, median_or_none, share_interval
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
from tcdetect.evaluation.storm_skill import early_skill, wind_skill
from tcdetect.outputs import CYCLONE, NEEDED_COLUMNS
from tcdetect.storms.link_rules import LinkRules
from tcdetect.storms.tracks import link


@dataclass(frozen=True)
class FrameMatches:
    frames: int  # with any window scored
    whole_frames: float  # each counted by the share of it that was scored
    frames_not_scored: int
    storms_not_scored: int
    systems: pd.DataFrame  # a row for each one in view in each frame; `error_km` is NaN for a miss
    detections: pd.DataFrame  # with `is_false`, or else the nearest `storm`

    @property
    def storms(self) -> pd.DataFrame:
        """The sightings that count."""
        return self.systems[self.systems["is_cyclone"]]

    def summary(self) -> dict[str, Any]:
        """`storms` and `hits` count sightings. A figure is None where there is nothing to divide by."""
        cyclones, errors = self._cyclones, self.storms["error_km"].dropna().to_numpy()
        return {
            "frames": self.frames,
            "frames_not_scored": self.frames_not_scored,
            "storms_not_scored": self.storms_not_scored,
            "storms": len(self.storms),
            "hits": len(errors),
            "distinct_storms": self.storms["storm"].nunique(),
            "distinct_storms_hit": self.storms.dropna(subset="error_km")["storm"].nunique(),
            "pod": mean_or_none(self.storms["error_km"].notna().to_numpy()),
            "cyclone_detections": len(cyclones),
            "false_detections": int(cyclones["is_false"].sum()),
            "far": mean_or_none(cyclones["is_false"].to_numpy()),
            "median_position_error_km": median_or_none(errors),
            "precursors_per_frame": (len(self.detections) - len(cyclones)) / self.whole_frames
            if self.frames
            else None,
        }

    def figures(self) -> dict[str, Any]:
        """The summary with its intervals, the hits' winds, and the marks before genesis."""
        storms, cyclones = self.storms, self._cyclones
        hits = storms.dropna(subset="error_km")
        intervals = {
            "pod_interval": share_interval(storms["error_km"].notna(), storms["storm"]),
            "far_interval": share_interval(cyclones["is_false"], _causes(cyclones)),
            "median_position_error_km_interval": median_interval(hits["error_km"].to_numpy(), hits["storm"]),
        }
        return self.summary() | intervals | wind_skill(hits) | early_skill(self.systems)

    @property
    def _cyclones(self) -> pd.DataFrame:
        return self.detections[self.detections["stage"] == CYCLONE]

    @classmethod
    def join(cls, parts: list["FrameMatches"]) -> "FrameMatches":
        return cls(
            sum(part.frames for part in parts),
            sum(part.whole_frames for part in parts),
            sum(part.frames_not_scored for part in parts),
            sum(part.storms_not_scored for part in parts),
            pd.concat([part.systems for part in parts], ignore_index=True),
            pd.concat([part.detections for part in parts], ignore_index=True),
        )


def _causes(cyclones: pd.DataFrame) -> np.ndarray:
    """In no order, a number for the storm or the lasting cloud that raised each of these detections."""
    false = ticked(cyclones[cyclones["is_false"]].filter([*NEEDED_COLUMNS, "member"]))
    clouds = link(false, LinkRules(min_life_hours=0)).tracks["track_id"]
    return np.r_[pd.factorize(cyclones["storm"].dropna())[0], -clouds]


def match_frames(maps: xr.Dataset, detections: pd.DataFrame, tracks: BestTracks) -> FrameMatches:
    maps = known_maps(maps, tracks)
    detections, systems = detections_in(maps, detections), systems_in(maps, tracks)
    shares = scored_shares(maps)
    pairs = pair_up(detections, systems)
    at_cyclone_stage = detections["stage"].to_numpy()[pairs["detection"]] == CYCLONE
    systems = with_nearest(systems, detections, pairs[at_cyclone_stage])
    systems["is_marked"] = systems.index.isin(pairs["system"][pairs["km"] <= HIT_KM])
    nearest = pairs.sort_values("km").drop_duplicates("detection")
    storm = np.full(len(detections), None)
    storm[nearest["detection"]] = systems["storm"].to_numpy()[nearest["system"]]
    return FrameMatches(
        int((shares > 0).sum()),
        float(shares.sum()),
        int((shares == 0).sum()),
        int((systems["is_cyclone"] & systems["unscored"]).sum()),
        systems[systems["in_view"]],
        detections.assign(storm=storm, is_false=pd.isna(storm)),
    )
