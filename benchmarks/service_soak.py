"""Sixteen clients on loopback mix good, damaged and oversized files."""

import multiprocessing
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import httpx
import numpy as np
import psutil
import typer

from benchmarks.service_load import LONGEST_RUN_SECONDS, Case, conclude, good_cases, under_load
from benchmarks.serving import running_service, write_hollow_field

CLIENTS = 16
# Lower than the default, so that the soak measures the service and not the copying of oversized bodies.
UPLOAD_MB = 16
MOST_GROWTH = 1.1


def main(seconds: Annotated[int, typer.Option(min=5, max=LONGEST_RUN_SECONDS)] = 300) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        good = good_cases(folder)
        hollow = write_hollow_field(folder / "hollow.nc", 1, 250_000, 400_000)
        bad = [
            Case("truncated", good[0].content[:-999], 422),
            Case("scrambled", good[0].content[:48] + good[0].content[:47:-1], 422),
            Case("many cells", hollow.read_bytes(), 413),
            Case("many bytes", bytes(UPLOAD_MB * 10**6 + 1), 413),
        ]
        # The probe has a process of its own, so that it never waits for the clients' interpreter.
        prober = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with prober, running_service(folder, "--max-upload-mb", UPLOAD_MB) as service:
            prober.submit(probe, service.url, 0).result()
            refusal = service.detect(hollow)
            memory = []
            with under_load(service, good * 2 + bad, CLIENTS) as outcomes:
                probing = prober.submit(probe, service.url, seconds)
                while not probing.done():
                    memory.append(megabytes(service.process.pid))
                    time.sleep(1)
            leftovers = service.leftovers()

    statuses = Counter(outcome.status for outcome in outcomes)
    wrong = Counter(
        (each.case.name, each.status) for each in outcomes if not each.right and each.status != 504
    )
    slowest = 1000 * float(np.percentile(probing.result(), 99))
    quarters = [round(float(np.median(part))) for part in np.array_split(memory, 4)]
    refused_in = refusal.elapsed.total_seconds()
    conclude(
        [
            (f"answers in {seconds} s, by status", dict(statuses), statuses[200] > 0),
            ("wrong statuses, or answers unlike the command line's", dict(wrong) or 0, not wrong),
            (
                "MB in all processes, by quarter of the run",
                quarters,
                quarters[3] <= MOST_GROWTH * quarters[1],
            ),
            (
                f"/healthz at the 99th percentile of {len(probing.result())}",
                f"{slowest:.0f} ms",
                slowest < 100,
            ),
            (
                "refusing 10¹¹ cells, when idle",
                f"{refused_in:.2f} s",
                refusal.status_code == 413 and refused_in < 1,
            ),
            ("temporary files left", len(leftovers), not leftovers),
        ]
    )


def probe(url: str, seconds: float) -> list[float]:
    waits, end = [], time.monotonic() + seconds
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        while time.monotonic() < end:
            waits.append(client.get("/healthz").raise_for_status().elapsed.total_seconds())
            time.sleep(0.05)
    return waits


def megabytes(pid: int) -> float:
    """Proportional set size, which counts a page once however many workers share it."""
    main, total = psutil.Process(pid), 0
    for process in (main, *main.children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


if __name__ == "__main__":
    typer.run(main)
