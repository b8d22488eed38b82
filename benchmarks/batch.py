"""Throughput, scaling and linking speed of batch scoring, on generated fields. Needs a quiet machine.

python -m benchmarks.batch [--quick] [throughput] [scaling] [linking]
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
from dask.system import CPU_COUNT

from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect import Detector, link_tracks, open_field
from tcdetect.batch import score
from tcdetect.fields import regridder_for
from tcdetect.fields.synthetic import synthetic_field
from tcdetect.lattice import scale_olr
from tcdetect.sphere import wrap_longitude

REGIONS = {"global": (-50, 50, -180, 180), "regional": (5, 25, 125, 157)}
SPAWN = multiprocessing.get_context("spawn")


class Measured(NamedTuple):
    seconds: float  # of the whole command
    start_up: float  # of those: imports, the cluster, opening the input and loading the model
    peak_mb: float  # the resident memory of all its processes, summed


def write_input(folder: Path, region: str, steps: int) -> Path:
    """One file at 0.25°, packed into bytes, that repeats four steps."""
    drawn = synthetic_field(south_north_west_east=REGIONS[region], spacing=0.25)
    packed = (drawn - 80).astype(np.uint8).assign_attrs(drawn.attrs, add_offset=np.float32(80))
    times = pd.date_range("2000-01-01", periods=steps, freq="6h")
    path = folder / f"{region}-{steps}.nc"
    packed.isel(time=np.arange(steps) % 4).assign_coords(time=times).to_netcdf(path)
    return path


def _score(path: Path, model: str | Path) -> float:
    """Returns when the scoring itself began."""
    began: dict[str, float] = {}

    def note(doing: str, done: int, total: int) -> None:
        began.setdefault(doing, time.time())

    score(
        path, tempfile.mkdtemp(dir=path.parent), model=model, device="cpu", workers=CPU_COUNT, progress=note
    )
    return began["Scoring"]


def run_batch(path: Path, model: str | Path = "ensemble") -> Measured:
    here, peak, start = psutil.Process(), 0, time.time()
    with ProcessPoolExecutor(1, SPAWN) as pool:
        job = pool.submit(_score, path, model)
        while not wait([job], timeout=0.25).done:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(child.memory_info().rss for child in here.children(recursive=True)))
        return Measured(time.time() - start, job.result() - start, peak / 1e6)


def _infer(path: Path, fields: int, ready: Any) -> float:
    detector = Detector.load(device="cpu", threads=1)
    with open_field(path) as olr:
        regrid = regridder_for(olr)
        image = scale_olr(regrid(olr[0].to_numpy()))
    detector.backend.run(image[None, :64, :64])
    ready.wait()
    start = time.perf_counter()
    for _ in range(fields):
        detector.scan(image[None], regrid.inside[None])
    return fields / (time.perf_counter() - start)


def inference_alone(path: Path, fields: int) -> float:
    """Fields a second through ONNX Runtime alone, with a process on each core and the pixels in memory."""
    with SPAWN.Manager() as manager, ProcessPoolExecutor(CPU_COUNT, SPAWN) as pool:
        ready = manager.Barrier(CPU_COUNT)
        jobs = [pool.submit(_infer, path, fields, ready) for _ in range(CPU_COUNT)]
        return sum(job.result() for job in jobs)


def throughput(folder: Path, quick: bool) -> None:
    print("| input | fields | inference alone, fields/s | batch, fields/s | share | share with start-up |")
    print("|---|---|---|---|---|---|")
    for region, each_core in {"global": 1 if quick else 14, "regional": 20 if quick else 250}.items():
        fields = each_core * CPU_COUNT
        path = write_input(folder, region, fields)
        alone, run = inference_alone(path, max(1, each_core // 3)), run_batch(path)
        rate = fields / (run.seconds - run.start_up)
        shares = f"{rate / alone:.0%} | {fields / run.seconds / alone:.0%}"
        print(f"| {region} | {fields:,} | {alone:.3g} | {rate:.3g} | {shares} |", flush=True)


def scaling(folder: Path, quick: bool) -> None:
    print("| input | model | fields | start-up, s | then ms a field | peak memory, MB |")
    print("|---|---|---|---|---|---|")
    models: dict[str, str | Path] = {"regional": "ensemble", "global": save_tiny_bundle(folder / "tiny")}
    for region, model in models.items():
        for fields in (4, 40) if quick else (100, 1000):
            run = run_batch(write_input(folder, region, fields), model)
            each = 1000 * (run.seconds - run.start_up) / fields
            figures = f"{run.start_up:.1f} | {each:.1f} | {run.peak_mb:.0f}"
            print(f"| {region} | {Path(model).name} | {fields:,} | {figures} |", flush=True)


def drifting_systems(detections: int, at_once: int = 100, life: int = 20) -> pd.DataFrame:
    """As dense as on a global field: 6-hourly, one system in 20 a cyclone, a tenth of the points missed."""
    rng, systems = np.random.default_rng(0), detections // life * 10 // 9 + 1
    step = (np.arange(systems) * life // at_once)[:, None] + np.arange(life)
    lat, lon = (
        rng.uniform(-reach, reach, (systems, 1)) + rng.normal(drift, 0.4, (systems, life)).cumsum(axis=1)
        for reach, drift in ((35, 0), (180, -0.9))
    )
    is_cyclone = (np.arange(systems) % 20 == 0)[:, None] & (np.arange(life) > 3)
    table = {
        "time": np.datetime64("2000-01-01T00", "s") + step.ravel() * np.timedelta64(6, "h"),
        "lat": lat.ravel(),
        "lon": wrap_longitude(lon.ravel()),
        "stage": np.where(is_cyclone.ravel(), "cyclone", "precursor"),
    }
    return pd.DataFrame(table).sample(detections, random_state=0)


def linking(folder: Path, quick: bool) -> None:
    detections = drifting_systems(50_000 if quick else 1_000_000)
    start = time.perf_counter()
    tracks = link_tracks(detections)["track_id"].nunique()
    seconds = time.perf_counter() - start
    print("| detections | times | cyclone tracks | seconds to link |\n|---|---|---|---|")
    print(f"| {len(detections):,} | {detections['time'].nunique():,} | {tracks:,} | {seconds:.1f} |")


def main() -> None:
    cases = {case.__name__: case for case in (throughput, scaling, linking)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument(
        "--quick", action="store_true", help="only shows that it runs: the figures mean little"
    )
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"unknown cases: {', '.join(unknown)}")
    print(f"{CPU_COUNT} cores")
    for name in options.cases or cases:
        print(f"\n{name}\n")
        with tempfile.TemporaryDirectory() as folder:
            cases[name](Path(folder), options.quick)


if __name__ == "__main__":
    main()
