"""Telling formats apart by their content."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import xarray as xr

from tcdetect.errors import InputError, TcdetectError
from tcdetect.fields.formats.grib import open_grib
from tcdetect.fields.formats.netcdf import open_netcdf
from tcdetect.fields.source import Source, sources_among

Opened = tuple[list[Source], Callable[[], None]]

_EXPECTED = "expected NetCDF, GRIB or a Zarr folder"
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zmetadata")
_OPENERS: dict[bytes, Callable[[Path], Opened]] = {
    rb"CDF[\x01\x02\x05]|\x89HDF": open_netcdf,
    # A bulletin header may come first.
    rb"[\x00-\x7f]{0,200}?GRIB...[\x01\x02]": open_grib,
}
_MISTAKES = {
    rb"\Z": ("is empty", "Copy or download it again."),
    rb"PK\x03\x04": ("is a zip archive", "Unzip it and give the file inside."),
    rb"\x1f\x8b|BZh|\xfd7zXZ": ("is a compressed archive", "Decompress it first."),
    rb"\x0e\x03\x13\x01": ("is HDF4", "Convert it to NetCDF first."),
    rb"\s*<": ("is a web page or XML", "The download probably failed or needed a login; try it again."),
    rb"": ("is in an unknown format", "Check that it is the right file, or convert it to NetCDF."),
}


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Report a decoding library's failure, which comes as any of many exception classes, as bad input."""
    try:
        yield
    except (TcdetectError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"{name} may not be read by this user. Check its permissions.") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"{name} cannot be read ({cause}); it is probably truncated or damaged. Copy or download it "
            "again."
        ) from error


def open_sources(path: Path) -> Opened:
    """The variables in a file or store, undecoded, and a function that closes it."""
    with reporting_damage(path.name):
        if path.is_dir():
            return _open_zarr(path)
        if not path.is_file():
            raise InputError(f"There is no file {path}; {_EXPECTED}. Check the path.")
        if opener := opener_for(path):
            return opener(path.absolute())
        head = _head(path)
    found, remedy = next(mistake for signature, mistake in _MISTAKES.items() if re.match(signature, head))
    raise InputError(f"{path.name} {found}; {_EXPECTED}. {remedy}")


def opener_for(path: Path) -> Callable[[Path], Opened] | None:
    """None unless the file begins as NetCDF or GRIB does."""
    head = _head(path)
    return next((opener for start, opener in _OPENERS.items() if re.match(start, head, re.DOTALL)), None)


def is_zarr(path: Path) -> bool:
    return any((path / marker).is_file() for marker in _ZARR_MARKERS)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)


def _open_zarr(path: Path) -> Opened:
    if not is_zarr(path):
        raise InputError(f"{path} is a folder without Zarr metadata; {_EXPECTED}. Name a file in it.")
    store = xr.open_dataset(
        path.absolute(),
        engine="zarr",
        decode_cf=False,
        cache=False,
        create_default_indexes=False,
        consolidated=(path / ".zmetadata").is_file(),
    )
    return sources_among(store.variables, store.attrs), store.close
