"""CPU time and memory of `tcdetect climatology`, and of reading folders of many files.

python -m benchmarks.climatology [--write] [--best-tracks FILE] [million] [members] [files]
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.pages import ROOT, fill, table
from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect.batch import OutputFolder, score
from tcdetect.batch.record import TRACKS, FolderRecord
from tcdetect.calendars import DAY, HOUR, from_seconds
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.sphere import wrap_longitude
from tcdetect.tables.csv_output import write_csv

Row = tuple[str, str, str]

_STORM = DrawnStorm(14, 140, 1, -1)
_SMALL = synthetic_field([_STORM], south_north_west_east=(8, 21, 133, 146), spacing=0.25, steps=8)


def measured(what: str, *arguments: object) -> Row:
    with subprocess.Popen(["tcdetect", *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{what} failed")
    return what, f"{usage.ru_utime + usage.ru_stime:.1f}", f"{usage.ru_maxrss / 1024:,.0f}"


def million(folder: Path, tiny: Path) -> list[Row]:
    """One scored global field, whose record and tracks are then stretched to 100 years of four members."""
    years, members, tracks, points = 100, 4, 31_250, 32
    field = synthetic_field([], south_north_west_east=(-50, 50, -180, 180), spacing=0.5, steps=1)
    field.expand_dims(member=range(members)).to_netcdf(folder / "global.nc")
    score(folder / "global.nc", run := folder / "long", model=tiny, workers=1)
    record, steps = FolderRecord.load(run), years * 360 * 4
    (entry,) = record.inputs
    assert entry.windows and entry.scored_fraction
    entry.seconds = (10 * 360 * DAY + np.arange(steps) * 6 * HOUR).astype(int).tolist()
    entry.steps = entry.steps_per_map = steps
    entry.calendar = record.calendar = "360_day"
    entry.windows.numbers *= steps
    entry.scored_fraction *= steps
    record.save(run)

    rng, age = np.random.default_rng(0), np.arange(points)
    lat = rng.choice([-1, 1], (tracks, 1)) * (rng.uniform(6, 25, (tracks, 1)) + 0.4 * age)
    columns = {
        "track_id": np.repeat(np.arange(tracks) + 1, points),
        "time": from_seconds(
            np.take(entry.seconds, rng.integers(steps - points, size=(tracks, 1)) + age).ravel(), "360_day"
        ),
        "lat": lat.ravel().round(2),
        "lon": wrap_longitude(rng.uniform(0, 360, (tracks, 1)) - 0.9 * age).ravel().round(2),
        "stage": "cyclone",
        "grade": 1,
        "wind": rng.uniform(34, 110, tracks * points).round(1),
        "member": np.repeat(rng.integers(members, size=tracks), points),
    }
    write_csv(pd.DataFrame(columns), run / TRACKS)
    what = "`climatology`: a million detections, in 100 years of four global members"
    return [measured(what, "climatology", run, "--out", folder / "report")]


def members(folder: Path, tiny: Path) -> list[Row]:
    lat, lon = np.transpose([_STORM.after(6 * step) for step in range(len(_SMALL))])
    truth = {"track_id": "A", "time": _SMALL["time"], "lat": lat, "lon": lon, "wind": 80}
    write_csv(pd.DataFrame(truth), best := folder / "best.csv")
    rows = []
    for count in (10, 100):
        (inputs := folder / f"members-{count}").mkdir()
        for member in range(count):
            _SMALL.expand_dims(member=[member]).to_netcdf(inputs / f"{member}.nc")
        score(inputs, run := folder / f"scored-{count}", model=tiny, workers=1)
        rows.append(measured(f"`evaluate`: {count} member files", "evaluate", run, "--tracks", best))
        rows.append(measured(f"`plot`: {count} member files", "plot", run, "--out", folder / "map.png"))
    # A child's peak memory starts at this process's, which is more than these commands need.
    return sorted(((what, seconds, "") for what, seconds, _ in rows), key=lambda row: row[0].split()[0])


def files(folder: Path, tiny: Path) -> list[Row]:
    """One scored file, which the record then lists at 1,500 times."""
    _SMALL[:1].to_netcdf(folder / "one.nc")
    score(folder / "one.nc", run := folder / "many", model=tiny, workers=1)
    record = FolderRecord.load(run)
    (entry,) = record.inputs
    for number in range(1, 1500):
        (run / "maps" / f"{number}.nc").hardlink_to(run / "maps" / entry.maps[0])
        own = {
            "seconds": [second + number * 21_600 for second in entry.seconds or ()],
            "maps": [f"{number}.nc"],
        }
        record.inputs.append(entry.model_copy(update=own))
    record.save(run)
    times = [time.process_time()]
    maps = OutputFolder(run).maps()
    times.append(time.process_time())
    maps["probability"].load()
    opening, reading = np.diff([*times, time.process_time()])
    return [
        ("`OutputFolder.maps()`: 1,500 files", f"{opening:.1f}", ""),
        ("reading `probability` from them all", f"{reading:.1f}", ""),
    ]


def main() -> None:
    parts = {part.__name__: part for part in (million, members, files)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--best-tracks", type=Path, help="Global best tracks that hold 1991 to 2020.")
    parser.add_argument("--write", action="store_true", help="Put the table in docs/speed.md.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), []
        if given.best_tracks:
            options = "--start", 1991, "--end", 2020, "--out", folder / "observed"
            rows.append(
                measured(
                    "`climatology`: best tracks of 1991 to 2020", "climatology", given.best_tracks, *options
                )
            )
        tiny = save_tiny_bundle(folder / "tiny")
        rows += [row for name in given.parts for row in parts[name](folder, tiny)]
    print(text := table(["what", "CPU seconds", "peak memory, MB"], rows))
    if given.write:
        fill(ROOT / "docs" / "speed.md", "climatology", text)


if __name__ == "__main__":
    main()
