"""A shipped bundle's output on the data files. Each is scored once, and every table is derived from that."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import pandas as pd
import xarray as xr

from benchmarks.evidence.cache import kept
from tcdetect import Detector, find_detections, open_field
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect.evaluation.frame_skill import FrameMatches, match_frames
from tcdetect.evaluation.labels import scene_truth
from tcdetect.fields.patches import open_patches
from tcdetect.inference.bundle import Bundle


def tracks_for(data: Path, field: Path) -> BestTracks:
    """Those in a field's own folder, or else the data folder's."""
    own = field.with_name("tracks.csv")
    return _tracks(own if own.exists() else data / "tracks.csv")


@cache
def _tracks(path: Path) -> BestTracks:
    return BestTracks(read_best_tracks(path))


@dataclass(frozen=True)
class Scored:
    model: str
    data: Path
    folder: Path

    @cached_property
    def bundle(self) -> Bundle:
        return Bundle.load(self.model)

    def files(self, *patterns: str) -> list[Path]:
        found = [sorted(self.data.glob(f"{pattern}.nc")) for pattern in patterns]
        if not all(found):
            raise FileNotFoundError(f"{self.data} lacks one of {', '.join(patterns)}")
        return [path for paths in found for path in paths]

    def maps(self, path: Path, bias: float = 0) -> xr.Dataset:
        """With `bias` W m-2 added to the field."""

        def measure() -> xr.Dataset:
            with open_field(path) as olr:
                return self._detector.detect(olr.copy(data=olr.to_numpy() + bias) if bias else olr)

        return kept(self.folder, self._name(f"{path.stem}{bias:+g}"), measure)

    def frames(self, *patterns: str, geography: bool = True, bias: float = 0) -> FrameMatches:
        """Each file matched as `evaluate` would, and then joined."""
        parts = []
        for path in self.files(*patterns):
            maps = self.maps(path, bias)
            parts.append(
                match_frames(maps, find_detections(maps, geography=geography), tracks_for(self.data, path))
            )
        return FrameMatches.join(parts)

    def patches(self, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The table of `classify`, and the truth."""
        (path,) = self.files(name)
        winds = self.data / f"{path.stem.split('-')[0]}-1min-winds.csv"
        with open_patches(path) as patches:
            classified = kept(self.folder, self._name(path.stem), lambda: self._detector.classify(patches))
            return classified, scene_truth(patches, None, winds if winds.exists() else None)

    @cached_property
    def _detector(self) -> Detector:
        return Detector.load(self.bundle, "cpu")

    def _name(self, file: str) -> str:
        return f"{self.model}-{self.bundle.fingerprint[:12]}-{file}"
