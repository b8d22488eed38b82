"""The shipped bundles on the test files: skill, the southern hemisphere and calibration."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.evidence.scoring import FIELD_FILES, PATCH_FILES, field_scores, scores_on
from benchmarks.evidence.study import Study, with_interval
from benchmarks.pages import table
from tcdetect import Detector, open_field
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect.evaluation.curves import Ranking, rank_fields, rank_patches, reliability
from tcdetect.fields.patches import open_patches
from tcdetect.inference.bundle import Bundle
from tcdetect_training.export.limits import load_field

# The file, the label, the figure, its digits, and the ensemble's goal as a least or a greatest value.
_SKILL = (
    ("global", "Hits, of {storms}", "hits", 0, 8, None),
    ("global", "FAR", "far", 2, None, 0.15),
    ("global", "False cyclones in {frames} frames", "false_detections", 0, None, None),
    ("global", "Precursors on a field", "precursors_per_frame", 0, None, 40),
    ("atlantic", "POD, of {storms}", "pod", 2, 0.97, None),
    ("atlantic", "FAR", "far", 2, None, 0.02),
    ("atlantic", "Median position error, km", "median_position_error_km", 0, None, None),
    ("nicam", "Precision at recall 0.8", "precision_at_recall_0.8", 3, 0.40, None),
    ("nicam", "Recall at the threshold", "recall_at_threshold", 2, None, None),
    ("nicam", "Precision at the threshold", "precision_at_threshold", 2, None, None),
    ("nicam", "Positives at the cyclone stage", "positives_at_cyclone_stage", 2, None, None),
    ("nicam", "Negatives at the cyclone stage", "negatives_at_cyclone_stage", 4, None, None),
    ("westpac", "Grade accuracy", "grade_accuracy", 3, 0.82, None),
    ("westpac", "Balanced accuracy, over three grades", "grade_balanced_accuracy", 3, 0.78, None),
    ("westpac", "Recall at the cyclone threshold", "cyclone_recall_at_threshold", 2, None, None),
    ("goes", "Grade accuracy", "grade_accuracy", 3, 0.76, None),
    ("goes", "Recall of grade 0", "grade_0_recall", 2, 0.65, None),
    ("goes", "Recall at the cyclone threshold", "cyclone_recall_at_threshold", 2, None, None),
)
_BANDS = 5


def bundle_scores(study: Study, model: str) -> dict[str, Any]:
    def measure() -> dict[str, Any]:
        scores = scores_on(Detector.load(model, "cpu"), study, [*PATCH_FILES, *FIELD_FILES])
        scores["goes"]["grade_0_recall"] = scores["goes"]["grade_recalls"][0]
        return scores

    return study.kept(f"skill-{Bundle.load(model).fingerprint[:8]}", measure)


def skill(study: Study) -> str:
    ensemble, fast = (bundle_scores(study, model) for model in ("ensemble", "fast"))
    rows = []
    for file, label, figure, digits, least, most in _SKILL:
        value, goal = ensemble[file][figure], ""
        if least or most:
            met = value >= least if least else value <= most
            goal = f"{least or most:g}" + ("" if met else ", **not met**")
        cells = [
            with_interval(s[file][figure], s[file].get(f"{figure}_interval"), digits)
            for s in (ensemble, fast)
        ]
        rows.append([file, label.format(**ensemble[file]), cells[0], goal, cells[1]])
    return table(["Test file", "Figure", "`ensemble`", "Goal", "`fast`"], rows)


def southern(study: Study) -> str:
    def measure() -> dict[str, Any]:
        fixes = read_best_tracks(study.data / "tracks.csv")
        tracks, detector = BestTracks(fixes.assign(lat=-fixes["lat"])), Detector.load(device="cpu")
        fields = {name: load_field(study.data / path) for name, path in FIELD_FILES.items()}
        return {n: field_scores(detector, f.assign_coords(lat=-f["lat"]), tracks) for n, f in fields.items()}

    mirrored = study.kept(f"southern-{Bundle.load().fingerprint[:8]}", measure)
    rows = [
        [name, way, f"{s['hits']} of {s['storms']}", f"{s['far']:.2f}", f"{s['precursors_per_frame']:.1f}"]
        for name in FIELD_FILES
        for way, s in (("As observed", bundle_scores(study, "ensemble")[name]), ("Mirrored", mirrored[name]))
    ]
    return table(["Test file", "Hemispheres", "Hits", "FAR", "Precursors on a field"], rows)


def calibration(study: Study) -> str:
    def measure() -> dict[str, list[str]]:
        detector, rankings = Detector.load(device="cpu"), {}
        for name, key in (("nicam", "probability"), ("goes", "cyclone_probability")):
            with open_patches(study.data / PATCH_FILES[name]) as patches:
                rankings[f"`{key}`, {name}"] = rank_patches(detector.classify(patches), patches.truth)[key]
        with open_field(study.data / FIELD_FILES["global"]) as field:
            peaks = rank_fields(detector.detect(field), study.tracks)["cyclone_probability"]
        rankings["`cyclone_probability`, peaks of global"] = peaks
        return {name: _reliability_cells(ranking) for name, ranking in rankings.items()}

    cells = study.kept(f"calibration-{Bundle.load().fingerprint[:8]}", measure)
    bands = [f"{band / _BANDS:g} to {(band + 1) / _BANDS:g}" for band in range(_BANDS)]
    return table(["Probability", *bands, "Mean gap"], [[name, *row] for name, row in cells.items()])


def _reliability_cells(ranking: Ranking) -> list[str]:
    bands: pd.DataFrame = reliability(ranking, _BANDS)
    cells = ["none"] * _BANDS
    for forecast, observed, count in bands.to_numpy():
        cells[min(int(forecast * _BANDS), _BANDS - 1)] = f"{observed:.2f} of {count:,.0f}"
    gap = np.average((bands["forecast"] - bands["observed"]).abs(), weights=bands["count"])
    return [*cells, f"{gap:.2f}"]
