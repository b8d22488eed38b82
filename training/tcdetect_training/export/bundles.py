"""The steps from a run's checkpoints to a bundle."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from tcdetect.evaluation.calibration import FEWEST_TARGETS
from tcdetect.fields import as_olr, regridder_for
from tcdetect.inference.backends.onnx_runtime import OnnxRuntime
from tcdetect.inference.bundle import GRAPH_FILE, Bundle, checksum
from tcdetect.inference.detector import Detector
from tcdetect.inference.manifest import Manifest, MemberRecord, OlrStatistics
from tcdetect.lattice import OLR_OFFSET, OLR_SCALE, WINDOW
from tcdetect_training.data.folder import data_files, storms_in
from tcdetect_training.export.hit_threshold import threshold_for_hits
from tcdetect_training.export.limits import PROMISED, choose_limits, load_field
from tcdetect_training.export.member_weights import weights_of
from tcdetect_training.export.skill import comparison, skill_on
from tcdetect_training.export.validation import (
    Validation,
    read_validation,
    targets_of,
    thresholds_for,
    wind_adjustment,
)
from tcdetect_training.fit.checkpoints import PARENT, load_members
from tcdetect_training.networks.ensemble import Ensemble, TorchBackend
from tcdetect_training.networks.graph import check_graph, export_graph
from tcdetect_training.networks.views import VIEW_SETS


def export_bundle(run: Path, data: Path, name: str, report: Callable[[str], None]) -> Bundle:
    """Weight the members, calibrate the wind, export the graph, and set thresholds and limits.

    Args:
        run: The folder of finished checkpoints.
        data: The data folder, of which only the validation files decide anything.
        name: The bundle's name.
        report: Is told of each step and, after fine-tuning, of the skill before and after.
    """
    (members, recipe), (patches, storms) = load_members(run), read_validation(data)
    parent = Bundle.load(run / PARENT) if (run / PARENT).exists() else None
    views, weights = VIEW_SETS[recipe.views], [1 / len(members)] * len(members)
    if recipe.member_weights == "optimised":
        report("Weighting the members")
        singles = [Ensemble([member], [1], views, recipe.voting) for member in members]
        weights = weights_of(singles, patches, storms, data, recipe.seed)
    ensemble = Ensemble(members, weights, views, recipe.voting)
    if ensemble.wind and storms_in(storms.truth) < FEWEST_TARGETS:
        report(f"The wind stays as it was learnt: calibrating it needs {FEWEST_TARGETS} validation storms.")
    elif ensemble.wind:
        ensemble.adjust_wind(*wind_adjustment(TorchBackend(ensemble).run, storms))

    report("Exporting to ONNX")
    graph = export_graph(ensemble)
    difference = check_graph(graph, ensemble, _mosaics((storms if len(storms.windows) else patches).windows))

    report("Setting the thresholds")
    thresholds = thresholds_for(OnnxRuntime(graph, "cpu").run, patches, storms, recipe.voting)
    for key, targets in targets_of(patches, storms).items():
        report(f"{key}: {len(targets.truth)} validation images of {storms_in(targets.truth)} storms")
        if parent and storms_in(targets.truth) < FEWEST_TARGETS:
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

    if recipe.cyclone_recall_of == "hits":
        threshold, sightings = threshold_for_hits(Detector.load(Bundle(manifest, graph)), data)
        report(f"cyclone_probability: set instead on the hits of {sightings} storms in validation scenes")
        thresholds = thresholds.model_copy(update={"cyclone_probability": threshold})
        manifest = manifest.model_copy(update={"thresholds": thresholds})

    report("Validating, and finding the coarsest input that keeps its skill")
    detector = Detector.load(Bundle(manifest, graph))
    skill = skill_on(detector, data)
    if parent:
        report(comparison(skill_on(Detector.load(parent), data), skill))
    limits, resolution = (recipe.limits, []) if recipe.limits else choose_limits(detector, data)
    validation = {"largest_difference_from_torch": difference, **skill, "resolution": resolution}
    return Bundle(manifest.model_copy(update={"limits": limits, "validation": validation}), graph)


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
