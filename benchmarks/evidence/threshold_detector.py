"""A cold-cloud threshold detector that was tuned on our training fields."""

from itertools import product
from typing import Any

import pandas as pd
import xarray as xr

from benchmarks.cold_cloud import cold_features
from benchmarks.evidence.scoring import FIELD_FILES
from benchmarks.evidence.study import Study
from benchmarks.pages import table
from tcdetect import Detector, open_field
from tcdetect.evaluation.frame_skill import FrameMatches, match_frames
from tcdetect.evaluation.patch_skill import RECALL

THRESHOLDS = (100, 110, 120, 135, 150, 175)
SMOOTHINGS_PIXELS = (1, 5)
LEAST_PIXELS = (20, 50, 100, 200, 400, 800, 1600, 3200)
LATITUDES = ((0, 45), (5, 45), (8, 32))
_TUNING_STEPS = {"global-train": slice(None, None, 3), "global-val": slice(None)}


def threshold_detector(study: Study) -> str:
    tuned = study.kept("tobac", lambda: _tune_and_test(study))
    rows = []
    for aim, result in tuned.items():
        threshold, smoothing, least, (low, high) = result["settings"]
        rule = f"{least} pixels below {threshold} W m-2, smoothed by {smoothing}, {low}° to {high}°"
        rows.append([f"tobac, tuned for {aim}: {rule}", *_cells(result)])
    return table(["Detector", "Global hits", "Global FAR", "Atlantic hits", "Atlantic FAR"], rows)


def _cells(scores: dict[str, Any]) -> list[str]:
    return [
        cell
        for skill in map(scores.get, FIELD_FILES)
        if skill
        for cell in (
            f"{skill['hits']} of {skill['storms']}",
            f"{skill['far']:.2f}, {skill['false_detections']} false",
        )
    ]


def _tune_and_test(study: Study) -> dict[str, Any]:
    def read(name: str, steps: slice) -> tuple[xr.DataArray, xr.Dataset]:
        with open_field(study.data / name) as olr:
            olr = olr.isel(time=steps).load()
        # The maps only say which storms lie where we could score them, so that both count the same ones.
        return olr, Detector.load("fast", "cpu").detect(olr)

    def matched(features: pd.DataFrame, maps: xr.Dataset, least: int, band: tuple[int, int]) -> FrameMatches:
        kept = features[(features["pixels"] >= least) & features["lat"].abs().between(*band)]
        return match_frames(maps, kept.assign(stage="cyclone"), study.tracks)

    fields = [read(f"fields/{name}.nc", steps) for name, steps in _TUNING_STEPS.items()]
    trials: list[dict[str, Any]] = []
    for threshold, smoothing in product(THRESHOLDS, SMOOTHINGS_PIXELS):
        found = [(cold_features(olr, threshold, smoothing), maps) for olr, maps in fields]
        for least, band in product(LEAST_PIXELS, LATITUDES):
            skill = FrameMatches.join([matched(*each, least, band) for each in found]).summary()
            trials.append(skill | {"settings": (threshold, smoothing, least, band)})
    chosen = {
        "best CSI": max(trials, key=lambda t: t["hits"] / (t["storms"] + t["false_detections"])),
        f"POD {RECALL}": min((t for t in trials if t["pod"] >= RECALL), key=lambda t: t["false_detections"]),
    }
    results = {aim: {"settings": trial["settings"]} for aim, trial in chosen.items()}
    for name, path in FIELD_FILES.items():
        olr, maps = read(path, slice(None))
        for result in results.values():
            threshold, smoothing, least, band = result["settings"]
            matches = matched(cold_features(olr, threshold, smoothing), maps, least, band)
            result[name] = matches.summary()
    return results
