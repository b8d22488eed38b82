"""What `evaluate` and `calibrate` work on: an input's scores beside the truth."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.evaluation.curves import Ranking, rank_fields, rank_patches
from tcdetect.evaluation.frame_skill import match_frames
from tcdetect.evaluation.labels import read_labels
from tcdetect.evaluation.patch_skill import patch_skill
from tcdetect.evaluation.track_skill import track_skill
from tcdetect.fields.patches import Patches
from tcdetect.notices import warn
from tcdetect.outputs import CYCLONE
from tcdetect.storms.basins import basin_of
from tcdetect.storms.link_rules import LinkRules
from tcdetect.wording import counted


@dataclass(frozen=True)
class FieldCase:
    maps: xr.Dataset
    detections: pd.DataFrame
    truth: BestTracks
    rules: LinkRules
    frames_without_truth: int = 0

    def figures(self) -> dict[str, Any]:
        frames = match_frames(self.maps, self.detections, self.truth)
        by_track = track_skill(self.maps, self.detections, self.truth, self.rules)
        if frames.storms_not_scored:
            warn(
                f"Left out {counted(frames.storms_not_scored, 'storm position')} whose own place was not "
                "scored in that frame."
            )
        self._warn_of_basins_without_tracks(frames.detections)
        counts = {"frames": frames.frames, "frames_without_truth": self.frames_without_truth}
        return counts | frames.summary() | frames.intervals() | by_track

    def rankings(self) -> dict[str, Ranking]:
        return rank_fields(self.maps, self.truth)

    def _warn_of_basins_without_tracks(self, detections: pd.DataFrame) -> None:
        false, fixes = (
            detections[detections["is_false"] & (detections["stage"] == CYCLONE)],
            self.truth.fixes(),
        )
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

    def figures(self) -> dict[str, Any]:
        return patch_skill(self.classified, self.truth)

    def rankings(self) -> dict[str, Ranking]:
        return rank_patches(self.classified, self.truth)


def truth_for(patches: Patches, labels: Path | None) -> pd.DataFrame:
    """A row for each patch: from the table if there is one, by name where it has names, else in order."""
    if labels is None:
        if patches.truth.columns.empty:
            raise InputError("The patches have neither `label` nor `wind`. Give a table with ⟦labels⟧.")
        return patches.truth
    table = read_labels(labels)
    if "patch" not in table:
        if len(table) != len(patches.names):
            raise InputError(
                f"{labels.name} has {len(table)} rows for {len(patches.names)} patches; expected one for "
                "each, or a `patch` column of names."
            )
        return table
    table = table.set_index("patch")
    # The competition's tables give file names without their folders.
    names = [name if name in table.index else name.rpartition("/")[2] for name in patches.names]
    if missing := [name for name in names if name not in table.index]:
        raise InputError(
            f"{labels.name} has no row for {len(missing)} patches, such as '{missing[0]}'. Add them."
        )
    if len(set(names)) < len(names):
        raise InputError(
            f"Several patches share a name, so {labels.name} is ambiguous. Add their folders to it."
        )
    return table.loc[names].reset_index(drop=True)
