"""What `evaluate` and `calibrate` work on: an input's scores beside the truth."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.batch.folder import OutputFolder
from tcdetect.batch.record import RECORD, ScoringSettings
from tcdetect.errors import InputError
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect.evaluation.curves import Ranking, rank_fields, rank_patches
from tcdetect.evaluation.frame_skill import match_frames
from tcdetect.evaluation.labels import scene_truth
from tcdetect.evaluation.matching import WIND_MINUTES, detections_in, frame_times, known_steps
from tcdetect.evaluation.patch_skill import patch_skill
from tcdetect.evaluation.track_skill import track_skill
from tcdetect.fields import open_field
from tcdetect.fields.patches import open_patches
from tcdetect.inference.bundle import AUTO, DEFAULT_MODEL, Bundle
from tcdetect.inference.manifest import Thresholds
from tcdetect.inference.maps import stage_at
from tcdetect.notices import warn
from tcdetect.outputs import CYCLONE
from tcdetect.read_options import ReadOptions
from tcdetect.storms import find_detections
from tcdetect.storms.basins import basin_of
from tcdetect.storms.link_rules import LinkRules
from tcdetect.tables.ticks import calendar_of
from tcdetect.wording import counted

if TYPE_CHECKING:
    from tcdetect.inference.detector import Detector


@dataclass(frozen=True)
class FieldCase:
    maps: xr.Dataset
    detections: pd.DataFrame
    truth: BestTracks
    rules: LinkRules
    frames_without_truth: int = 0
    geography: bool = True

    @property
    def attrs(self) -> Mapping[Any, Any]:
        return self.maps.attrs

    def figures(self) -> dict[str, Any]:
        frames = match_frames(self.maps, self.detections, self.truth)
        by_track = track_skill(self.maps, self.detections, self.truth, self.rules)
        if frames.storms_not_scored:
            warn(
                f"Left out {counted(frames.storms_not_scored, 'storm position')} whose own place was not "
                "scored in that frame."
            )
        if "wind" in self.detections and self.truth.wind_minutes not in WIND_MINUTES:
            warn(
                f"Winds are not scored: the tracks' are {self.truth.wind_minutes}-minute means, not 1 or 10."
            )
        self._warn_of_basins_without_tracks(frames.detections)
        counts = {"frames": frames.frames, "frames_without_truth": self.frames_without_truth}
        if "wind" in self.detections:
            counts["true_wind_minutes"] = self.truth.wind_minutes
        return counts | frames.figures() | by_track

    def skill_at(self, thresholds: Thresholds) -> dict[str, Any]:
        """The main figures, had the maps been scored with these thresholds."""
        stage = self.maps["detected"].copy(
            data=stage_at({name: layer.data for name, layer in self.maps.items()}, thresholds)
        )
        maps = self.maps.assign(detected=stage).assign_attrs(
            threshold_cyclone_probability=thresholds.cyclone_probability
        )
        skill = match_frames(maps, find_detections(maps, geography=self.geography), self.truth).summary()
        return {name: skill[name] for name in ("pod", "far", "false_detections", "precursors_per_frame")}

    def rankings(self) -> dict[str, Ranking]:
        return rank_fields(self.maps, self.truth, self.geography)

    def _warn_of_basins_without_tracks(self, detections: pd.DataFrame) -> None:
        false = detections[detections["is_false"] & (detections["stage"] == CYCLONE)]
        fixes = self.truth.fixes()
        basins = basin_of(false["lat"], false["lon"])
        if len(lacking := basins[~np.isin(basins, basin_of(fixes["lat"], fixes["lon"]))]):
            warn(
                f"The best tracks have no row in {', '.join(np.unique(lacking))}, where "
                f"{counted(len(lacking), 'detection')} counted as false. If they leave such a basin out, FAR "
                "is too high: give tracks for every basin in view."
            )


@dataclass(frozen=True)
class PatchCase:
    classified: pd.DataFrame
    truth: pd.DataFrame
    attrs: Mapping[str, str]

    def figures(self) -> dict[str, Any]:
        return patch_skill(self.classified, self.truth)

    def skill_at(self, thresholds: Thresholds) -> dict[str, Any]:
        """The figures that depend on the thresholds, had these been the bundle's."""
        skill = patch_skill(
            self.classified.assign(detected=stage_at(self.classified, thresholds)), self.truth
        )
        return {name: value for name, value in skill.items() if name.endswith(("_threshold", "_stage"))}

    def rankings(self) -> dict[str, Ranking]:
        return rank_patches(self.classified, self.truth)


@contextmanager
def open_case(
    path: Path,
    tracks: Path | None,
    labels: Path | None,
    model: str | None,
    load_detector: Callable[[str, xr.DataArray | None], "Detector"],
    note: Callable[[str], None],
    reading: ReadOptions,
    geography: bool | None = None,
    *,
    winds: Path | None = None,
    wind_minutes: int | None = None,
) -> Iterator[FieldCase | PatchCase]:
    """An output folder or a field beside best tracks, or patches beside their labels.

    `load_detector` is called with a model's name, and any field, only if there is anything to score.
    `note` hears how the truth was read. `winds` is a table of 1-minute winds for patches, and
    `wind_minutes` what the tracks' winds are means over.
    """
    is_output = (path / RECORD).exists()
    if tracks and labels:
        raise InputError(
            "Both ⟦tracks⟧ and ⟦labels⟧ were given; expected tracks for fields or labels for patches."
        )
    if (winds and tracks) or (wind_minutes and not tracks):
        raise InputError("⟦winds⟧ is for patches, and ⟦wind_minutes⟧ for best tracks. Leave the other out.")
    if wind_minutes not in (None, *WIND_MINUTES):
        raise InputError(f"⟦wind_minutes⟧ is {wind_minutes}; expected 1 or 10.")
    if tracks is None:
        if is_output:
            raise InputError(f"{path} holds maps, which are compared with best tracks. Give ⟦tracks⟧.")
        with open_patches(path, variable=reading.variable, units=reading.units) as patches:
            labelled = scene_truth(patches, labels, winds)
            if labelled.attrs.get("reading"):
                note(labelled.attrs["reading"])
            detector = load_detector(model or DEFAULT_MODEL, None)
            yield PatchCase(
                detector.classify(patches), labelled, {**patches.attrs, "model": detector.manifest.name}
            )
        return
    if is_output:
        folder = OutputFolder(path)
        _check_scored_as_asked(path, folder.record.settings, model, reading)
        if geography not in (None, folder.record.geography):
            raise InputError(
                f"{path} was scored with the other setting of ⟦geography⟧. Score it again with this."
            )
        folder.repeat_warnings()
        with folder.maps() as maps:
            truth, known, unknown = _read_truth(tracks, maps, note, wind_minutes)
            maps, rules = folder.with_masks(maps.isel(time=known)), folder.record.link_rules or LinkRules()
            yield FieldCase(
                maps, detections_in(maps, folder.detections()), truth, rules, unknown, folder.record.geography
            )
    else:
        with open_field(path, **reading.given) as field:
            truth, known, unknown = _read_truth(tracks, field, note, wind_minutes)
            maps = load_detector(model or DEFAULT_MODEL, field).detect(field).isel(time=known)
        weighs = geography is not False
        yield FieldCase(maps, find_detections(maps, geography=weighs), truth, LinkRules(), unknown, weighs)


def _read_truth(
    path: Path, frames: xr.Dataset | xr.DataArray, note: Callable[[str], None], wind_minutes: int | None
) -> tuple[BestTracks, np.ndarray, int]:
    """The best tracks, whether they can tell of each time, and the number of frames of which they cannot."""

    times = frame_times(frames)
    table = read_best_tracks(path, (times.min(), times.max()), calendar_of(times))
    note(table.attrs["reading"])
    truth = BestTracks(table)
    truth.wind_minutes = wind_minutes or truth.wind_minutes
    known = known_steps(times, truth)
    return truth, known, int((~known).sum()) * frames.sizes.get("member", 1)


def _check_scored_as_asked(
    path: Path, used: ScoringSettings, model: str | None, reading: ReadOptions
) -> None:
    """A folder is not scored again, so other options would have no effect."""

    asked = used.model_copy(update={"reading": replace(used.reading, **reading.given)})
    if model and model != AUTO:
        bundle = Bundle.load(model)
        asked.model, asked.model_fingerprint = bundle.manifest.name, bundle.fingerprint
    if differences := used.differences(asked):
        raise InputError(
            f"{path} was scored with {'; '.join(differences)}. Leave that option out, or score again into "
            "another folder."
        )
