"""Test scores of networks that were never exported."""

from pathlib import Path
from typing import Any

import xarray as xr

from benchmarks.evidence.study import Study
from tcdetect import Detector, find_detections, open_field
from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.evaluation.frame_skill import match_frames
from tcdetect.evaluation.patch_skill import patch_skill
from tcdetect.fields.patches import open_patches
from tcdetect.inference.bundle import Bundle
from tcdetect_training.export.validation import thresholds_for
from tcdetect_training.networks.ensemble import Ensemble, TorchBackend

PATCH_FILES = {
    "nicam": "patches/nicam-test.nc",
    "westpac": "storms/westpac-test.nc",
    "goes": "storms/goes-test.nc",
}
FIELD_FILES = {"global": "fields/global-test.nc", "atlantic": "fields/atlantic-2017-test.nc"}


def torch_detector(ensemble: Ensemble, study: Study | None, bfloat16: bool = False) -> Detector:
    """With a study, it gets thresholds of its own from the validation files."""
    manifest, backend = Bundle.load().manifest, TorchBackend(ensemble, bfloat16=bfloat16)
    if study:
        thresholds = thresholds_for(backend.run, *study.validation, "soft")
        manifest = manifest.model_copy(update={"thresholds": thresholds})
    return Detector(manifest, backend)


def patch_scores(detector: Detector, path: Path) -> dict[str, Any]:
    with open_patches(path) as patches:
        return patch_skill(detector.classify(patches), patches.truth)


def field_scores(detector: Detector, field: xr.DataArray, tracks: BestTracks) -> dict[str, Any]:
    maps = detector.detect(field)
    return match_frames(maps, find_detections(maps), tracks).summary()


def scores_on(detector: Detector, study: Study, names: list[str]) -> dict[str, Any]:
    scores = {}
    for name in names:
        if name in PATCH_FILES:
            scores[name] = patch_scores(detector, study.data / PATCH_FILES[name])
        else:
            with open_field(study.data / FIELD_FILES[name]) as field:
                scores[name] = field_scores(detector, field, study.tracks)
    return scores
