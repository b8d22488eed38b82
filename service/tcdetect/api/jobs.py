"""What passes between the service and a worker.

The service sends a `Job`. The worker answers `STARTED`, sends each batch of images that it wants run
through the model, and ends with an `Answer`, a `RequestError` or a `Bug`.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from tcdetect.api.schemas import ClassifyQuery, DetectQuery
from tcdetect.inference.manifest import Manifest

STARTED = "started"
STAGES = ("upload", "queue", "decode", "regrid", "inference", "encode")
MEDIA_TYPES = {
    "netcdf": "application/x-netcdf",
    "json": "application/json",
    "geojson": "application/geo+json",
    "png": "image/png",
    "csv": "text/csv",
}


class Upload(NamedTuple):
    path: Path
    name: str  # what the client calls it: shown, and never opened


class Job(NamedTuple):
    upload: Upload
    query: DetectQuery | ClassifyQuery
    manifest: Manifest
    tile: tuple[int, int]  # the windows that suit the device in one run


class StepSummary(NamedTuple):
    """Of one step's OLR on the lattice. The mean and spread are NaN if all of it is missing."""

    missing_share: float
    mean: float
    std: float


@dataclass
class Report:
    """What a request did, for metrics and logs."""

    seconds: dict[str, float] = field(default_factory=dict)
    windows: int = 0
    detections: Counter[tuple[str, str]] = field(default_factory=Counter)  # by stage and basin
    steps: list[StepSummary] = field(default_factory=list)
    newest_time: float = 0

    def add(self, stage: str, seconds: float) -> None:
        self.seconds[stage] = self.seconds.get(stage, 0) + seconds

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self.add(stage, perf_counter() - start)


class Answer(NamedTuple):
    body: bytes
    report: Report


class Bug(NamedTuple):
    traceback: str
