"""What a frame costs a feed as it ages, and beside a plain /v1/detect."""

import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median
from typing import Annotated

import numpy as np
import psutil
import typer
import xarray as xr

from benchmarks.feed_frames import Peak, ready_made_frame
from benchmarks.pages import table
from benchmarks.serving import Service, running_service
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.inference.bundle import Bundle
from tcdetect.products import Feed
from tcdetect.products.feeds.frames import Frame

app = typer.Typer(add_completion=False)

# A storm begins every 50 half-hourly frames and lives for 100, so frames 100 apart have the same work.
_LIFE, _STORMS_AT_ONCE, _PRECURSORS = 100, 2, 20
_TIMED, _TRACED, _AGED_AT_ONCE = 20, 5, 50


def _frame(number: int) -> Frame:
    rng, peaks = np.random.default_rng(number % _LIFE), []
    for place in range(_STORMS_AT_ONCE):
        generation, age = divmod(number + place * _LIFE // _STORMS_AT_ONCE, _LIFE)
        lon = (170, -40)[place] - 25 * (generation % 2) - 0.1 * age
        peaks.append(Peak(15 + rng.normal(0, 0.1), lon, 40 + age / 2 + rng.integers(10)))
    # Some lie where precursors are unusual, so that geography has to look back.
    places = zip(rng.uniform(-40, -5, _PRECURSORS), np.linspace(-170, 170, _PRECURSORS), strict=True)
    return ready_made_frame(number / 2, [*peaks, *(Peak(lat, lon, 20) for lat, lon in places)])


@app.command()
def ageing(ages: Annotated[list[int] | None, typer.Argument(help="In frames.")] = None) -> None:
    """Time and memory to commit a frame of ready-made peaks and list the storms, at each age."""
    bundle, rows, number = Bundle.load("fast"), [], 0
    with tempfile.TemporaryDirectory() as folder, Feed(folder) as feed:

        def take(frame: Frame) -> tuple[float, float]:
            wall, cpu = time.perf_counter(), time.process_time()
            feed.commit([frame], bundle)
            feed.storms()
            return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)

        for age in sorted(ages or (100, 500, 10_000)):
            for start in range(number, age, _AGED_AT_ONCE):
                feed.commit(list(map(_frame, range(start, min(start + _AGED_AT_ONCE, age)))), bundle)
            number = max(age, number) + _TIMED + _TRACED
            frames = list(map(_frame, range(number - _TIMED - _TRACED, number)))
            wall, cpu = map(median, zip(*map(take, frames[:_TIMED]), strict=True))
            tracemalloc.start()
            for frame in frames[_TIMED:]:
                take(frame)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            stored = sum(path.stat().st_size for path in Path(folder).rglob("*.[cs][sq]*"))
            sizes = (f"{size / 1e6:.1f}" for size in (peak, psutil.Process().memory_info().rss, stored))
            rows.append([f"{age:,}", f"{wall:.0f}", f"{cpu:.0f}", *sizes])
    print(table(["frames", "ms", "CPU ms", "MB allocated", "MB resident", "MB of tables and database"], rows))


@app.command()
def arrival(
    file: Annotated[
        Path | None, typer.Argument(help="Its first time is sent. By default, a drawn globe.")
    ] = None,
    model: str = "fast",
    rounds: Annotated[int, typer.Option(min=1, max=100)] = 7,
) -> None:
    """From a frame's arrival to its storm list, beside /v1/detect of the same frame. The two take turns."""
    storms = [DrawnStorm(15, lon) for lon in (-120, -50, 135, 160)]
    globe = (-50, 50, -180, 180)
    field = xr.open_dataset(file) if file else synthetic_field(storms, south_north_west_east=globe, steps=1)
    routes = ("/v1/detect", "/v1/detect?format=json", "/v1/feeds/globe")
    taken: dict[str, list[tuple[float, float]]] = {route: [] for route in routes}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with running_service(
            folder, "--model", model, "--workers", 1, "--feeds", folder / "feeds"
        ) as service:
            for step in range(rounds + 1):
                frame = field.isel(time=[0])
                frame["time"] = frame["time"] + np.timedelta64(30 * step, "m")
                frame.drop_encoding().to_netcdf(folder / "frame.nc")
                content = (folder / "frame.nc").read_bytes()
                for route in routes:
                    wall, cpu = time.perf_counter(), _cpu_seconds(service)
                    service.client.post(route, content=content).raise_for_status()
                    taken[route].append((time.perf_counter() - wall, _cpu_seconds(service) - cpu))
    # The first round warms the worker, and makes the feed.
    medians = {route: np.median(times[1:], axis=0) for route, times in taken.items()}
    rows = (
        [f"`{route}`", *(f"{figure:.2f}" for figure in (*seconds, *(seconds / medians[routes[0]])))]
        for route, seconds in medians.items()
    )
    print(table(["route", "s", "CPU s", "ratio", "CPU ratio"], rows))


def _cpu_seconds(service: Service) -> float:
    return sum(
        sum(each.cpu_times()[:2]) for each in (psutil.Process(service.process.pid), *service.workers())
    )


if __name__ == "__main__":
    app()
