"""What the slow studies share: the data, and short training runs."""

import shutil
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import stats
from torch import nn

from benchmarks.evidence.cache import kept
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect_training.data.samples import Samples, load_prepared
from tcdetect_training.data.shards import prepare
from tcdetect_training.export.validation import Validation, read_validation
from tcdetect_training.fit.checkpoints import load_members
from tcdetect_training.fit.loop import fit_member
from tcdetect_training.recipes import Recipe

CPU = torch.device("cpu")
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Study:
    data: Path
    folder: Path
    effort: float  # multiplies every training budget

    @cached_property
    def tracks(self) -> BestTracks:
        return BestTracks(read_best_tracks(self.data / "tracks.csv"))

    @cached_property
    def samples(self) -> list[Samples]:
        prepared = self.folder / "prepared"
        if not prepared.exists():
            unfinished = self.folder / "preparing"
            for samples in prepare(self.data):
                samples.save(unfinished)
            unfinished.rename(prepared)
        return load_prepared(prepared)

    @cached_property
    def validation(self) -> tuple[Validation, Validation]:
        return read_validation(self.data)

    def steps(self, at_full_effort: float) -> int:
        return max(round(at_full_effort * self.effort), 2)

    def kept(self, name: str, measure: Callable[[], Any]) -> Any:
        return kept(self.folder, name, measure)

    def train(self, name: str, files: list[Samples], recipe: Recipe) -> tuple[nn.Module, float]:
        """One member, and the CPU seconds that it took."""
        run, start = self.folder / name, time.process_time()
        shutil.rmtree(run, ignore_errors=True)
        deque(fit_member(files, recipe, 0, run, CPU), maxlen=0)
        seconds, (member,) = time.process_time() - start, load_members(run)[0]
        shutil.rmtree(run)
        return member, seconds


def over_seeds(values: Sequence[float], digits: int = 3) -> str:
    """The mean, and half of its 95% interval by Student's t."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{np.mean(values):.{digits}f} ± {half:.{digits}f}"
