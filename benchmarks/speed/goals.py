"""The ratios that the project's speed is judged by."""

from functools import partial

import numpy as np
from dask.system import CPU_COUNT

from benchmarks.batch import inference_alone, write_input
from benchmarks.pages import table
from benchmarks.speed import baselines
from benchmarks.speed.bench import MODELS, Bench, rounded, seconds
from tcdetect import Detector
from tcdetect.inference.scanning import scan_dense, scan_windows
from tcdetect.inference.session import CUDA
from tcdetect.lattice import WINDOW

MONTH_OF_FIELDS = 120
_SAMPLE_WINDOWS = 1024


def goals(bench: Bench) -> dict[str, str]:
    detector = bench.detector()
    session, (image, wanted) = detector.session, bench.global_image
    dense = _dense_seconds(bench, detector)
    by_window, batch = baselines.by_window(
        bench, session.run, bench.count(_SAMPLE_WINDOWS), baselines.BATCH_SIZES
    )
    in_torch, torch_batch = baselines.in_torch(bench, session.device)
    winner, winner_batch = baselines.winner(bench)
    ways = {
        "`fast`, dense": _dense_seconds(bench, bench.detector("fast")),
        "`ensemble`, dense": dense,
        f"`ensemble`, window by window in ONNX Runtime, batches of {batch}": by_window,
        f"`ensemble`, window by window in torch, batches of {torch_batch}": in_torch,
        f"5 × PyramidNet-110 × 5 views in ONNX Runtime, batches of {winner_batch}": winner,
        "tobac's feature detection, one threshold": baselines.tobac_seconds(bench),
    }

    work = baselines.operations(*image.shape[1:])
    saving = baselines.operations(WINDOW, WINDOW) * wanted.sum() / work
    sample = wanted & (np.random.default_rng(0).random(wanted.shape) < 0.02)
    scans = scan_dense(session.run, image, sample, session.tile), scan_windows(session.run, image, sample)
    rows = [
        _at_least("Dense against window by window", by_window / dense, min(25, 0.9 * saving), "×"),
        ["The ratio of their arithmetic", f"{saving:.1f}×", ""],
        _at_most("Their largest difference", float(np.nanmax(np.abs(scans[0] - scans[1]))), 1e-4, ""),
        _at_least("Dense against the winner's networks", winner / dense, 5000, "×"),
    ]

    count = bench.count(MONTH_OF_FIELDS)
    month = write_input(bench.folder, "global", count)
    default, fast = (seconds(partial(bench.score, month, model), 1) / count for model in MODELS)
    rows += [
        [f"`tcdetect score` on {count} global fields, `ensemble`", f"{rounded(default)} s a field", ""],
        ["The same, `fast`", f"{rounded(fast)} s a field", ""],
        _at_least("`fast` against `ensemble`, file to file", default / fast, 10, "×"),
    ]
    if session.provider == CUDA:
        rows += [
            _at_most("A global field on the GPU", 1000 * dense, 25, " ms"),
            _at_least("Fields a second, file to file", 1 / default, 20, ""),
        ]
    else:
        alone = 1 / inference_alone(month, bench.count(10))
        rows += [_at_most("All but inference, start-up included", 100 * (1 - alone / default), 10, "%")]
        rows += _use_of_the_cores(bench, work / dense)
    return {
        "baselines": table(
            ["Way", "Seconds", "Against `ensemble`"],
            [[way, rounded(time), f"{rounded(time / dense)}×"] for way, time in ways.items()],
        ),
        "goals": table(["What", "Measured", "Goal"], rows),
    }


def _dense_seconds(bench: Bench, detector: Detector) -> float:
    session = detector.session
    return seconds(partial(scan_dense, session.run, *bench.global_image, session.tile), 5)


def _use_of_the_cores(bench: Bench, rate: float) -> list[list[str]]:
    sgemm = {threads: baselines.sgemm_rate(threads) for threads in {1, 2, CPU_COUNT}}
    rows = [
        ["Arithmetic of the dense pass", f"{rate / 1e9:.0f} GFLOP/s", ""],
        ["The machine's sgemm", f"{sgemm[CPU_COUNT] / 1e9:.0f} GFLOP/s", ""],
        _at_least("The first as a share of the second", 100 * rate / sgemm[CPU_COUNT], 70, "%"),
    ]
    if CPU_COUNT < 2:
        return rows
    one, two = (_dense_seconds(bench, Detector.load(device="cpu", threads=n)) for n in (1, 2))
    return [
        *rows,
        _at_least("Two cores against one, on one field", one / two, 1.8, "×"),
        ["Two cores against one, in sgemm", f"{sgemm[2] / sgemm[1]:.2f}×", ""],
    ]


def _at_least(what: str, value: float, goal: float, unit: str) -> list[str]:
    return _row(what, value, f"≥ {rounded(goal)}", unit, value >= goal)


def _at_most(what: str, value: float, goal: float, unit: str) -> list[str]:
    return _row(what, value, f"≤ {rounded(goal)}", unit, value <= goal)


def _row(what: str, value: float, goal: str, unit: str, met: bool) -> list[str]:
    return [what, f"{rounded(value)}{unit}", f"{goal}{unit}" + ("" if met else ", **not met**")]
