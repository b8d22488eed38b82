"""From trained members to a bundle. Everything that is chosen here is chosen on validation files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields import as_olr, regridder_for
from tcdetect.grades import grade_of
from tcdetect.inference.bundle import GRAPH_FILE, Bundle, checksum
from tcdetect.inference.detector import Detector
from tcdetect.inference.manifest import Manifest, MemberRecord, OlrStatistics
from tcdetect.inference.scanning import Network, scan_dense
from tcdetect.inference.session import Session
from tcdetect.lattice import OLR_OFFSET, OLR_SCALE, WINDOW, scale_olr
from tcdetect.skill.calibration import FEWEST_TARGETS
from tcdetect.skill.truth import BestTracks
from tcdetect.tables import read_best_tracks
from tcdetect_training.checkpoints import PARENT, load_members
from tcdetect_training.ensemble import Ensemble
from tcdetect_training.frames import read_frames
from tcdetect_training.graph import check_graph, export_graph
from tcdetect_training.prepare import data_files
from tcdetect_training.resolution import PROMISED, choose_limits, load_field
from tcdetect_training.skill import comparison, skill_on
from tcdetect_training.validation import Validation, storms_in, targets_of, thresholds_for, wind_adjustment
from tcdetect_training.views import VIEW_SETS
from tcdetect_training.weights import optimise_weights


def export_bundle(run: Path, data: Path, name: str, report: Callable[[str], None]) -> Bundle:
    members, recipe = load_members(run)
    patches = Validation.read(data, "patches")
    if "label" not in patches.truth:
        raise InputError(
            f"The validation patches in {data} have no labels. Add `label`, or use TC/ and nonTC/."
        )
    storms = Validation.read(data, "storms") if data_files(data, "storms", "val") else patches
    storms = storms.where(storms.truth["wind"].notna())
    parent = Bundle.load(run / PARENT) if (run / PARENT).exists() else None
    labels, grades = patches.truth["label"].to_numpy(), grade_of(storms.truth["wind"])
    if not {0, 1} <= set(labels):
        raise InputError(f"The validation patches in {data} are all of one class; expected both. Add more.")

    views, weights = VIEW_SETS[recipe.views], [1 / len(members)] * len(members)
    if recipe.member_weights == "optimised":
        report("Weighting the members")
        singles = [Ensemble([member], [1], views, recipe.voting) for member in members]
        alone = [_in_torch(single) for single in singles]
        patch_scores, storm_scores = (
            np.stack([part.scored_by(net) for net in alone]) for part in (patches, storms)
        )
        # Window by window, padded networks would take hours over a field.
        fields = data_files(data, "fields", "val") if singles[0].window_exact else []
        empty_scores = _scores_of_empty_windows(alone, patch_scores.shape[2], fields, data)
        weights = optimise_weights(patch_scores, labels, storm_scores, grades, empty_scores, recipe.seed)

    report("Exporting to ONNX")
    ensemble = Ensemble(members, weights, views, recipe.voting)
    if ensemble.wind and storms_in(storms.truth) < FEWEST_TARGETS:
        report(f"The wind stays as it was learnt: calibrating it needs {FEWEST_TARGETS} validation storms.")
    elif ensemble.wind:
        adjustment = wind_adjustment(_in_torch(ensemble), storms)
        for member in members:
            member.adjust_wind(*adjustment)
    graph = export_graph(ensemble)
    difference = check_graph(graph, ensemble, _mosaics((storms if len(storms.windows) else patches).windows))

    report("Setting the thresholds")
    thresholds = thresholds_for(Session(graph, "cpu").run, patches, storms, recipe.voting)
    for key, targets in targets_of(patches, storms).items():
        count = storms_in(targets.truth)
        report(f"{key}: {len(targets.truth)} validation images of {count} storms")
        if parent and count < FEWEST_TARGETS:
            report(f"A threshold needs {FEWEST_TARGETS} storms, so it stays as in {parent.manifest.name}.")
            thresholds = thresholds.model_copy(update={key: getattr(parent.manifest.thresholds, key)})
    manifest = Manifest(
        name=name,
        sha256={GRAPH_FILE: checksum(graph)},
        window_exact=ensemble.window_exact,
        outputs=ensemble.outputs,
        members=[
            MemberRecord(hard_negative_ratio=ratio, weight=weight)
            for ratio, weight in zip(recipe.hard_negative_ratios, weights, strict=True)
        ],
        views=views,
        thresholds=thresholds,
        limits=PROMISED,
        training_olr=_training_statistics(data, patches),
        validation={},
        recipe=recipe.model_dump(),
    )

    report("Validating, and finding the coarsest input that keeps its skill")
    detector = Detector(Bundle(manifest, graph))
    validation: dict[str, Any] = skill_on(detector, data)
    if parent:
        report(comparison(skill_on(Detector(parent), data), validation))
    validation["largest_difference_from_torch"] = difference
    scenes = [
        s for s in map(xr.load_dataset, data_files(data, "storms", "val")) if s.sizes["y"] >= 2 * WINDOW
    ]
    whole = [load_field(path) for path in data_files(data, "fields", "val")]
    limits = PROMISED
    if scenes or whole:
        tracks = BestTracks(read_best_tracks(data / "tracks.csv"))
        limits, validation["resolution"] = choose_limits(detector, scenes, whole, tracks)
    return Bundle(manifest.model_copy(update={"limits": limits, "validation": validation}), graph)


def _scores_of_empty_windows(
    networks: list[Network], channels: int, fields: list[Path], data: Path
) -> np.ndarray:
    """(network, window, channel), for the windows of these fields that are clear of every track."""
    scores = [np.empty((len(networks), 0, channels), dtype=np.float32)]
    for path in fields:
        for frame in read_frames(path, BestTracks(read_best_tracks(data / "tracks.csv"))):
            image, empty = scale_olr(frame.filled), frame.negatives
            scores.append(
                np.stack(
                    [scan_dense(net, image[None], empty[None], channels)[0][:, empty].T for net in networks]
                )
            )
    return np.concatenate(scores, axis=1)


def _in_torch(ensemble: Ensemble) -> Network:
    ensemble.eval().requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return lambda windows: ensemble(torch.from_numpy(windows[:, None])).numpy()


def _mosaics(windows: np.ndarray) -> np.ndarray:
    """Real cloud in images that are wider than they are tall, to check the free axes with."""
    chosen = windows[np.linspace(0, len(windows) - 1, 24).astype(int)].reshape(4, 2, 3, WINDOW, WINDOW)
    return chosen.transpose(0, 1, 3, 2, 4).reshape(4, 2 * WINDOW, 3 * WINDOW)


def _training_statistics(data: Path, patches: Validation) -> OlrStatistics:
    """Of whole fields if there are any, since that is what a service is sent."""
    fields = map(load_field, data_files(data, "fields", "train"))
    pixels = [regridder_for(as_olr(field))(step).ravel() for field in fields for step in field.to_numpy()]
    olr = np.concatenate(pixels) if pixels else OLR_OFFSET - OLR_SCALE * patches.windows
    return OlrStatistics(mean=np.nanmean(olr, dtype=float).round(1), std=np.nanstd(olr, dtype=float).round(1))
