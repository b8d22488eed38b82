"""NetCDF 3 and 4."""

from collections.abc import Callable
from math import ceil, prod
from pathlib import Path
from typing import Any

import numpy as np
from xarray.backends import CachingFileManager, NetCDF4DataStore
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from tcdetect.fields.formats.netcdf3 import check_complete
from tcdetect.fields.source import Source, sources_among
from tcdetect.files import netcdf_name

MAX_CHUNK_CACHE_BYTES = 2**30


def open_netcdf(path: Path) -> tuple[list[Source], Callable[[], None]]:
    """The file's variables. `xr.open_dataset` would load some of them before their sizes are checked."""
    check_complete(path)
    store = netcdf_store(path)
    return sources_among(*store.load()), store.close


def netcdf_store(path: Path) -> NetCDF4DataStore:
    """What `xr.open_dataset` takes in place of a path, whatever characters the path has."""
    manager = CachingFileManager(_open_for_stepping, str(path.absolute()), mode="r", lock=NETCDF4_PYTHON_LOCK)
    return NetCDF4DataStore(manager, mode="r")


def _open_for_stepping(path: str, mode: Any) -> Any:
    """Open with room to cache the chunks of one step, so that a chunk of many steps is inflated once."""
    import netCDF4

    with netcdf_name(Path(path)) as name:
        dataset = netCDF4.Dataset(name, mode)
    for variable in dataset.variables.values():
        chunk = variable.chunking()
        if not isinstance(chunk, list) or variable.ndim < 2 or not isinstance(variable.dtype, np.dtype):
            continue
        count = prod(ceil(size / length) for size, length in zip(variable.shape[1:], chunk[1:], strict=True))
        needed = count * prod(chunk) * variable.dtype.itemsize
        if prod(chunk[:-2] or chunk[:1]) == 1:
            variable.set_var_chunk_cache(size=1)
        elif needed <= MAX_CHUNK_CACHE_BYTES:
            variable.set_var_chunk_cache(size=needed + 2**20, nelems=min(100 * count, 100_000) + 1)
    return dataset
