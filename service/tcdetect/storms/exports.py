"""Tracks in the formats that other tools read."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tcdetect.errors import InputError
from tcdetect.files import atomic_path, netcdf_name
from tcdetect.storms.formats.atcf import deck_text
from tcdetect.storms.formats.geojson import tracks_geojson, with_wrapped_longitudes
from tcdetect.storms.formats.netcdf import as_trajectories
from tcdetect.storms.formats.stitchnodes import stitchnodes_text
from tcdetect.storms.tracks import RULES_KEY
from tcdetect.tables.csv_output import write_csv

FILE_NAMES = {
    "csv": "tracks.csv",
    "stitchnodes": "tracks-stitchnodes.csv",
    "netcdf": "tracks.nc",
    "geojson": "tracks.geojson",
    "atcf": "tracks.dat",
}
_ENDINGS = {".csv": "csv", ".nc": "netcdf", ".nc4": "netcdf", ".geojson": "geojson", ".json": "geojson"}
_ENDINGS |= {".dat": "atcf", ".atcf": "atcf"}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _ENDINGS:
        raise InputError(
            f"{path.name} does not show a format; expected it to end in {', '.join(_ENDINGS)}. Give ⟦format⟧."
        )
    return _ENDINGS[path.suffix.lower()]


def write_tracks(
    tracks: pd.DataFrame,
    path: str | Path,
    format: str | None = None,
    *,
    model: Mapping[str, str] | None = None,
    first_time: Any = None,
) -> None:
    """`format` is csv, stitchnodes, netcdf, geojson or atcf. By default the file's ending decides.

    NetCDF and GeoJSON record the rules by which `link_tracks` made the table, and the entries of `model`.
    An ATCF deck of members that state no start counts their leads from `first_time`, or their own first.
    """
    path = Path(path)
    format = format or format_of(path)
    if format not in FILE_NAMES:
        raise InputError(f"There is no track format '{format}'; expected {', '.join(FILE_NAMES)}.")
    rules = tracks.attrs.get(RULES_KEY, {})
    origin = {**(model or {}), **{f"link_{name}": value for name, value in rules.items()}}
    tracks = with_wrapped_longitudes(tracks)
    if format == "csv":
        write_csv(tracks, path)
        return
    with atomic_path(path) as scratch:
        if format == "netcdf":
            with netcdf_name(scratch) as name:
                as_trajectories(tracks, origin).to_netcdf(name, engine="netcdf4")
        elif format == "geojson":
            scratch.write_text(json.dumps(tracks_geojson(tracks, origin), allow_nan=False) + "\n", "utf-8")
        elif format == "atcf":
            scratch.write_text(deck_text(tracks, first_time), "ascii", newline="")
        else:
            scratch.write_text(stitchnodes_text(tracks), "utf-8", newline="")
