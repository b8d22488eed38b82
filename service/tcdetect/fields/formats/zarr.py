"""Zarr stores of version 2 and 3."""

from pathlib import Path
from typing import Any

import xarray as xr

from tcdetect.fields.formats.damage import guarded_sources, reporting_damage
from tcdetect.fields.source_variable import Opened


def open_zarr(path: Path) -> Opened:
    from zarr.storage import LocalStore

    # As text, a path with "::" in it would be taken for a URL.
    folder: Any = LocalStore(path, read_only=True)
    with reporting_damage(path.name):
        store = xr.open_dataset(
            folder,
            engine="zarr",
            decode_cf=False,
            cache=False,
            create_default_indexes=False,
            consolidated=(path / ".zmetadata").is_file(),
        )
    return guarded_sources(store.variables, store.attrs, path.name), store.close
