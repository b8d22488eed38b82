"""NetCDF 3 and 4."""

import fcntl
from math import ceil, prod
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import CachingFileManager, NetCDF4DataStore, StoreBackendEntrypoint
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from tcdetect.errors import InputError
from tcdetect.fields.formats.compression import inflated
from tcdetect.fields.formats.damage import guarded_sources, reporting_damage
from tcdetect.fields.formats.deflated import quick_to_inflate
from tcdetect.fields.formats.netcdf3 import check_complete
from tcdetect.fields.source_variable import Opened
from tcdetect.files import netcdf_name

MAX_CHUNK_CACHE_BYTES = 2**30


def open_netcdf(path: Path) -> Opened:
    """The file's variables. `xr.open_dataset` would load some of them before their sizes are checked."""
    with reporting_damage(path.name):
        store = netcdf_store(path)
        variables, attrs = store.load()
        variables = {name: quick_to_inflate(variable, path, name) for name, variable in variables.items()}
    return guarded_sources(variables, attrs, path.name), store.close


def netcdf_store(path: Path) -> NetCDF4DataStore:
    """What `xr.open_dataset` takes in place of a path, compressed or not, whatever its name."""
    manager = CachingFileManager(_open_for_stepping, str(path.absolute()), mode="r", lock=NETCDF4_PYTHON_LOCK)
    return NetCDF4DataStore(manager, mode="r")


def netcdf_dataset(path: Path, **options: Any) -> xr.Dataset:
    """With its times as they are stored. `options` are those of `xr.open_dataset`."""
    # Given no engine, or one by its name, xarray would import every back end that is installed.
    return xr.open_dataset(netcdf_store(path), engine=StoreBackendEntrypoint, decode_times=False, **options)


def _open_for_stepping(path: str, mode: Any) -> Any:
    """Open with room to cache the chunks of one step, so that a chunk of many steps is inflated once."""
    import netCDF4

    with inflated(Path(path)) as plain, netcdf_name(plain) as name:
        check_complete(plain)
        try:
            dataset = netCDF4.Dataset(name, mode)
        except OSError:
            _check_unlocked(plain)
            raise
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


def _check_unlocked(path: Path) -> None:
    """HDF5 locks a file while it is written, and NetCDF reports that just as it reports damage."""
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"{path.name} is open for writing in another program. Close it there, or wait for it to end."
            ) from error
