"""The tables of the shipped bundles on the test files."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from benchmarks.evidence.scored import Scored, tracks_for
from benchmarks.evidence.trained_storms import trained_among_scenes, trained_storms
from benchmarks.pages import table
from tcdetect import find_detections
from tcdetect.evaluation.curves import Ranking, rank_fields, rank_patches, reliability
from tcdetect.evaluation.patch_skill import patch_skill
from tcdetect.evaluation.storm_skill import LEADS_HOURS
from tcdetect.evaluation.track_skill import track_skill
from tcdetect.storms.link_rules import LinkRules

SEASONS, GLOBAL, ATLANTIC = "fields/seasons-test", "fields/global-test", "fields/atlantic-2017-test"
FIELDS = {
    "seasons-test": SEASONS,
    "global-test": GLOBAL,
    "Atlantic": ATLANTIC,
    "Model fields": "model-fields/*",
}
SERIES = {"Global, all splits": "fields/global-*", "Atlantic": ATLANTIC}
SCENES = {name: f"storms/{name}" for name in ("westpac-test", "insat-test", "goes-test")}
NICAM = "patches/nicam-test"
PUBLISHED_PRECISIONS = {
    "Matsuoka et al. (2018), as published": 0.40,
    "The competition's winner, as published": 0.62,
}
BIASES = (-10, 10)
_BANDS = 5


def skill(bundles: list[Scored], geography: bool = True) -> str:
    rows = []
    for (label, files), scored in product(FIELDS.items(), bundles):
        frames = scored.frames(files, geography=geography)
        figures = frames.figures()
        rows.append(
            [
                f"{label}, {figures['frames']} frames",
                f"`{scored.model}`",
                f"{figures['distinct_storms_hit']} of {_storms(scored, frames.storms['storm'])}",
                f"{figures['hits']} of {figures['storms']}",
                _cell(figures, "pod"),
                f"{figures['false_detections']} of {figures['cyclone_detections']}",
                _cell(figures, "far"),
                _cell(figures, "precursors_per_frame", 1),
                _cell(figures, "median_position_error_km", 0),
            ]
        )
    header = [
        "Storms found (trained on)",
        "Sightings hit",
        "POD",
        "False cyclones",
        "FAR",
        "Precursors a frame",
    ]
    return table(["File", "Bundle", *header, "Median error, km"], rows)


def without_geography(bundles: list[Scored]) -> str:
    return skill(bundles, geography=False)


def tracks(bundles: list[Scored]) -> str:
    rows = []
    for (label, files), scored, geography in product(SERIES.items(), bundles, (True, False)):
        frames, figures = scored.frames(files), _along_tracks(scored, files, geography)
        followed = f"{figures['best_tracks_hit']} of {_storms(scored, frames.storms['storm'])}"
        names = f"{label}, {frames.frames} frames", f"`{scored.model}`", "on" if geography else "off"
        rows.append([*names, followed, figures["tracks"], figures["false_tracks"]])
    return table(
        ["Series", "Bundle", "Geography", "Storms followed (trained on)", "Tracks", "False tracks"], rows
    )


def bias(bundles: list[Scored]) -> str:
    rows = []
    for scored in bundles:
        plain, *biased = (
            scored.frames(SEASONS, GLOBAL, bias=watts).summary()["cyclone_detections"]
            for watts in (0, *BIASES)
        )
        rows.append(
            [f"`{scored.model}`", plain, *(f"{count} ({count / plain - 1:+.0%})" for count in biased)]
        )
    return table(["Bundle", "Cyclones", *(f"With {watts:+} W m-2" for watts in BIASES)], rows)


def wind(bundles: list[Scored]) -> str:
    rows = []
    for label, scored in product([*SCENES, "Atlantic"], bundles):
        if label in SCENES:
            figures = patch_skill(*scored.patches(SCENES[label]))
            trained = trained_among_scenes(scored.data, *scored.files(SCENES[label]))
            storms = f"{figures['wind_storms']} ({trained})"
        else:
            frames = scored.frames(ATLANTIC)
            figures = frames.figures() | _along_tracks(scored, ATLANTIC)
            storms = _storms(scored, frames.storms.dropna(subset="error_km")["storm"])
        for way, key in (("One frame", "wind"), ("Along tracks", "track_wind")):
            errors = (_cell(figures, f"{key}_{name}", 1) for name in ("rmse", "bias"))
            counts = storms, figures[f"{key}_sightings"]
            rows.append(
                [label, f"`{scored.model}`", way, *counts, *errors, _cell(figures, f"{key}_coverage")]
            )
    header = ["Storms (trained on)", "Sightings", "RMSE, kt", "Bias, kt", "Inside the 80% interval"]
    return table(["File", "Bundle", "From", *header], rows)


def grades(bundles: list[Scored]) -> str:
    rows = []
    for (label, name), scored in product(SCENES.items(), bundles):
        figures = patch_skill(*scored.patches(name))
        keys = ("grade_accuracy", "grade_balanced_accuracy", "cyclone_recall_at_threshold")
        rows.append(
            [
                f"{label}, {figures['patches']} scenes",
                f"`{scored.model}`",
                *(_cell(figures, key) for key in keys),
            ]
        )
    return table(["File", "Bundle", "Accuracy", "Balanced accuracy", "Cyclones at the threshold"], rows)


def precursors(bundles: list[Scored]) -> str:
    keys = ("precision_at_recall_0.8", "recall_at_threshold", "precision_at_threshold")
    skills = {scored.model: patch_skill(*scored.patches(NICAM)) for scored in bundles}
    rows = [[f"`{model}`", *(_cell(figures, key) for key in keys)] for model, figures in skills.items()]
    rows += [[label, f"{precision:.2f}", "", ""] for label, precision in PUBLISHED_PRECISIONS.items()]
    return table(["Model", "Precision at recall 0.8", "Recall at the threshold", "Precision there"], rows)


def early_marks(bundles: list[Scored]) -> str:
    rows = []
    for label, scored in product(["The three test fields", "goes-test", "insat-test"], bundles):
        if label in SCENES:
            figures = patch_skill(*scored.patches(SCENES[label]))
        else:
            figures = scored.frames(SEASONS, GLOBAL, ATLANTIC).figures()
        cells = [
            cell
            for lead in LEADS_HOURS
            for cell in (figures[f"storms_seen_{lead}h_before"], _cell(figures, f"marked_{lead}h_before"))
        ]
        rows.append([label, f"`{scored.model}`", *cells])
    header = [name for lead in LEADS_HOURS for name in (f"Storms seen {lead} h before", "Share marked")]
    return table(["Files", "Bundle", *header], rows)


def calibration(bundles: list[Scored]) -> str:
    rows = []
    for scored in bundles:
        (field,) = scored.files(SEASONS)
        rankings = {
            ("probability", "nicam-test"): rank_patches(*scored.patches(NICAM)),
            ("cyclone_probability", "goes-test"): rank_patches(*scored.patches(SCENES["goes-test"])),
            ("cyclone_probability", "peaks of seasons-test"): rank_fields(
                scored.maps(field), tracks_for(scored.data, field), geography=False
            ),
        }
        rows += [
            [f"`{key}`, {label}", f"`{scored.model}`", *_reliability_cells(each[key])]
            for (key, label), each in rankings.items()
        ]
    bands = [f"{band / _BANDS:g} to {(band + 1) / _BANDS:g}" for band in range(_BANDS)]
    return table(["Probability", "Bundle", *bands], rows)


def _along_tracks(scored: Scored, files: str, geography: bool = True) -> dict[str, Any]:
    paths = scored.files(files)
    maps = xr.concat([scored.maps(path) for path in paths], "time").sortby("time")
    detections = find_detections(maps, geography=geography)
    return track_skill(maps, detections, tracks_for(scored.data, paths[0]), LinkRules(), lead=False)


def _storms(scored: Scored, names: Iterable[str]) -> str:
    """Their number, and in brackets that of those in any training file."""
    return f"{len(set(names))} ({len(set(names) & trained_storms(scored.data))})"


def _cell(figures: Mapping[str, Any], name: str, digits: int = 2) -> str:
    if figures[name] is None:
        return "none"
    ends = figures.get(f"{name}_interval")
    return f"{figures[name]:.{digits}f}" + (f" [{ends[0]:.{digits}f}, {ends[1]:.{digits}f}]" if ends else "")


def _reliability_cells(ranking: Ranking) -> list[str]:
    cells = ["none"] * _BANDS
    for forecast, observed, count in np.asarray(reliability(ranking, _BANDS)):
        cells[min(int(forecast * _BANDS), _BANDS - 1)] = f"{observed:.2f} of {count:,.0f}"
    return cells
