"""Tracks in the formats that other tools read."""

import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from tcdetect.errors import InputError
from tcdetect.files import atomic_path
from tcdetect.spreadsheets import write_csv
from tcdetect.storms.geojson import tracks_geojson
from tcdetect.storms.stitchnodes import stitchnodes_text
from tcdetect.storms.trajectories import as_trajectories

FILE_NAMES = {
    "csv": "tracks.csv",
    "stitchnodes": "tracks-stitchnodes.csv",
    "netcdf": "tracks.nc",
    "geojson": "tracks.geojson",
}
_ENDINGS = {".csv": "csv", ".nc": "netcdf", ".nc4": "netcdf", ".geojson": "geojson", ".json": "geojson"}
_TEXTS: dict[str, Callable[[pd.DataFrame], str]] = {
    "stitchnodes": stitchnodes_text,
    "geojson": lambda tracks: json.dumps(tracks_geojson(tracks), allow_nan=False) + "\n",
}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _ENDINGS:
        raise InputError(
            f"{path.name} does not show a format; expected it to end in {', '.join(_ENDINGS)}. Give --format."
        )
    return _ENDINGS[path.suffix.lower()]


def write_tracks(tracks: pd.DataFrame, path: str | Path, format: str | None = None) -> None:
    """`format` is csv, stitchnodes, netcdf or geojson. By default the file's ending decides."""
    path = Path(path)
    format = format or format_of(path)
    if format not in FILE_NAMES:
        raise InputError(f"There is no track format '{format}'; expected {', '.join(FILE_NAMES)}.")
    if format == "csv":
        write_csv(tracks, path)
        return
    with atomic_path(path) as scratch:
        if format == "netcdf":
            as_trajectories(tracks).to_netcdf(scratch, engine="netcdf4")
        else:
            scratch.write_text(_TEXTS[format](tracks), encoding="utf-8")
