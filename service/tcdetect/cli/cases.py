"""The arguments that `evaluate` and `calibrate` share, and scoring them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tcdetect.cli.console import load_detector, note
from tcdetect.errors import InputError
from tcdetect.read_options import ReadOptions

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

    from tcdetect.batch.record import ScoringSettings
    from tcdetect.evaluation.best_tracks import BestTracks
    from tcdetect.evaluation.cases import FieldCase, PatchCase

Scored = Annotated[
    Path,
    typer.Argument(metavar="INPUT", help="An output folder of `score`, a field, or patches.", exists=True),
]
Tracks = Annotated[Path | None, typer.Option(help="Best tracks: the truth for a folder or a field.")]
Labels = Annotated[Path | None, typer.Option(help="Labels or winds, for patches that hold none.")]
Model = Annotated[
    str | None,
    typer.Option(metavar="NAME_OR_DIR", help="A bundle's name or folder.", show_default="ensemble"),
]


@contextmanager
def open_case(
    path: Path, tracks: Path | None, labels: Path | None, model: str | None, device: str, reading: ReadOptions
) -> Iterator["FieldCase | PatchCase"]:
    from tcdetect import find_detections, open_field
    from tcdetect.batch.folder import OutputFolder
    from tcdetect.batch.record import RECORD
    from tcdetect.evaluation.cases import FieldCase, PatchCase, truth_for
    from tcdetect.evaluation.matching import detections_in
    from tcdetect.fields.patches import open_patches
    from tcdetect.inference.bundle import DEFAULT_MODEL
    from tcdetect.storms.link_rules import LinkRules

    is_output = (path / RECORD).exists()
    if tracks and labels:
        raise InputError(
            "Both --tracks and --labels were given; expected tracks for fields or labels for patches."
        )
    if tracks is None:
        if is_output:
            raise InputError(f"{path} holds maps, which are compared with best tracks. Give --tracks.")
        with open_patches(path, variable=reading.variable, units=reading.units) as patches:
            labelled = truth_for(patches, labels)
            if labelled.attrs.get("reading"):
                note(labelled.attrs["reading"])
            yield PatchCase(load_detector(model or DEFAULT_MODEL, device).classify(patches), labelled)
        return
    if is_output:
        folder = OutputFolder(path)
        _check_scored_as_asked(path, folder.record.settings, model, reading)
        with folder.maps() as maps:
            truth, known, unknown = _read_truth(tracks, maps)
            maps, rules = maps.isel(time=known), folder.record.link_rules or LinkRules()
            yield FieldCase(maps, detections_in(maps, folder.detections()), truth, rules, unknown)
    else:
        with open_field(path, **reading.given) as field:
            truth, known, unknown = _read_truth(tracks, field)
            maps = load_detector(model or DEFAULT_MODEL, device).detect(field).isel(time=known)
        yield FieldCase(maps, find_detections(maps), truth, LinkRules(), unknown)


def _read_truth(path: Path, frames: "xr.Dataset | xr.DataArray") -> tuple["BestTracks", "np.ndarray", int]:
    """The best tracks, whether they can tell of each time, and the number of frames of which they cannot."""
    from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
    from tcdetect.evaluation.matching import frame_times, known_steps

    times = frame_times(frames)
    table = read_best_tracks(path, (times.min(), times.max()))
    note(table.attrs["reading"])
    truth = BestTracks(table)
    known = known_steps(times, truth)
    return truth, known, int((~known).sum()) * frames.sizes.get("member", 1)


def _check_scored_as_asked(
    path: Path, used: "ScoringSettings", model: str | None, reading: ReadOptions
) -> None:
    """A folder is not scored again, so other options would have no effect."""
    from tcdetect.inference.bundle import Bundle

    asked = used.model_copy(update={"reading": replace(used.reading, **reading.given)})
    if model:
        bundle = Bundle.load(model)
        asked.model, asked.model_fingerprint = bundle.manifest.name, bundle.fingerprint
    if differences := used.differences(asked):
        raise InputError(
            f"{path} was scored with {'; '.join(differences)}. Leave that option out, or score again into "
            "another folder."
        )
