"""CPU time and peak memory of reading and regridding generated fields, each in a fresh process.

OMP_NUM_THREADS=1 taskset -c 0 python -m benchmarks.reading [CASE...]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tcdetect import Detector
from tcdetect.fields import open_field, regridder_for

GEOSTATIONARY = {
    "grid_mapping_name": "geostationary",
    "perspective_point_height": 35786023.0,
    "longitude_of_projection_origin": -75.0,
    "sweep_angle_axis": "x",
}


def temperatures(*shape: int) -> np.ndarray:
    """Whole kelvins with noise, which compress about as well as real mosaics."""
    waves = 250 + 40 * np.sin(np.arange(shape[-1], dtype=np.float32) / 50).round(1)
    return waves + np.random.default_rng(0).integers(0, 8, shape, np.uint8)


def regular(
    rows: int, columns: int, south: float, width: float, steps: int, gaps: bool = False
) -> xr.Dataset:
    spacing = width / columns
    values = np.broadcast_to(temperatures(rows, columns), (steps, rows, columns)).copy()
    if gaps:
        values[:, :, : columns // 50] = np.nan
    coords = {
        "time": ("time", np.arange(steps), {"units": "hours since 2020-01-01"}),
        "lat": south + spacing * (np.arange(rows) + 0.5),
        "lon": spacing * (np.arange(columns) + 0.5),
    }
    return xr.Dataset({"Tb": (("time", "lat", "lon"), values)}, coords)


def disk(size: int) -> xr.Dataset:
    angles = np.linspace(-0.1518, 0.1518, size)
    field = ("y", "x"), temperatures(size, size), {"grid_mapping": "crs"}
    coords = {axis: (axis, angles, {"units": "rad"}) for axis in "yx"}
    return xr.Dataset({"Tb": field, "crs": ((), 0, GEOSTATIONARY)}, coords)


def unstructured(count: int) -> xr.Dataset:
    """A Fibonacci spiral, which is as even as an icosahedral grid."""
    index = np.arange(count)
    lat, lon = np.degrees(np.arcsin(1 - (2 * index + 1) / count)), index * 180 * (3 - 5**0.5) % 360
    return xr.Dataset({"Tb": ("cell", temperatures(count))}, {"lat": ("cell", lat), "lon": ("cell", lon)})


CASES: dict[str, Callable[[], xr.Dataset]] = {
    "mosaic-4km": partial(regular, 3298, 9896, -60, 360, 1, gaps=True),
    "global-0.125": partial(regular, 800, 2880, -50, 360, 10),
    "steps-10": partial(regular, 240, 400, 5, 50, 10),
    "steps-1000": partial(regular, 240, 400, 5, 50, 1000),
    "disk-2km": partial(disk, 5424),
    "cells-28km": partial(unstructured, 655_362),
    "cells-14km": partial(unstructured, 2_621_442),
}


def write(case: str, path: Path) -> None:
    data = CASES[case]()
    chunks = tuple(1 if dim == "time" else size for dim, size in data["Tb"].sizes.items())
    data.to_netcdf(
        path, encoding={"Tb": {"zlib": True, "complevel": 1, "chunksizes": chunks, "_FillValue": -9999}}
    )


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(path: Path) -> dict[str, float]:
    import netCDF4  # noqa: F401 (imported before the clock starts)

    baseline, start = peak_megabytes(), time.process_time()
    with open_field(path) as olr:
        regrid = regridder_for(olr)
        setup, reading, regridding = time.process_time() - start, 0.0, 0.0
        for step in olr:
            start = time.process_time()
            values = step.values
            read = time.process_time()
            pixels = regrid(values)
            reading, regridding = reading + read - start, regridding + time.process_time() - read
            del step, values
    memory = peak_megabytes() - baseline
    detector = Detector.load(device="cpu", threads=1)
    start = time.process_time()
    detector.score_pixels(pixels, regrid.inside)
    return {
        "open and weights, s": setup,
        "read a step, s": reading / len(olr),
        "regrid a step, s": regridding / len(olr),
        "score a step, s": time.process_time() - start,
        "more memory, MB": memory,
    }


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "field.nc"
            in_fresh_process(write, case, path)
            figures = in_fresh_process(measure, path)
        print(
            f"{case:<14}", " | ".join(f"{name}: {value:.3g}" for name, value in figures.items()), flush=True
        )


if __name__ == "__main__":
    main()
