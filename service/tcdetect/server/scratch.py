"""The folder for uploads. One that a killed service left behind is removed at the next start."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "tcdetect-uploads-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(other):
            shutil.rmtree(other)
    fresh = Path(tempfile.mkdtemp())
    with _locked(fresh):
        # Named only now, or a service that starts beside this one could take it for abandoned.
        folder = fresh.rename(fresh.with_name(_PREFIX + fresh.name))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Raises OSError if a running service holds it. The system drops the lock however its holder ends."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
