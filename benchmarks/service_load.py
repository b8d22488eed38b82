"""What the service's benchmarks share: files with known answers, and clients that send them."""

import random
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import StringIO
from itertools import count
from pathlib import Path
from typing import NamedTuple

import httpx
import netCDF4
import pandas as pd
import xarray as xr

from benchmarks.serving import TCDETECT, Service, write_field

LONGEST_RUN_SECONDS = 3600


class Case(NamedTuple):
    """A file, and the status that it must get. A good one has the command line's maps and table."""

    name: str
    content: bytes
    status: int
    maps: xr.Dataset | None = None
    detections: pd.DataFrame | None = None


class Outcome(NamedTuple):
    request_id: str
    case: Case
    status: int | None  # None if the connection failed
    right: bool


def good_cases(folder: Path, files: Sequence[Path] = ()) -> list[Case]:
    """These files, or three generated regional ones, as `tcdetect score` scores them."""
    regions = [(8, 26, 125, 143), (0, 36, 108, 162), (5, 25, 140, 190)]
    files = files or [write_field(folder / f"good-{n}.nc", 2, n, region) for n, region in enumerate(regions)]
    cases = []
    for index, path in enumerate(files):
        out = folder / f"scored-{index}"
        subprocess.run([TCDETECT, "score", path, "--out", out], check=True, capture_output=True)
        (maps,) = (out / "maps").glob("*.nc")
        table = pd.read_csv(out / "detections.csv")
        cases.append(Case(path.name, path.read_bytes(), 200, xr.load_dataset(maps), table))
    return cases


@contextmanager
def under_load(service: Service, cases: Sequence[Case], clients: int) -> Iterator[list[Outcome]]:
    """Clients send cases at random until the block ends. The list grows as they are answered."""
    outcomes: list[Outcome] = []
    stop = threading.Event()

    def send(seed: int) -> None:
        chance = random.Random(seed)
        with service.new_client() as client:
            for number in count():
                if stop.is_set():
                    return
                request_id, case = f"{time.time_ns()}-{seed}-{number}", chance.choice(cases)
                query = {"format": chance.choice(["netcdf", "json"])}
                try:
                    response = client.post(
                        "/v1/detect", params=query, content=case.content, headers={"X-Request-ID": request_id}
                    )
                except httpx.TransportError:
                    outcomes.append(Outcome(request_id, case, None, False))
                    stop.wait(0.2)
                else:
                    outcomes.append(
                        Outcome(request_id, case, response.status_code, _is_right(case, response))
                    )
                    stop.wait(int(response.headers.get("Retry-After", 0)))

    with ThreadPoolExecutor(clients) as threads:
        running = [threads.submit(send, seed) for seed in range(clients)]
        try:
            yield outcomes
        finally:
            stop.set()
        for client in running:
            client.result()


_HDF5_LOCK = threading.Lock()


def _is_right(case: Case, response: httpx.Response) -> bool:
    if response.status_code != 200 or case.maps is None or case.detections is None:
        return response.status_code == case.status
    if response.headers["Content-Type"] == "application/json":
        table = pd.DataFrame(response.json()["detections"], columns=case.detections.columns)
        return pd.read_csv(StringIO(table.to_csv(index=False))).equals(case.detections)
    with _HDF5_LOCK:
        store = xr.backends.NetCDF4DataStore(netCDF4.Dataset("answer.nc", memory=response.content))
        return xr.load_dataset(store).equals(case.maps)


def conclude(checks: Sequence[tuple[str, object, bool]]) -> None:
    """Print each (what, figure, whether it is sound) in a table, and exit with 1 if any is not."""
    print("| what | measured |\n|---|---|")
    for what, figure, _ in checks:
        print(f"| {what} | {figure} |")
    if faults := [what for what, _, sound in checks if not sound]:
        sys.exit(f"Faults: {'; '.join(faults)}")
