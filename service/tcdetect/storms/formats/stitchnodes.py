"""Tracks as TempestExtremes writes them with `StitchNodes --out_file_format csv`."""

import numpy as np
import pandas as pd

from tcdetect.lattice import GLOBAL_COLUMNS, MAX_LATITUDE, STRIDE_DEGREES
from tcdetect.outputs import MEASURES, STAGES
from tcdetect.tables.csv_output import csv_text


def stitchnodes_text(tracks: pd.DataFrame) -> str:
    """As there, tracks count from 0, longitudes run from 0 to 360, and members are numbered.

    `i` and `j` index the longitudes and latitudes of a global map.
    """
    codes, times = pd.factorize(tracks["time"])
    clock = {
        part: np.array([getattr(time, part) for time in times], int)[codes]
        for part in ("year", "month", "day", "hour", "minute")
    }
    minutes = clock.pop("minute")
    lat, lon = tracks["lat"].to_numpy(), tracks["lon"].to_numpy()
    last_row = round(2 * MAX_LATITUDE / STRIDE_DEGREES)
    columns = {
        "track_id": pd.factorize(tracks["track_id"])[0],
        **clock,
        "i": np.rint((lon + 180) / STRIDE_DEGREES).astype(int) % GLOBAL_COLUMNS,
        "j": np.rint((lat + MAX_LATITUDE) / STRIDE_DEGREES).astype(int).clip(0, last_row),
        "lon": (lon % 360).round(6),
        "lat": lat,
        "stage": np.array([STAGES.index(stage) for stage in tracks["stage"]], int),
        **{name: tracks[name] for name in MEASURES if name in tracks},
    }
    if "member" in tracks:
        members = tracks["member"]
        columns["member"] = members if members.dtype.kind in "iuf" else pd.factorize(members, sort=True)[0]
    if minutes.any():
        columns["minute"] = minutes
    lines = pd.DataFrame(columns).to_csv(index=False, lineterminator="\n").replace(",", ", ").splitlines()
    if "member" in tracks and tracks["member"].dtype.kind not in "iuf":
        # No space goes before a name, as readers would take it, and any quotes, for part of the name.
        cells = {
            label: csv_text(pd.DataFrame({"member": [label]}), header=False)[:-1] for label in set(members)
        }
        lines = [
            f"{line},{name}" for line, name in zip(lines, [" member_name", *members.map(cells)], strict=True)
        ]
    return "\n".join(lines) + "\n"
