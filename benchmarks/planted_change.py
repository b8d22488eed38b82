"""Two generated 360-day runs of daily means in CMIP's layout, and whether their planted change comes back.

python -m benchmarks.planted_change FOLDER --model daily
"""

import argparse
import subprocess
from functools import cache
from pathlib import Path

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.fields.synthetic import DrawnStorm, synthetic_field

STORMS_BY_YEAR = {"historical": (3, 4, 5, 4, 3, 5), "ssp585": (7, 6, 8, 7, 8, 6)}
PLANTED_CHANGE = 3
FIRST_YEAR = {"historical": 2001, "ssp585": 2081}
# July to September of this year were never written.
GAP_YEAR, GAP_DAYS = 2083, range(180, 270)
# The first day of each of a year's storms, from the 0th. None runs into the gap or out of it.
STORM_DAYS = (215, 245, 280, 190, 230, 160, 300, 320)
LIFE_DAYS = 5

_EDGES = (5, 25, 132, 158)
_TIME = {"units": "days since 1850-01-01", "calendar": "360_day"}


@cache
def _daily_means(storms: tuple[DrawnStorm, ...]) -> xr.DataArray:
    frames = synthetic_field(storms, south_north_west_east=_EDGES, spacing=0.25, steps=4 * LIFE_DAYS)
    return frames.coarsen(time=4, lat=4, lon=4).mean()


def write_run(folder: Path, experiment: str) -> Path:
    """A file for each year, and two for the year with the gap."""
    calm, storm = _daily_means(()), _daily_means((DrawnStorm(12.5, 151.5, 1, -2.5),))
    folder = folder / experiment / "day" / "rlut"
    folder.mkdir(parents=True)
    for year, count in enumerate(STORMS_BY_YEAR[experiment], FIRST_YEAR[experiment]):
        olr = np.repeat(calm.to_numpy()[:1], 360, axis=0)
        for day in STORM_DAYS[:count]:
            olr[day : day + LIFE_DAYS] = storm
        olr += np.random.default_rng(year).normal(0, 1, olr.shape).astype(np.float32)
        spans = [range(GAP_DAYS.start), range(GAP_DAYS.stop, 360)] if year == GAP_YEAR else [range(360)]
        for span in spans:
            days = 360.0 * (year - 1850) + np.array(span)
            first, last = (
                date.strftime("%Y%m%d") for date in cftime.num2date(days[[0, -1]], _TIME["units"], "360_day")
            )
            attrs = calm.attrs | {"cell_methods": "area: time: mean"}
            xr.Dataset(
                {
                    "rlut": (("time", "lat", "lon"), olr[span], attrs),
                    "time_bnds": (("time", "bnds"), days[:, None] + [0, 1]),
                },
                {
                    "time": ("time", days + 0.5, _TIME | {"bounds": "time_bnds"}),
                    "lat": calm.lat,
                    "lon": calm.lon,
                },
                {"experiment_id": experiment, "frequency": "day", "table_id": "day"},
            ).to_netcdf(folder / f"rlut_day_DRAWN_{experiment}_r1i1p1f1_gn_{first}-{last}.nc")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="A new folder for the runs and the report.")
    parser.add_argument("--model", default="auto")
    given = parser.parse_args()
    for experiment in STORMS_BY_YEAR:
        inputs, out = write_run(given.folder / "cmip", experiment), given.folder / experiment
        subprocess.run(["tcdetect", "score", inputs, "--model", given.model, "--out", out], check=True)
    runs, report = [given.folder / experiment for experiment in STORMS_BY_YEAR], given.folder / "report"
    subprocess.run(["tcdetect", "climatology", *runs, "--out", report], check=True)
    summary = pd.read_csv(report / "summary.csv")
    change = summary.query("basin == 'ALL' and metric == 'storms_per_year_change'").iloc[0]
    print(f"Planted {PLANTED_CHANGE}, found {change.value:.2f} ({change.low:.2f} to {change.high:.2f})")
    raise SystemExit(not change.low <= PLANTED_CHANGE <= change.high)


if __name__ == "__main__":
    main()
