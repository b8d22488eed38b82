"""Files a second through the service, beside the library in one process, both from file to NetCDF maps."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.service_load import LONGEST_RUN_SECONDS
from benchmarks.serving import running_service, write_field
from tcdetect import Detector, find_detections, open_field
from tcdetect.inference.maps import write_maps

CLIENTS = 4
# The two take turns, so that a change in the machine's speed falls on both.
ROUNDS = 3


def main(
    file: Annotated[Path | None, typer.Argument(help="A generated 36° by 54° field by default.")] = None,
    seconds: Annotated[int, typer.Option(min=5, max=LONGEST_RUN_SECONDS, help="For both together.")] = 120,
) -> None:
    with tempfile.TemporaryDirectory() as name, running_service(Path(name)) as service:
        path = file or write_field(Path(name, "field.nc"), steps=4, region=(0, 36, 108, 162))
        detector = Detector.load()

        def in_library() -> None:
            with open_field(path) as field:
                maps = detector.detect(field)
            find_detections(maps)
            write_maps(maps, Path(name, "maps.nc"))

        def in_service() -> None:
            service.detect(path).raise_for_status()

        ways = [(in_library, 1), (in_service, CLIENTS)]
        for way in ways:
            repeat(*way, seconds=0)
        rounds = [[repeat(*way, seconds=seconds / ROUNDS / 2) for way in ways] for _ in range(ROUNDS)]

    library, served = (
        sum(files for files, _ in turns) / sum(taken for _, taken in turns)
        for turns in zip(*rounds, strict=True)
    )
    figure = f"library {library:.3g}, service {served:.3g}: {served / library:.0%}"
    print(f"{path.name} a second on {detector.backend.device}: {figure}")


def repeat(score: Callable[[], None], clients: int, seconds: float) -> tuple[int, float]:
    """The files scored and the seconds taken. Each client scores at least one, and finishes its last."""
    start = time.perf_counter()

    def until_the_end(_: int) -> int:
        files = 0
        while not files or time.perf_counter() - start < seconds:
            score()
            files += 1
        return files

    with ThreadPoolExecutor(clients) as threads:
        return sum(threads.map(until_the_end, range(clients))), time.perf_counter() - start


if __name__ == "__main__":
    typer.run(main)
