"""Refusing an HDF5 file that points to other files, which netCDF would open and read."""

from pathlib import Path

import h5py
from h5py import h5d, h5l, h5o

from tcdetect.errors import InputError
from tcdetect.fields.formats import reporting_damage


def refuse_outside_links(path: Path) -> None:
    with reporting_damage(path.name):
        if not h5py.is_hdf5(path):
            return
        with h5py.File(path, "r") as file:
            names: list[bytes] = []
            # This lists links without following any that leaves the file.
            file.id.links.visit(names.append)
            for name in names:
                if kind := _outside_kind(file.id, name):
                    raise InputError(
                        f"{path.name} has {kind}, '{name.decode(errors='replace')}'; an upload must hold "
                        "all its own data. Make a whole copy with nccopy, and send that."
                    )


def _outside_kind(root: h5py.h5f.FileID, name: bytes) -> str | None:
    link = root.links.get_info(name).type
    if link == h5l.TYPE_SOFT:
        return None
    if link != h5l.TYPE_HARD:
        return "an external link"
    target = h5o.open(root, name)
    if not isinstance(target, h5d.DatasetID):
        return None
    storage = target.get_create_plist()
    if storage.get_layout() == h5d.VIRTUAL:
        return "a virtual dataset"
    return "a dataset with external storage" if storage.get_external_count() else None
