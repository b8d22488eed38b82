"""Hits and false alarms on fields, frame by frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.evaluation.intervals import interval, mean_or_none, median_or_none, share_interval
from tcdetect.evaluation.matching import HIT_KM, detections_in, known_maps, pair_up, scored_shares, systems_in
from tcdetect.outputs import CYCLONE


@dataclass(frozen=True)
class FrameMatches:
    frames: int  # with any window scored
    whole_frames: float  # each counted by the share of it that was scored
    frames_not_scored: int
    storms_not_scored: int
    storms: pd.DataFrame  # a row for each storm that counts in each frame; `error_km` is NaN for a miss
    detections: pd.DataFrame  # with `is_false`

    def summary(self) -> dict[str, Any]:
        """A figure is None where there is nothing to divide by."""
        cyclones, errors = self._cyclones, self.storms["error_km"].dropna().to_numpy()
        return {
            "frames": self.frames,
            "frames_not_scored": self.frames_not_scored,
            "storms_not_scored": self.storms_not_scored,
            "storms": len(self.storms),
            "hits": len(errors),
            "pod": mean_or_none(self.storms["error_km"].notna().to_numpy()),
            "cyclone_detections": len(cyclones),
            "false_detections": int(cyclones["is_false"].sum()),
            "far": mean_or_none(cyclones["is_false"].to_numpy()),
            "median_position_error_km": median_or_none(errors),
            "precursors_per_frame": (len(self.detections) - len(cyclones)) / self.whole_frames
            if self.frames
            else None,
        }

    def intervals(self) -> dict[str, Any]:
        """One storm's frames go together, and so do one day's false alarms."""
        storms, cyclones = self.storms, self._cyclones
        days = cyclones["time"].to_numpy().astype("M8[D]")
        return {
            "pod_interval": share_interval(
                storms["error_km"].notna().to_numpy(), storms["track_id"].to_numpy()
            ),
            "far_interval": share_interval(cyclones["is_false"].to_numpy(), days),
            "median_position_error_km_interval": interval(np.median, storms["error_km"].dropna().to_numpy()),
        }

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
            pd.concat([part.storms for part in parts], ignore_index=True),
            pd.concat([part.detections for part in parts], ignore_index=True),
        )


def match_frames(maps: xr.Dataset, detections: pd.DataFrame, tracks: BestTracks) -> FrameMatches:
    maps = known_maps(maps, tracks)
    detections, systems = detections_in(maps, detections), systems_in(maps, tracks)
    shares = scored_shares(maps)
    pairs = pair_up(detections, systems)
    at_cyclone_stage = detections["stage"].to_numpy()[pairs["detection"]] == CYCLONE
    hits = pairs[at_cyclone_stage & (pairs["km"] <= HIT_KM)]
    systems["error_km"] = hits.groupby("system")["km"].min()
    return FrameMatches(
        int((shares > 0).sum()),
        float(shares.sum()),
        int((shares == 0).sum()),
        int((systems["is_cyclone"] & systems["unscored"]).sum()),
        systems[systems["is_cyclone"] & systems["in_view"]],
        detections.assign(is_false=~np.isin(np.arange(len(detections)), pairs["detection"])),
    )
