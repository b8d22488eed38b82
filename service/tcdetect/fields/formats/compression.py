"""Files that gzip or bzip2 has compressed whole."""

import bz2
import gzip
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from tcdetect.errors import InputError, TooLargeError
from tcdetect.fields.formats.damage import reporting_damage

# By ending: the first three bytes, and what reads the content.
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[Path], BufferedIOBase]]] = {
    ".gz": (b"\x1f\x8b\x08", gzip.GzipFile),
    ".bz2": (b"BZh", bz2.BZ2File),
}
_DECOMPRESSORS = dict(_COMPRESSIONS.values())
COMPRESSED_SUFFIXES = tuple(_COMPRESSIONS)
MAX_INFLATED_BYTES = 4 * 10**9

# Weather shrinks tenfold at best, so a small file of nothing is refused long before the limit.
_MOST_SHRINKAGE, _ALWAYS_ALLOWED_BYTES = 200, 10**8
_BLOCK_BYTES = 2**20


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) in _DECOMPRESSORS


def open_content(path: Path) -> BufferedIOBase:
    """A stream of what the file holds, whether or not it is compressed."""
    with path.open("rb") as file:
        decompressor = _DECOMPRESSORS.get(file.read(3))
    return decompressor(path) if decompressor else path.open("rb")


@contextmanager
def inflated(path: Path, max_bytes: int = MAX_INFLATED_BYTES, within: Path | None = None) -> Iterator[Path]:
    """`path` itself, or if it is compressed its content, in a temporary file of the same name.

    The file is removed when the block ends. Whoever has opened it by then can read on, and the system
    frees its space when they close it, however their process ends. `within` replaces TMPDIR.
    """
    if not is_compressed(path):
        yield path
        return
    limit = min(max_bytes, _ALWAYS_ALLOWED_BYTES + _MOST_SHRINKAGE * path.stat().st_size)
    with tempfile.TemporaryDirectory(prefix="tcdetect-inflated-", dir=within) as folder:
        plain = Path(folder, path.name)
        try:
            with plain.open("wb") as file:
                file.writelines(_blocks(path, limit))
        except OSError as error:
            raise InputError(
                f"{path.name} cannot be decompressed into the temporary folder: {error.strerror}. Set TMPDIR "
                "to a folder with more room, or decompress it yourself."
            ) from error
        if is_compressed(plain):
            raise InputError(f"{path.name} is compressed twice. Decompress it first.")
        yield plain


def _blocks(path: Path, limit: int) -> Iterator[bytes]:
    with reporting_damage(path.name), open_content(path) as content:
        while block := content.read(_BLOCK_BYTES):
            if content.tell() > limit:
                raise TooLargeError(
                    f"{path.name} decompresses to more than {limit / 1e6:,.0f} MB, the limit for this file. "
                    "Decompress it yourself, or split it."
                )
            yield block
