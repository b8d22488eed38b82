"""Best tracks."""

from pathlib import Path

import pandas as pd


def read_best_tracks(path: str | Path) -> pd.DataFrame:
    """A table with `track_id`, `time`, `lat`, `lon`, `wind` (kt) and `status` ("" where unknown)."""
    tracks = pd.read_csv(path, dtype={"track_id": str, "status": str}, parse_dates=["time"])
    return tracks.fillna({"status": ""})
