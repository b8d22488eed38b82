"""A look at an HDF5 file's structure before netCDF, which would follow its links to other files."""

from math import prod
from pathlib import Path

import h5py
from h5py import h5d, h5l, h5o

from tcdetect.errors import InputError, TooLargeError
from tcdetect.fields.formats import reporting_damage
from tcdetect.fields.formats.compression import inflated
from tcdetect.server.settings import MEGABYTE, RequestLimits

# A chunk is inflated whole, and copied as it is unshuffled and cached.
_COPIES_OF_A_CHUNK = 4


def inflate_upload(path: Path, limits: RequestLimits) -> None:
    """Replace a compressed upload by its content, so that what is screened is what will be read."""
    with inflated(path, limits.max_upload_mb * MEGABYTE, within=path.parent) as plain:
        plain.replace(path)


def screen_hdf5(path: Path, limits: RequestLimits) -> None:
    """Refuse a file that points outside itself, or has a chunk too large to inflate. Other formats pass."""
    with reporting_damage(path.name):
        if not h5py.is_hdf5(path):
            return
        with h5py.File(path, "r") as file:
            names: list[bytes] = []
            # This lists links without following any that leaves the file.
            file.id.links.visit(names.append)
            for name in names:
                shown = f"'{name.decode(errors='replace')}' in {path.name}"
                link = file.id.links.get_info(name).type
                if link not in (h5l.TYPE_HARD, h5l.TYPE_SOFT):
                    raise _points_outside(shown, "is an external link")
                if link == h5l.TYPE_HARD and isinstance(target := h5o.open(file.id, name), h5d.DatasetID):
                    _check_storage(target, shown, limits.worker_memory_mb // _COPIES_OF_A_CHUNK)


def _check_storage(dataset: h5d.DatasetID, shown: str, max_chunk_mb: int) -> None:
    storage = dataset.get_create_plist()
    if storage.get_layout() == h5d.VIRTUAL:
        raise _points_outside(shown, "is a virtual dataset")
    if storage.get_external_count():
        raise _points_outside(shown, "has external storage")
    if storage.get_layout() == h5d.CHUNKED:
        chunk_mb = prod(storage.get_chunk()) * dataset.get_type().get_size() / MEGABYTE
        if chunk_mb > max_chunk_mb:
            raise TooLargeError(
                f"{shown} has chunks of {chunk_mb:,.0f} MB; the limit is {max_chunk_mb:,} MB. "
                "Write it with smaller chunks: nccopy -c time/1 IN OUT"
            )


def _points_outside(shown: str, how: str) -> InputError:
    return InputError(f"{shown} {how}; an upload must hold all its own data. Copy it whole with nccopy.")
