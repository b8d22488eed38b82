"""Dense inference on a generated global field, beside the same ensemble window by window."""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import typer

from tcdetect import Detector, find_detections, open_field
from tcdetect.cli.options import Device, Model
from tcdetect.fields import regridder_for
from tcdetect.fields.synthetic import synthetic_field
from tcdetect.inference.scanning import scan_dense, scan_windows
from tcdetect.lattice import scale_olr

BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64, 256, 1024)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)


def main(model: Model = "ensemble", device: Device = "auto", threads: int | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "global.nc"
        synthetic_field(south_north_west_east=(-50, 50, -180, 180), steps=1).to_netcdf(path)
        # First, while this process is small: a child's peak memory starts from its parent's.
        command = [
            str(Path(sys.executable).with_name("tcdetect")),
            "score",
            str(path),
            "--out",
            f"{folder}/out",
        ]
        options = ["--model", model, "--device", device]
        whole = seconds(lambda: subprocess.run([*command, *options], check=True, capture_output=True), 1)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**10
        detector = Detector.load(model, device, threads=threads)
        with open_field(path) as field:
            regrid = regridder_for(field)
            image = scale_olr(regrid(field[0].to_numpy()))
            in_python = seconds(lambda: find_detections(detector.detect(field)))

    network, wanted = detector.session.run, regrid.inside
    dense = seconds(partial(scan_dense, network, image, wanted))
    sample = np.zeros_like(wanted)
    sample.flat[:1024] = True
    trials = {size: seconds(partial(scan_windows, network, image, sample, size), 1) for size in BATCH_SIZES}
    best = min(trials, key=trials.__getitem__)
    start = perf_counter()
    reference = scan_windows(network, image, wanted, best)
    by_window = perf_counter() - start
    difference = np.abs(scan_dense(network, image, wanted) - reference).max()

    print(f"{detector.session.device}, {detector.session.threads} threads, {wanted.size} windows")
    print(f"dense                          {dense:7.2f} s")
    print(f"window by window, batch {best:<6} {by_window:7.2f} s   {by_window / dense:.1f}x")
    print(f"largest difference             {difference:9.1e}")
    print(f"file to detections, in Python  {in_python:7.2f} s")
    print(f"tcdetect score, with start-up  {whole:7.2f} s   peak {peak:.0f} MiB")


if __name__ == "__main__":
    typer.run(main)
