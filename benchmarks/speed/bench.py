"""The generated inputs, and the ways of timing work on them."""

import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import TypeVar

import numpy as np
import xarray as xr

from benchmarks import reading
from benchmarks.batch import write_input
from benchmarks.serving import TCDETECT
from tcdetect import Detector, open_field
from tcdetect.fields import regridder_for
from tcdetect.lattice import WINDOW, scale_olr

MODELS = ("ensemble", "fast")
_ENOUGH_SECONDS = 4

Timer = Callable[[], float]
Key = TypeVar("Key")


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least of a few runs. Long work needs no repeats."""
    times: list[float] = []
    while len(times) < repeats and min(times, default=0) < _ENOUGH_SECONDS:
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)


def timer(work: Callable[[], object], scale: float = 1) -> Timer:
    return lambda: seconds(work, 1) * scale


def side_by_side(timers: dict[Key, Timer], rounds: int) -> dict[Key, float]:
    """Medians. The timers take turns, so that a change in the machine's speed falls on them all."""
    times = [[time() for time in timers.values()] for _ in range(rounds)]
    return dict(zip(timers, np.median(times, axis=0).tolist(), strict=True))


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}" if value < 1e5 else f"{float(f'{value:.3g}'):,.0f}"


@dataclass(frozen=True)
class Bench:
    folder: Path
    device: str
    quick: bool

    def count(self, full: int) -> int:
        return max(full // 20, 1) if self.quick else full

    def detector(self, model: str = "ensemble") -> Detector:
        return Detector.load(model, self.device)

    def fresh_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def command(self, *words: object) -> None:
        subprocess.run([TCDETECT, *map(str, words)], check=True, capture_output=True)

    def score(self, path: Path, model: str) -> Path:
        out = self.fresh_folder()
        self.command("score", path, "--out", out, "--model", model, "--device", self.device)
        return out

    @cached_property
    def fields(self) -> dict[str, Path]:
        mosaic, steps = self.folder / "mosaic.nc", self.count(100)
        reading.write("mosaic-4km", mosaic)
        return {
            "A region": write_input(self.folder, "regional", 1),
            "A global field": self.global_field,
            "A 4 km mosaic": mosaic,
            f"{steps} steps of a region": write_input(self.folder, "regional", steps),
        }

    @cached_property
    def global_field(self) -> Path:
        return write_input(self.folder, "global", 1)

    @cached_property
    def global_image(self) -> tuple[np.ndarray, np.ndarray]:
        """Scaled pixels and wanted windows, as the scans take them."""
        with open_field(self.global_field) as olr:
            regrid = regridder_for(olr)
            return scale_olr(regrid(olr[0].to_numpy()))[None], regrid.inside[None]

    @cached_property
    def patches(self) -> dict[str, Path]:
        files = {}
        for label, count in (("A patch", 1), (f"{self.count(1000):,} patches", self.count(1000))):
            files[label] = self.folder / f"patches-{count}.nc"
            stack = ("patch", "y", "x"), reading.temperatures(count, WINDOW, WINDOW), {"units": "K"}
            xr.Dataset({"Tb": stack}).to_netcdf(files[label])
        return files
