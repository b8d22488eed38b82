"""Hits and false alarms on fields, frame by frame."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.lattice import GLOBAL_COLUMNS, HALF_WINDOW_DEGREES, MAX_LATITUDE
from tcdetect.skill.truth import BestTracks
from tcdetect.sphere import distance_km, wrap_longitude

HIT_KM = 300
FALSE_KM = 500


@dataclass(frozen=True)
class FrameMatches:
    frames: int
    storms: pd.DataFrame  # a row for each storm that counts in each frame, with error_km to a cyclone
    detections: pd.DataFrame  # the detections, with nearest_km to a tracked system

    def summary(self) -> dict[str, float | None]:
        """POD and FAR are None where there is nothing to divide by."""
        cyclones = self.detections[self.detections["stage"] == "cyclone"]
        errors = self.storms["error_km"][self.storms["error_km"] <= HIT_KM]
        false = int((cyclones["nearest_km"] > FALSE_KM).sum())
        return {
            "frames": self.frames,
            "storms": len(self.storms),
            "hits": len(errors),
            "pod": len(errors) / len(self.storms) if len(self.storms) else None,
            "cyclone_detections": len(cyclones),
            "false_detections": false,
            "far": false / len(cyclones) if len(cyclones) else None,
            "median_position_error_km": float(errors.median()) if len(errors) else None,
            "precursors_per_frame": (len(self.detections) - len(cyclones)) / self.frames,
        }

    @classmethod
    def join(cls, parts: list["FrameMatches"]) -> "FrameMatches":
        return cls(
            sum(part.frames for part in parts),
            pd.concat([part.storms for part in parts], ignore_index=True),
            pd.concat([part.detections for part in parts], ignore_index=True),
        )


def match_frames(maps: xr.Dataset, detections: pd.DataFrame, tracks: BestTracks) -> FrameMatches:
    if "time" not in maps.coords or maps["time"].dtype.kind != "M":
        raise InputError(
            "The field has no dates in the real calendar, so it cannot be matched to best tracks."
        )
    covered = maps["probability"].notnull().any([dim for dim in ("time", "member") if dim in maps.dims])
    covered = covered.compute()
    members = maps["member"].to_numpy() if "member" in maps.dims else [None]
    detections = detections.assign(nearest_km=np.inf).reset_index(drop=True)
    rows_at = detections.groupby("time").indices
    storms = []
    for time in maps["time"].to_numpy():
        systems = tracks.at(time)
        counted = systems["is_cyclone"] & _well_inside(systems, covered, maps.attrs)
        found = detections.iloc[rows_at.get(pd.Timestamp(time), [])]
        lat, lon = (found[name].to_numpy()[:, None] for name in ("lat", "lon"))
        distances = distance_km(lat, lon, systems["lat"], systems["lon"])
        detections.loc[found.index, "nearest_km"] = distances.min(axis=1, initial=np.inf)
        for member in members:
            cyclones = (found["stage"] == "cyclone") & (member is None or found["member"] == member)
            errors = distances[cyclones.to_numpy()].min(axis=0, initial=np.inf)
            storms.append(systems.assign(time=time, error_km=errors)[counted])
    return FrameMatches(len(storms), pd.concat(storms, ignore_index=True), detections)


def _well_inside(systems: pd.DataFrame, covered: xr.DataArray, attrs: dict) -> np.ndarray:
    """Within 45° of the equator and half a window inside the field, which need not be a rectangle."""
    south, north, west, east = attrs["input_south_north_west_east"]
    lat, lon = systems["lat"].to_numpy(), systems["lon"].to_numpy()
    inside = (abs(lat) <= MAX_LATITUDE) & (np.minimum(lat - south, north - lat) >= HALF_WINDOW_DEGREES)
    if covered.sizes["lon"] != GLOBAL_COLUMNS:
        inside &= abs(wrap_longitude(lon - (west + east) / 2)) <= (east - west) / 2 - HALF_WINDOW_DEGREES
    rows = abs(lat[:, None] - covered["lat"].to_numpy()).argmin(axis=1)
    columns = abs(wrap_longitude(lon[:, None] - covered["lon"].to_numpy())).argmin(axis=1)
    return inside & covered.transpose("lat", "lon").to_numpy()[rows, columns]
