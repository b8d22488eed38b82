"""The formats in which fields are read, and how each is known. A new reader is one entry in FORMATS."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tcdetect.errors import InputError
from tcdetect.fields.formats.compression import is_compressed, open_content
from tcdetect.fields.formats.damage import reporting_damage
from tcdetect.fields.formats.grib import open_grib
from tcdetect.fields.formats.netcdf import open_netcdf
from tcdetect.fields.formats.zarr import open_zarr
from tcdetect.fields.source_variable import Opened

_HEAD_BYTES = 512


class Format(NamedTuple):
    """A file is known by its content, and a folder by its markers.

    Attributes:
        name: What messages call it.
        open: Gives a path's variables without reading their values. A file may be compressed whole, which
            `compression.inflated` undoes.
        endings: A pattern for the lower-case names that are meant to be of this format. In a folder of
            inputs, such a file is reported if it cannot be read, where another would be left out.
        signature: A pattern for a file's first bytes.
        preamble: A pattern for what may come before the signature.
        trailer: A file's last bytes, if the rest can be read when its start is damaged.
        markers: Files, any one of which makes a folder a store of this format.
    """

    name: str
    open: Callable[[Path], Opened]
    endings: str
    signature: bytes | None = None
    preamble: bytes = b""
    trailer: bytes = b""
    markers: tuple[str, ...] = ()

    def starts(self, head: bytes) -> bool:
        return self.signature is not None and _matches(b"%b(?:%b)" % (self.preamble, self.signature), head)


NETCDF = Format(
    "NetCDF", open_netcdf, r"\.(nc[34]?|cdf|netcdf|h[de]?f?5)|^wrfout\w*", rb"CDF[\x01\x02\x05]|\x89HDF"
)
FORMATS = (
    NETCDF,
    Format(
        "GRIB",
        open_grib,
        r"\.[a-z]*gri?b\w*",
        rb"GRIB...[\x01\x02]",
        # A Fortran record's length, or a bulletin header.
        preamble=rb"(?!PK\x03\x04)(.{4}|[\x00-\x7f]{0,200}?)",
        trailer=b"7777",
    ),
    Format("Zarr", open_zarr, r"\.zarr", markers=("zarr.json", ".zgroup", ".zmetadata")),
)
_NAMES = [f"a {each.name} folder" if each.markers else each.name for each in FORMATS]
_EXPECTED = f"expected {', '.join(_NAMES[:-1])} or {_NAMES[-1]}"


class _Mistake(NamedTuple):
    """What users give in place of a field. With `is_attempt`, it counts as an input under any name."""

    signature: bytes
    found: str
    remedy: str
    endings: str = ""
    is_attempt: bool = True


_MISTAKES = (
    _Mistake(rb"\Z", "is empty", "Copy or download it again."),
    _Mistake(rb"PK\x03\x04", "is a zip archive", "Unzip it and give the file inside.", r"\.zip"),
    _Mistake(
        rb".{257}ustar",
        "is a tar archive",
        "Unpack it and give the files inside.",
        r"\.(tar|tgz)",
        is_attempt=False,
    ),
    _Mistake(
        rb"\x1f[\x8b\x9d]|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd",
        "is compressed twice, or by another program than gzip or bzip2",
        "Decompress it first.",
        r"\.(7z|rar|xz|zst|z)",
        is_attempt=False,
    ),
    _Mistake(rb"\x0e\x03\x13\x01", "is HDF4", "Convert it to NetCDF first.", r"\.hdf4?"),
    _Mistake(
        rb"\s*<", "is a web page or XML", "The download probably failed or needed a login; try it again."
    ),
    _Mistake(
        rb"\0+\Z", "begins with nothing but zeros", "The download or copy probably failed; try it again."
    ),
)
_UNKNOWN = _Mistake(
    b"", "is in an unknown format", "Check that it is the right file, or convert it to NetCDF."
)
_ENDINGS = "|".join(each.endings for each in (*FORMATS, *_MISTAKES) if each.endings)


def open_sources(path: Path) -> Opened:
    """The variables in a file or store, undecoded, and a function that closes it."""
    with reporting_damage(path.name):
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"There is no file {path}; {_EXPECTED}. Check the path.")
        if not (found := format_of(path)):
            raise _refusal(path)
    return found.open(path.absolute())


def format_of(path: Path) -> Format | None:
    """Of a folder, a file, or what is compressed in a file. Raises InputError if that cannot be read."""
    if path.is_dir():
        return next((each for each in FORMATS if any((path / name).is_file() for name in each.markers)), None)
    head = _head(path)
    by_start = (each for each in FORMATS if each.starts(head))
    by_end = (each for each in FORMATS if len(head) == _HEAD_BYTES and _ends_with(path, each.trailer))
    return next(by_start, None) or next(by_end, None)


def is_store(path: Path) -> bool:
    """Whether it is a folder that is one input."""
    return path.is_dir() and format_of(path) is not None


def is_named_as_store(path: Path) -> bool:
    return any(each.markers and re.fullmatch(each.endings, path.suffix) for each in FORMATS)


def is_named_as_data(path: Path) -> bool:
    return bool(re.search(f"({_ENDINGS})(?![a-z0-9])", path.name.lower()))


def starts_as_data(head: bytes) -> bool:
    """An index may quote a GRIB message, so no preamble is allowed."""
    return any(each.signature and _matches(each.signature, head) for each in FORMATS)


def is_attempt_at_data(path: Path, head: bytes) -> bool:
    """Whether a file with these first bytes is data, or so nearly that opening it will name what is wrong."""
    if is_compressed(path) or any(each.is_attempt and _matches(each.signature, head) for each in _MISTAKES):
        return True
    try:
        return format_of(path) is not None
    except InputError:
        return True


def _matches(signature: bytes, head: bytes) -> bool:
    return re.match(signature, head, re.DOTALL) is not None


def _head(path: Path) -> bytes:
    with reporting_damage(path.name), open_content(path) as content:
        return content.read(_HEAD_BYTES)


def _ends_with(path: Path, trailer: bytes) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(trailer)))
        return bool(trailer) and file.read() == trailer


def _refusal(path: Path) -> InputError:
    if path.is_dir():
        return InputError(f"{path} is a folder without Zarr metadata; {_EXPECTED}. Name a file in it.")
    head = _head(path)
    mistake = next((each for each in _MISTAKES if _matches(each.signature, head)), _UNKNOWN)
    return InputError(f"{path.name} {mistake.found}; {_EXPECTED}. {mistake.remedy}")
