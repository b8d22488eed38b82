"""This tree beside the last release, in turns and on the same input."""

import compileall
import os
import subprocess
import sys
import tarfile
from contextlib import ExitStack, suppress
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.pages import ROOT, table
from benchmarks.serving import TCDETECT, running_service
from benchmarks.speed.bench import Bench, Timer, rounded, side_by_side, timer
from tcdetect import Detector, DeviceError
from tcdetect.fields.synthetic import synthetic_field

RELEASE = "53a6afd"
REAL_FRAMES = ROOT.parent / "shared/data/fields/global-train.nc"
REAL_MOSAIC = ROOT.parent / "shared/data/formats/merg_2016080319_4km-pixel.nc4.nc4"
_PACKAGES = ("service", "models")
_ROUNDS = 5
_WARM_FIELD = """
import sys, timeit, tcdetect
detector, field = tcdetect.Detector.load("ensemble", sys.argv[2]), tcdetect.open_field(sys.argv[1]).load()
print(min(timeit.repeat(lambda: detector.detect(field), number=1, repeat=2)))
"""


def release(bench: Bench) -> dict[str, str]:
    trees = [_Tree(_checkout(bench.fresh_folder()), bench), _Tree(ROOT, bench)]
    region, mosaic = bench.fields["A region"], bench.fields["A 4 km mosaic"]
    with ExitStack() as services:
        cases = {
            "`ensemble` on a global field": [tree.warm_field("cpu") for tree in trees],
            "One command on one region, `fast`": [tree.scoring(region) for tree in trees],
            "A 4 km mosaic over HTTP, `fast`": [tree.posting(mosaic, services) for tree in trees],
        }
        with suppress(DeviceError):
            Detector.load("fast", "cpu+bf16")
            cases["`ensemble` on a global field, now in `cpu+bf16`"] = [
                tree.warm_field(device) for tree, device in zip(trees, ("cpu", "cpu+bf16"), strict=True)
            ]
        if REAL_FRAMES.exists():
            tiled, frames = _tiled(REAL_MOSAIC, mosaic, bench), _repeated(REAL_FRAMES, 4, bench)
            cases["A 4 km mosaic of real cloud over HTTP, `fast`"] = [
                t.posting(tiled, services) for t in trees
            ]
            cases["`score` on 84 compressed real global frames, `fast`"] = [t.scoring(frames) for t in trees]
        times = {
            name: side_by_side(dict(enumerate(timers)), bench.count(_ROUNDS))
            for name, timers in cases.items()
        }
    if REAL_FRAMES.exists():
        frames = _repeated(REAL_FRAMES, 40, bench)
        times["The same on 840 frames"] = {index: tree.scoring(frames)() for index, tree in enumerate(trees)}
    times |= _on_many_files(trees, bench)
    rows = [[name, rounded(t[0]), rounded(t[1]), f"{rounded(t[0] / t[1])}×"] for name, t in times.items()]
    return {"release": table(["Seconds for", RELEASE, "Now", "Gain"], rows)}


class _Tree:
    def __init__(self, root: Path, bench: Bench) -> None:
        compileall.compile_dir(root / "service", quiet=1)
        self._path, self._bench = os.pathsep.join(str(root / name) for name in _PACKAGES), bench

    def run(self, *words: object) -> str:
        environment = os.environ | {"PYTHONPATH": self._path}
        return subprocess.check_output(
            list(map(str, words)), env=environment, text=True, stderr=subprocess.PIPE
        )

    def score(self, path: Path) -> Path:
        out = self._bench.fresh_folder()
        self.run(TCDETECT, "score", path, "--out", out, "--model", "fast", "--device", "cpu")
        return out

    def scoring(self, path: Path) -> Timer:
        return timer(partial(self.score, path))

    def warm_field(self, device: str) -> Timer:
        return lambda: float(self.run(sys.executable, "-c", _WARM_FIELD, self._bench.global_field, device))

    def posting(self, path: Path, services: ExitStack) -> Timer:
        flags = "--model", "fast", "--device", "cpu"
        service = services.enter_context(
            running_service(self._bench.fresh_folder(), *flags, PYTHONPATH=self._path)
        )
        service.detect(path).raise_for_status()
        return timer(lambda: service.detect(path).raise_for_status())


def _checkout(folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", RELEASE, *_PACKAGES], cwd=ROOT)
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def _tiled(path: Path, mosaic: Path, bench: Bench) -> Path:
    """A part of a real mosaic, mirrored to fill the globe, with its own chunks and compression."""
    tiled = bench.fresh_folder() / "tiled.nc"
    with xr.open_dataset(path) as real, xr.open_dataset(mosaic) as whole:
        part = real["Tb"][:1]
        more = [(0, wanted - held) for wanted, held in zip(whole["Tb"].shape, part.shape, strict=True)]
        encoding = {key: part.encoding[key] for key in ("zlib", "complevel", "shuffle", "_FillValue")}
        whole["Tb"].values = np.pad(part.to_numpy(), more, "symmetric")
        whole.to_netcdf(tiled, encoding={"Tb": encoding | {"chunksizes": part.shape}})
    return tiled


def _repeated(path: Path, copies: int, bench: Bench) -> Path:
    """Copies of a file, as it is stored, a week apart."""
    folder = bench.fresh_folder()
    with xr.open_dataset(path, mask_and_scale=False) as frames:
        frames["Tb"].encoding["complevel"] = 4
        for week in range(bench.count(copies)):
            frames.assign_coords(time=frames["time"] + pd.Timedelta(weeks=week)).to_netcdf(
                folder / f"{week}.nc"
            )
    return folder


def _on_many_files(trees: list[_Tree], bench: Bench) -> dict[str, dict[int, float]]:
    """Each tree reads a folder that it scored itself."""
    inputs, count = bench.fresh_folder(), bench.count(1500)
    field = synthetic_field(south_north_west_east=(10, 24, 128, 142), spacing=0.5, steps=1)
    times = pd.date_range("2000-07-01", periods=count, freq="h")
    for step, time in enumerate(times):
        field.assign_coords(time=[time]).to_netcdf(inputs / f"{step}.nc")
    truth = bench.folder / "standing-storm.csv"
    pd.DataFrame({"track_id": 1, "time": times, "lat": 17.3, "lon": 134.6, "wind": 90}).to_csv(
        truth, index=False
    )
    folders = [tree.score(inputs) for tree in trees]
    commands = {
        "evaluate": ("--tracks", truth),
        "plot": ("--kind", "tracks", "--out", bench.folder / "tracks.png"),
    }
    return {
        f"`{command}` on {count:,} files": {
            index: timer(partial(tree.run, TCDETECT, command, folder, *options))()
            for index, (tree, folder) in enumerate(zip(trees, folders, strict=True))
        }
        for command, options in commands.items()
    }
