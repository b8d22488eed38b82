"""Output that appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system.
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    try:
        yield scratch / target.name
        (scratch / target.name).replace(target)
    finally:
        shutil.rmtree(scratch)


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
