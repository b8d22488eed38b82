"""Time and memory of `tcdetect outlook`, on generated forecasts with a file for each member and lead.

python -m benchmarks.outlook [--write] [--folder KEPT]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.climatology import measured
from benchmarks.pages import ROOT, fill, table
from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field

_LEADS = 29
_STORMS = [DrawnStorm(lat, lon) for lat in (12, -14) for lon in (-110, -45, 75, 150)]
_FORECASTS = {
    "5 regional members": (5, (0, 36, 108, 162)),
    "31 global members": (31, (-50, 50, -180, 180)),
    "101 global members": (101, (-50, 50, -180, 180)),
}


def scored_forecast(folder: Path, members: int, edges: tuple[float, float, float, float]) -> Path:
    """Each member's weather drifts east or west at its own pace."""
    if (run := folder / f"scored-{members}").exists():
        return run
    base = synthetic_field(_STORMS, south_north_west_east=edges, spacing=0.5, steps=_LEADS)
    with tempfile.TemporaryDirectory() as inputs:
        for member, pace in enumerate(np.linspace(-0.5, 0.5, members)):
            for lead in range(_LEADS):
                field = base[[lead]].roll(lon=round(pace * lead)).expand_dims(member=[member])
                field.to_netcdf(Path(inputs, f"{member}-{lead}.nc"))
        measured("scoring", "score", inputs, "--out", run, "--model", save_tiny_bundle(folder / "tiny"))
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="Keep the scored forecasts here, for the next run.")
    parser.add_argument("--write", action="store_true", help="Put the table in docs/speed.md.")
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for name, forecast in _FORECASTS.items():
            run = scored_forecast(given.folder or Path(scratch), *forecast)
            for kind, suffix in (("NetCDF", "nc"), ("a picture", "png")):
                out = Path(scratch, f"outlook.{suffix}")
                rows.append(measured(f"{name}, as {kind}", "outlook", run, "--out", out))
    print(text := table(["`outlook` of", "CPU seconds", "peak memory, MB"], rows))
    if given.write:
        fill(ROOT / "docs" / "speed.md", "outlook", text)


if __name__ == "__main__":
    main()
