"""What a file in a folder of inputs is: data, an attempt at data, or a plain companion."""

import os
import re
from enum import Enum, auto
from pathlib import Path

from tcdetect.fields.formats.compression import COMPRESSED_SUFFIXES
from tcdetect.fields.formats.registry import is_attempt_at_data, is_named_as_data, starts_as_data


class FileKind(Enum):
    DATA = auto()  # or meant to be, so that opening it names what is wrong
    PARTIAL = auto()
    COMPANION = auto()
    UNKNOWN = auto()


_START_BYTES = 256
_PARTIAL_ENDING = re.compile(r"\.(part|partial|filepart|crdownload|download|tmp|temp|incomplete|!ut)$")
_COMPANION_ENDING = re.compile(
    r"""\.(idx|inv|index|gbx\d?|ncx\d?|ctl|cdl|dds|das|dmr|dmrpp|met|aria2
    |md5|md5sum|sha\d*|sha\d+sum|cksum|sfv|sig|asc
    |txt|md|rst|pdf|docx?|tex|bib|csv|tsv|xlsx?|json|geojson|xml|ya?ml|toml|cfg|ini|conf|nml|lst|css|js
    |sh|bash|csh|ksh|bat|ps1|py|pyc|ipynb|r|m|jl|ncl|gs|pl|f|f90|c|exe|slurm|sbatch|pbs|onnx
    |png|jpe?g|gif|svg|webp|eps|ps|mp4|log|out|err|[oe]\d{4,}|lock|done|ok
    )"""
    + rf"({'|'.join(map(re.escape, COMPRESSED_SUFFIXES))}|\.\d|~)?$",
    re.VERBOSE,
)
_COMPANION_NAME = re.compile(
    r"""(readme|licen[cs]e|copying|citation|changelog|notes|manifest|(md5|sha\d*|check)sums?|wget-log|makefile
    |namelist|rsl|index\.html?|thumbs\.db|lost\+found|_?success|done)(?![a-z])""",
    re.VERBOSE,
)


def is_companion(path: Path) -> bool:
    """By its name alone."""
    name = path.name.lower()
    has_companions_name = _COMPANION_NAME.match(name) and not is_named_as_data(path)
    return bool(has_companions_name or _COMPANION_ENDING.search(name))


def kind_of(path: Path) -> FileKind:
    """Of anything but a folder."""
    name = path.name.lower()
    if is_companion(Path(_PARTIAL_ENDING.sub("", name))):
        return FileKind.DATA if _holds_data(path) else FileKind.COMPANION
    # aria2 writes under the final name, and keeps a file beside it until it is done.
    if _PARTIAL_ENDING.search(name) or os.path.lexists(f"{path}.aria2"):
        return FileKind.PARTIAL
    if is_named_as_data(path) or not path.exists():
        return FileKind.DATA
    if not path.is_file() or name.endswith((".html", ".htm")):
        return FileKind.UNKNOWN
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    if start.startswith((b"#!", b"\x7fELF")):
        return FileKind.COMPANION
    return FileKind.DATA if is_attempt_at_data(path, start) else FileKind.UNKNOWN


def _holds_data(path: Path) -> bool:
    """Whatever its name says."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return starts_as_data(file.read(_START_BYTES))
    except OSError:
        return False
