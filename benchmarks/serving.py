"""The real service in a process of its own, and files to send it. For tests and benchmarks."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import netCDF4
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tcdetect.fields.synthetic import synthetic_field

TCDETECT = Path(sys.executable).with_name("tcdetect")
KEY = "a-key-for-tests-0123456789"
PATIENCE_SECONDS = 120


def wait_for(condition: Callable[[], Any]) -> Any:
    """The first true value of `condition()`."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError("the condition never held")
        time.sleep(0.01)
    return value


class Service:
    def __init__(self, process: subprocess.Popen, log_file: Path, scratch: Path) -> None:
        self.process, self.log_file, self.scratch = process, log_file, scratch
        self.url = self.wait_for_log("listening")["url"]
        self.port = httpx.URL(self.url).port
        self.client = self.new_client()

    def new_client(self) -> httpx.Client:
        headers = {"Authorization": f"Bearer {KEY}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=600, trust_env=False)

    def detect(self, path: Path, request_id: str = "", **query: Any) -> httpx.Response:
        files = {"file": (path.name, path.read_bytes())}
        return self.client.post("/v1/detect", params=query, files=files, headers={"X-Request-ID": request_id})

    def logged(self, message: str, **fields: Any) -> list[dict[str, Any]]:
        lines = self.log_file.read_text().split("\n")[:-1]
        # C libraries write their own lines.
        entries = (json.loads(line) for line in lines if line.startswith("{"))
        return [entry for entry in entries if entry.items() >= {"message": message, **fields}.items()]

    def wait_for_log(self, message: str, **fields: Any) -> dict[str, Any]:
        def found() -> list[dict[str, Any]]:
            ended = self.process.poll() is not None
            if not (entries := self.logged(message, **fields)) and ended:
                raise RuntimeError(f"the service ended:\n{self.log_file.read_text()}")
            return entries

        return wait_for(found)[-1]

    def metric(self, name: str, **labels: str) -> float:
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if sample.labels.items() >= labels.items())

    def workers(self) -> list[psutil.Process]:
        helpers = psutil.Process(self.process.pid).children()
        return [worker for helper in helpers for worker in helper.children()]

    def leftovers(self) -> list[Path]:
        return list(self.scratch.glob("tcdetect-uploads-*/*"))


@contextmanager
def running_service(folder: Path, *flags: Any, **variables: str) -> Iterator[Service]:
    """On a free loopback port, with its log and its temporary files in `folder`."""
    scratch, log_file = folder / "scratch", folder / "service.log"
    scratch.mkdir(parents=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TCDETECT_")}
    environment |= {"TMPDIR": str(scratch), "TCDETECT_API_KEY": KEY, **variables}
    with log_file.open("w") as log:
        command = [str(TCDETECT), "serve", "--port", "0", *map(str, flags)]
        process = subprocess.Popen(command, env=environment, stderr=log, start_new_session=True)
    try:
        service = Service(process, log_file, scratch)
        with service.client:
            yield service
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def write_field(
    path: Path, steps: int = 1, seed: int = 0, region: tuple[float, float, float, float] = (8, 26, 125, 143)
) -> Path:
    synthetic_field(south_north_west_east=region, steps=steps, step_hours=1, seed=seed).to_netcdf(path)
    return path


def write_hollow_field(path: Path, steps: int, rows: int, columns: int) -> Path:
    """A few kilobytes that declare a field of any size."""
    with netCDF4.Dataset(path, "w") as dataset:
        for name, size in (("time", steps), ("lat", rows), ("lon", columns)):
            dataset.createDimension(name, size)
            dataset.createVariable(name, "f8", name, chunksizes=[1])
        dataset["time"].units = "hours since 2000-01-01"
        dataset.createVariable("olr", "f4", ("time", "lat", "lon"), chunksizes=(1, 10, 10)).units = "W m-2"
    return path
