"""What `evaluate` and `calibrate` work on: an input's scores beside the truth."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.patches import Patches
from tcdetect.link_rules import LinkRules
from tcdetect.skill.by_track import track_skill
from tcdetect.skill.curves import Ranking, rank_fields, rank_patches
from tcdetect.skill.frames import match_frames
from tcdetect.skill.patches import patch_skill
from tcdetect.skill.truth import BestTracks
from tcdetect.tables import read_labels


@dataclass(frozen=True)
class FieldCase:
    maps: xr.Dataset
    detections: pd.DataFrame
    truth: BestTracks
    rules: LinkRules

    def figures(self) -> dict[str, Any]:
        frames = match_frames(self.maps, self.detections, self.truth)
        by_track = track_skill(self.maps, self.detections, self.truth, self.rules)
        return frames.summary() | frames.intervals() | by_track

    def rankings(self) -> dict[str, Ranking]:
        return rank_fields(self.maps, self.truth)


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
            raise InputError("The patches have neither `label` nor `wind`. Give a table with --labels.")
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
