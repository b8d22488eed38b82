"""Output that appears whole or not at all, and that a power cut leaves so."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PROBE_BYTES = 1 << 20
# A file system commits the files that are waiting together.
_SYNCS_AT_ONCE = 16


class NoRoomError(OSError):
    """A disk is full, or a quota or a limit on file size is reached."""

    def __str__(self) -> str:
        return str(self.strerror)


@contextmanager
def atomic_path(target: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `target` if the block succeeds.

    Without `durable` this does not wait for the disk, so the caller must `sync` the file later.
    """
    with reporting_no_room(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        # Beside the target, because a rename is atomic only within one file system.
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent)) / target.name
        try:
            try:
                yield scratch
            except NoRoomError:
                raise
            except (RuntimeError, OSError):
                # netCDF and torch hide the system's reason for a failed write, so ask the system again.
                with scratch.open("ab") as file:
                    file.write(os.urandom(_PROBE_BYTES))
                raise
            if durable:
                _sync(scratch)
            scratch.replace(target)
        finally:
            shutil.rmtree(scratch.parent, ignore_errors=True)
        if durable:
            _sync(target.parent)


@contextmanager
def reporting_no_room(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM or isinstance(error, NoRoomError):
            raise
        raise NoRoomError(
            error.errno,
            f"There is no room to write {target} ({os.strerror(error.errno)}). Free some space or raise the "
            "limit, and run the same command again.",
        ) from error


def sync(paths: Iterable[Path]) -> None:
    """Wait until these files, and the names in these folders, are on the disk."""
    with ThreadPoolExecutor(_SYNCS_AT_ONCE, "syncing") as pool:
        list(pool.map(_sync, paths))


def _sync(path: Path) -> None:
    try:
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    except PermissionError:  # any folder on Windows, and a drop box elsewhere
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a folder.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


@contextmanager
def netcdf_name(path: Path) -> Iterator[str]:
    """A name by which the NetCDF library can open or create `path`, until the block ends.

    The library reads a backslash as a separator, and takes only UTF-8. To read lazily, use
    `tcdetect.fields.formats.netcdf_store`, which can open the file again.
    """
    name = str(path.absolute())
    if name.isprintable() and "\\" not in name:
        yield name
        return
    with tempfile.TemporaryDirectory(prefix="tcdetect-link-") as folder:
        link = Path(folder, "file.nc")
        link.symlink_to(name)
        yield str(link)
