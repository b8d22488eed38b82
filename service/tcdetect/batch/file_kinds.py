"""What a file in a folder of inputs is: data, an attempt at data, or a plain companion."""

import os
import re
from enum import Enum, auto
from pathlib import Path

from tcdetect.fields.formats.registry import opener_for


class FileKind(Enum):
    DATA = auto()  # or meant to be, so that opening it names what is wrong
    PARTIAL = auto()
    COMPANION = auto()
    UNKNOWN = auto()


COMPRESSED = (".gz", ".bz2")

_PARTIAL_ENDING = re.compile(r"\.(part|partial|filepart|crdownload|download|tmp|temp|incomplete|!ut)$")
_COMPANION_ENDING = re.compile(
    r"""\.(idx|inv|index|gbx\d?|ncx\d?|ctl|cdl|dds|das|dmr|dmrpp|met|aria2
    |md5|md5sum|sha\d*|sha\d+sum|cksum|sfv|sig|asc
    |txt|md|rst|pdf|docx?|tex|bib|csv|tsv|xlsx?|json|geojson|xml|ya?ml|toml|cfg|ini|conf|nml|lst|css|js
    |sh|bash|csh|ksh|bat|ps1|py|pyc|ipynb|r|m|jl|ncl|gs|pl|f|f90|c|exe|slurm|sbatch|pbs|onnx
    |png|jpe?g|gif|svg|webp|eps|ps|mp4|log|out|err|[oe]\d{4,}|lock|done|ok
    )(\.gz|\.bz2|\.\d|~)?$""",
    re.VERBOSE,
)
_COMPANION_NAME = re.compile(
    r"""(readme|licen[cs]e|copying|citation|changelog|notes|manifest|(md5|sha\d*|check)sums?|wget-log|makefile
    |namelist|rsl|index\.html?|thumbs\.db|lost\+found|_?success|done)(?![a-z])""",
    re.VERBOSE,
)
_DATA_NAME = re.compile(
    r"\.(nc[34]?|cdf|netcdf|h[de]?f?5|hdf4?|zarr|zip|tar|tgz|7z|rar|xz|zst|z)(?![a-z0-9])|\.[a-z]*gri?b|^wrfout"
)
# Nothing, zeros, a web page, zip, HDF4, gzip and bzip2.
_FAILED_START = re.compile(rb"\0*\Z|\s*<|PK\x03\x04|\x0e\x03\x13\x01|\x1f\x8b|BZh")


def is_companion(path: Path) -> bool:
    """By its name alone."""
    name = path.name.lower()
    return bool(_COMPANION_ENDING.search(name) or (_COMPANION_NAME.match(name) and not _names_data(path)))


def _names_data(path: Path) -> bool:
    return bool(_DATA_NAME.search(path.name.lower()))


def kind_of(path: Path) -> FileKind:
    """Of anything but a folder."""
    name = path.name.lower()
    if is_companion(Path(_PARTIAL_ENDING.sub("", name))):
        return FileKind.DATA if _holds_data(path) else FileKind.COMPANION
    # aria2 writes under the final name, and keeps a file beside it until it is done.
    if _PARTIAL_ENDING.search(name) or os.path.lexists(f"{path}.aria2"):
        return FileKind.PARTIAL
    if _names_data(path) or not path.exists():
        return FileKind.DATA
    if not path.is_file() or name.endswith((".html", ".htm")):
        return FileKind.UNKNOWN
    with path.open("rb") as file:
        start = file.read(256)
    if start.startswith((b"#!", b"\x7fELF")):
        return FileKind.COMPANION
    return FileKind.DATA if _FAILED_START.match(start) or opener_for(path) else FileKind.UNKNOWN


def _holds_data(path: Path) -> bool:
    """Whatever its name says. An index may quote a GRIB message, so only the very start counts."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(re.match(rb"CDF[\x01\x02\x05]|\x89HDF|GRIB...[\x01\x02]", file.read(8), re.DOTALL))
    except OSError:
        return False
