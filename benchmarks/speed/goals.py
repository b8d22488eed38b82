"""The ratios that the project's speed is judged by."""

from contextlib import suppress
from functools import partial
from time import perf_counter
from unittest.mock import patch

import numpy as np
from dask.system import CPU_COUNT

from benchmarks.batch import write_input
from benchmarks.pages import table
from benchmarks.speed import baselines
from benchmarks.speed.bench import Bench, Timer, rounded, seconds, side_by_side, timer
from tcdetect import Detector, DeviceError
from tcdetect.batch import score
from tcdetect.inference.backends.onnx_runtime import CUDA, OnnxRuntime
from tcdetect.lattice import WINDOW

MONTH_OF_FIELDS = 120
_SAMPLE_WINDOWS = 768
_ROUNDS = 5


def goals(bench: Bench) -> dict[str, str]:
    detector = bench.detector()
    backend, (image, wanted) = detector.backend, bench.global_image
    by_window, batch = baselines.by_window(
        bench, backend.run, bench.count(_SAMPLE_WINDOWS), baselines.BATCH_SIZES
    )
    in_torch, torch_batch = baselines.in_torch(bench, backend.device.name)
    winner, winner_batch = baselines.winner(bench)
    ways = {
        "fast": ("`fast`, dense", _dense(bench, bench.detector("fast"))),
        "dense": ("`ensemble`, dense", _dense(bench, detector)),
        "by window": (f"`ensemble`, window by window in ONNX Runtime, batches of {batch}", by_window),
        "torch": (f"`ensemble`, window by window in torch, batches of {torch_batch}", in_torch),
        "winner": (f"5 × PyramidNet-110 × 5 views in ONNX Runtime, batches of {winner_batch}", winner),
        "tobac": ("tobac's feature detection, one threshold", baselines.tobac(bench)),
    }
    with suppress(DeviceError):
        ways["bf16"] = "`ensemble`, dense, `cpu+bf16`", _dense(bench, Detector.load(device="cpu+bf16"))
    times = side_by_side({key: time for key, (_, time) in ways.items()}, bench.count(_ROUNDS))
    dense = times["dense"]

    work = baselines.operations(*image.shape[1:])
    saving = baselines.operations(WINDOW, WINDOW) * wanted.sum() / work
    sample = wanted & (np.random.default_rng(0).random(wanted.shape) < 0.02)
    scans = [Detector.load(device=bench.device, dense=way).scan(image, sample) for way in (True, False)]
    rows = [
        _row("Dense against window by window", times["by window"] / dense, "×"),
        *(
            [_row("The same, dense in `cpu+bf16`", times["by window"] / times["bf16"], "×")]
            if "bf16" in times
            else []
        ),
        _row("The ratio of their arithmetic", saving, "×"),
        _row("Their largest difference", float(np.nanmax(np.abs(scans[0] - scans[1])))),
        _row("Dense against the winner's networks", times["winner"] / dense, "×"),
    ]

    count, few = bench.count(MONTH_OF_FIELDS), bench.count(MONTH_OF_FIELDS // 5)
    month = write_input(bench.folder, "global", count)
    default = seconds(partial(bench.score, write_input(bench.folder, "global", few), "ensemble"), 1) / few
    fast = seconds(partial(bench.score, month, "fast"), 1) / count
    rows += [
        _row(f"`tcdetect score` on {few} global fields, `ensemble`", default, " s a field"),
        _row(f"On {count} global fields, `fast`", fast, " s a field"),
        _row("`fast` against `ensemble`, file to file", default / fast, "×"),
    ]
    if backend.device.provider != CUDA:
        rows += [_row("All but inference", 100 * _share_beside_inference(bench), "%")]
        rows += _use_of_the_cores(bench, work)
    return {
        "baselines": table(
            ["Way", "Seconds", "Against `ensemble`"],
            [[ways[key][0], rounded(time), f"{rounded(time / dense)}×"] for key, time in times.items()],
        ),
        "goals": table(["What", "Measured"], rows),
    }


def _dense(bench: Bench, detector: Detector) -> Timer:
    return timer(partial(detector.scan, *bench.global_image))


def _share_beside_inference(bench: Bench) -> float:
    """Clocked within one run, since two runs differ by more than this share."""
    fields, inference, run = write_input(bench.folder, "global", bench.count(6)), [], OnnxRuntime.run

    def clocked(backend: OnnxRuntime, images: np.ndarray) -> np.ndarray:
        start = perf_counter()
        scores = run(backend, images)
        # Fields are scored side by side, each on a share of the cores.
        inference.append((perf_counter() - start) * backend.threads / CPU_COUNT)
        return scores

    with patch.object(OnnxRuntime, "run", clocked):
        whole = seconds(partial(score, fields, bench.fresh_folder(), device="cpu", workers=1), 1)
    return 1 - sum(inference) / whole


def _use_of_the_cores(bench: Bench, work: float) -> list[list[str]]:
    counts = {1, min(2, CPU_COUNT), CPU_COUNT}
    timers = {threads: _dense(bench, Detector.load(device="cpu", threads=threads)) for threads in counts}
    times = side_by_side(timers, bench.count(_ROUNDS))
    rows = [_row("Arithmetic of the dense pass", work / times[CPU_COUNT] / 1e9, " GFLOP/s")]
    if CPU_COUNT > 1:
        rows.append(_row("Two cores against one, on one field", times[1] / times[2], "×"))
    return rows


def _row(what: str, value: float, unit: str = "") -> list[str]:
    return [what, f"{rounded(value)}{unit}"]
