"""What passes between the service and a worker.

The service sends a `Job`. The worker answers `STARTED`, sends a `Run` for each batch of images that it
wants scored, and ends with an `Answer` or a `Bug`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from tcdetect.inference.backends import DeviceInUse
from tcdetect.inference.detector import Observer
from tcdetect.inference.manifest import Manifest
from tcdetect.products.feeds.frames import Frame
from tcdetect.server.failures import RequestError
from tcdetect.server.schemas import JobQuery
from tcdetect.wording import spelled

_LONGEST_MESSAGE = 2_000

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
    from_page: bool = False

    def reworded(self, message: str) -> str:
        """With the client's name for the file, and options as the page or a URL has them."""
        stored = rf"(?:{re.escape(str(self.path.parent))}/)?{self.path.stem}\.(?:bin|tif)"
        message = spelled(message, _as_label if self.from_page else as_parameter)
        # A damaged file's names can hold code points that UTF-8 has not.
        return (
            re.sub(stored, lambda _: self.name, message)[:_LONGEST_MESSAGE].encode(errors="replace").decode()
        )


def as_parameter(name: str, value: str) -> str:
    return f"?{name}={quote(value)}"


def _as_label(name: str, value: str) -> str:
    return f"{name.title()} “{value}”" if value else f"{name.title()} under Options"


class Job(NamedTuple):
    upload: Upload
    query: JobQuery
    manifest: Manifest
    tile: tuple[int, int]  # the windows that suit the device in one run
    device: DeviceInUse
    fallback: Manifest | None = None  # of the bundle for fields beyond `manifest`'s limits


class Run(NamedTuple):
    images: np.ndarray
    on_fallback: bool


class StepSummary(NamedTuple):
    """Of one step's OLR on the lattice. The mean and spread are NaN if all of it is missing."""

    scored_fraction: float
    missing_share: float
    mean: float
    std: float


@dataclass
class Report(Observer):
    """What a request did, for metrics, logs and the answer's headers."""

    seconds: dict[str, float] = field(default_factory=dict)
    model: str = ""  # the one that scored
    windows: int = 0
    detections: Counter[tuple[str, str]] = field(default_factory=Counter)  # by stage and basin
    steps: list[StepSummary] = field(default_factory=list)
    newest_time: float = 0
    warnings: list[str] = field(default_factory=list)
    reading: dict[str, str] = field(default_factory=dict)  # the variable, units and precision that were used

    def add(self, stage: str, seconds: float) -> None:
        self.seconds[stage] = self.seconds.get(stage, 0) + seconds

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self.add(stage, perf_counter() - start)


class Answer(NamedTuple):
    """A refusal has a report too, so that monitoring sees a feed of empty fields."""

    body: bytes | list[Frame] | RequestError
    report: Report


class Bug(NamedTuple):
    traceback: str
