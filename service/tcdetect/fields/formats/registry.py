"""Telling formats apart by their content."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.formats.compression import open_content
from tcdetect.fields.formats.damage import guarded, reporting_damage
from tcdetect.fields.formats.grib import open_grib
from tcdetect.fields.formats.netcdf import open_netcdf
from tcdetect.fields.source import Source, sources_among

Opened = tuple[list[Source], Callable[[], None]]

_EXPECTED = "expected NetCDF, GRIB or a Zarr folder"
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zmetadata")
_HEAD_BYTES = 512
_OPENERS: dict[bytes, Callable[[Path], Opened]] = {
    rb"CDF[\x01\x02\x05]|\x89HDF": open_netcdf,
    # A bulletin header or a Fortran record's length may come first.
    rb"(?!PK\x03\x04)(.{4}|[\x00-\x7f]{0,200}?)GRIB...[\x01\x02]": open_grib,
}
_MISTAKES = {
    rb"\Z": ("is empty", "Copy or download it again."),
    rb"PK\x03\x04": ("is a zip archive", "Unzip it and give the file inside."),
    rb".{257}ustar": ("is a tar archive", "Unpack it and give the files inside."),
    rb"\x1f[\x8b\x9d]|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd": (
        "is compressed twice, or by another program than gzip or bzip2",
        "Decompress it first.",
    ),
    rb"\x0e\x03\x13\x01": ("is HDF4", "Convert it to NetCDF first."),
    rb"\s*<": ("is a web page or XML", "The download probably failed or needed a login; try it again."),
    rb"\0+\Z": ("begins with nothing but zeros", "The download or copy probably failed; try it again."),
    rb"": ("is in an unknown format", "Check that it is the right file, or convert it to NetCDF."),
}


def open_sources(path: Path) -> Opened:
    """The variables in a file or store, undecoded, and a function that closes it."""
    with reporting_damage(path.name):
        if path.is_dir():
            if not is_zarr(path):
                raise InputError(f"{path} is a folder without Zarr metadata; {_EXPECTED}. Name a file in it.")
            opener: Callable[[Path], Opened] = _open_zarr
        elif path.is_file():
            opener = opener_for(path) or _refuse
        else:
            raise InputError(f"There is no file {path}; {_EXPECTED}. Check the path.")
    return opener(path.absolute())


def opener_for(path: Path) -> Callable[[Path], Opened] | None:
    """None unless the file, or what gzip or bzip2 has compressed in it, is NetCDF or GRIB."""
    try:
        head = _head(path)
    except InputError:
        # Opening it names the cause.
        return _refuse
    opener = next((opener for start, opener in _OPENERS.items() if re.match(start, head, re.DOTALL)), None)
    return opener or (open_grib if len(head) == _HEAD_BYTES and _ends_as_grib(path) else None)


def is_zarr(path: Path) -> bool:
    return any((path / marker).is_file() for marker in _ZARR_MARKERS)


def _head(path: Path) -> bytes:
    with reporting_damage(path.name), open_content(path) as content:
        return content.read(_HEAD_BYTES)


def _ends_as_grib(path: Path) -> bool:
    """Damage to the first message need not cost the others."""
    with path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - 4))
        return file.read() == b"7777"


def _refuse(path: Path) -> Opened:
    head = _head(path)
    found, remedy = next(mistake for start, mistake in _MISTAKES.items() if re.match(start, head, re.DOTALL))
    raise InputError(f"{path.name} {found}; {_EXPECTED}. {remedy}")


def _open_zarr(path: Path) -> Opened:
    from zarr.storage import LocalStore

    # As text, a path with "::" in it would be taken for a URL.
    folder: Any = LocalStore(path, read_only=True)
    with reporting_damage(path.name):
        store = xr.open_dataset(
            folder,
            engine="zarr",
            decode_cf=False,
            cache=False,
            create_default_indexes=False,
            consolidated=(path / ".zmetadata").is_file(),
        )
    variables = {name: guarded(variable, path.name) for name, variable in store.variables.items()}
    return sources_among(variables, store.attrs), store.close
