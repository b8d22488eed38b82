"""The deflated chunks of large NetCDF-4 variables, through ISA-L.

It is several times faster than the zlib inside netCDF, and needs no lock. HDF5 only finds and stores the
chunks' bytes, so the files are the same to any other reader.
"""

import os
from collections.abc import Collection, Hashable
from contextlib import closing
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from isal import igzip_lib, isal_zlib
from xarray.backends import BackendArray, NetCDF4DataStore
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK
from xarray.core import indexing

from tcdetect.bands import in_bands, on_cores
from tcdetect.files import netcdf_name

# For less, opening the file a second time costs more than it saves.
LEAST_BYTES = 1_000_000
# Chunks of many steps are better inflated once, into netCDF's cache.
_MOST_INFLATED_PER_WANTED = 2.5
# Each chunk costs some Python.
_LEAST_CHUNK_BYTES = 2**15
_PIECE_BYTES = 2**19
# HDF5's numbers for shuffling and deflating.
_SHUFFLED, _PLAIN = [2, 1], [1]
_IRREGULAR: tuple[Any, ...] = (OSError, LookupError, ValueError, RuntimeError, isal_zlib.error)

Box = list[range]


def quick_to_inflate(variable: xr.Variable, path: Path, name: str) -> xr.Variable:
    """A lazy variable of the file, with the same values and failures."""
    if not (variable.encoding.get("zlib") and variable.dtype.kind in "iuf"):
        return variable
    chunk_bytes = prod(variable.encoding["chunksizes"]) * variable.dtype.itemsize
    if variable.nbytes < LEAST_BYTES or chunk_bytes < _LEAST_CHUNK_BYTES:
        return variable
    lazy: Any = indexing.LazilyIndexedArray(_Deflated(variable, path.absolute(), name))
    return xr.Variable(variable.dims, lazy, variable.attrs, variable.encoding)


class _Deflated(BackendArray):
    def __init__(self, variable: xr.Variable, path: Path, name: str) -> None:
        self.shape, self.dtype = variable.shape, variable.dtype
        self._variable, self._path, self._name = variable, path, name
        self._chunk, self._identity = variable.encoding["chunksizes"], _identity(path.stat())

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        if not any(isinstance(part, np.ndarray) for part in key):
            picked = [range(size)[part] for size, part in zip(self.shape, key, strict=True)]
            box = [part if isinstance(part, range) else range(part, part + 1) for part in picked]
            if self._pays(box) and (values := self._inflated(box)) is not None:
                return values.reshape([len(part) for part in picked if isinstance(part, range)])
        return self._variable[key].values

    def _pays(self, box: Box) -> bool:
        wanted = prod(map(len, box))
        if wanted * self.dtype.itemsize < LEAST_BYTES or any(span.step != 1 for span in box):
            return False
        return (
            prod(map(len, _corners(box, self._chunk))) * prod(self._chunk)
            <= _MOST_INFLATED_PER_WANTED * wanted
        )

    def _inflated(self, box: Box) -> np.ndarray | None:
        """None leaves it to netCDF, which fills the chunks that were never written and names any damage."""
        try:
            is_shuffled, chunks = self._stored(box)
            values = np.empty(list(map(len, box)), self.dtype)

            def place(corner: tuple[int, ...]) -> None:
                cells = _inflate(chunks[corner], self.dtype.itemsize * prod(self._chunk))
                within, of_chunk = _overlap(box, corner, self._chunk)
                if is_shuffled and values.shape == self._chunk and len(chunks) == 1:
                    _unshuffle(cells, values)
                    return
                whole = _unshuffle(cells, np.empty(self._chunk, self.dtype)) if is_shuffled else cells
                values[within] = whole.view(self.dtype).reshape(self._chunk)[of_chunk]

            on_cores(place, list(chunks), values.size)
        except _IRREGULAR:
            return None
        return values

    def _stored(self, box: Box) -> tuple[bool, dict[tuple[int, ...], bytes]]:
        import h5py

        # Some installations have one HDF5 library for both.
        with self._path.open("rb") as raw, NETCDF4_PYTHON_LOCK, h5py.File(raw) as file:
            dataset = file[self._name]
            found = _identity(os.fstat(raw.fileno())), dataset.shape, dataset.dtype, dataset.chunks
            if found != (self._identity, self.shape, self.dtype, self._chunk):
                raise ValueError("not the variable that netCDF opened")
            if (filters := _filters(dataset)) not in (_SHUFFLED, _PLAIN):
                raise ValueError("not plainly deflated")
            # Asked for a chunk of a variable that has none, h5py allocates a size that was never set.
            if not dataset.id.chunk_iter(lambda first: True):
                raise ValueError("nothing was written")
            chunks = {at: dataset.id.read_direct_chunk(at) for at in product(*_corners(box, self._chunk))}
        if any(skipped_filters for skipped_filters, _ in chunks.values()):
            raise ValueError("a chunk was stored without a filter")
        return filters == _SHUFFLED, {corner: stored for corner, (_, stored) in chunks.items()}


def write_netcdf(dataset: xr.Dataset, path: Path, deflated: Collection[Hashable]) -> None:
    """Write a dataset that is in memory. `deflated` names the variables that are worth ISA-L."""
    held = _HeldArrays()
    # to_netcdf would import distributed to look for a cluster, and on one ask its scheduler for locks.
    with (
        netcdf_name(path) as name,
        closing(NetCDF4DataStore.open(name, mode="w", lock=NETCDF4_PYTHON_LOCK)) as store,
    ):
        dataset.dump_to_store(store, writer=held)
        for values, target in held:
            if target.variable_name not in deflated:
                target[...] = values
    if not deflated:
        return
    import h5py

    with NETCDF4_PYTHON_LOCK, h5py.File(path, "r+") as file:
        for values, target in held:
            if target.variable_name in deflated:
                _deflate(values, file[target.variable_name])


class _HeldArrays(list[tuple[np.ndarray, Any]]):
    """A writer for xarray that waits, since netCDF flushes the file between a definition and any values."""

    def add(self, source: np.ndarray, target: Any) -> None:
        self.append((source, target))


def _deflate(values: np.ndarray, dataset: Any) -> None:
    if _filters(dataset) != _SHUFFLED:
        dataset[...] = values
        return
    box = list(map(range, values.shape))
    for corner in product(*_corners(box, dataset.chunks)):
        within, of_chunk = _overlap(box, corner, dataset.chunks)
        chunk = np.zeros(dataset.chunks, dataset.dtype)
        chunk[of_chunk] = values[within]
        shuffled = np.ascontiguousarray(chunk.reshape(-1, 1).view(np.uint8).T)
        dataset.id.write_direct_chunk(corner, isal_zlib.compress(shuffled, 1))


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _filters(dataset: Any) -> list[int]:
    storage = dataset.id.get_create_plist()
    return [storage.get_filter(index)[0] for index in range(storage.get_nfilters())]


def _corners(box: Box, chunk: tuple[int, ...]) -> Box:
    """Along each axis, where the chunks that meet the box begin."""
    return [
        range(span.start - span.start % size, span.stop, size) for span, size in zip(box, chunk, strict=True)
    ]


def _overlap(box: Box, corner: tuple[int, ...], chunk: tuple[int, ...]) -> tuple[tuple[slice, ...], ...]:
    """The cells that the box and a chunk share: as slices of the box, and of the chunk."""
    pairs = []
    for span, start, size in zip(box, corner, chunk, strict=True):
        low, high = max(span.start, start), min(span.stop, start + size)
        pairs.append((slice(low - span.start, high - span.start), slice(low - start, high - start)))
    return tuple(zip(*pairs, strict=True))


def _inflate(stored: bytes, size: int) -> np.ndarray:
    """In pieces, since the pages of one large `bytes` take half as long again to fault in."""
    stream, cells, filled = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB), np.empty(size, np.uint8), 0
    while not stream.eof and (piece := stream.decompress(b"" if filled else stored, _PIECE_BYTES)):
        cells[filled : filled + len(piece)] = np.frombuffer(piece, np.uint8)
        filled += len(piece)
    # The checksum is at the end.
    if filled != size or not stream.eof:
        raise ValueError("a chunk is cut short")
    return cells


def _unshuffle(cells: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Shuffled cells hold every value's first byte, then every second one, and so on."""
    planes, values = cells.reshape(out.itemsize, -1), out.reshape(-1, 1).view(np.uint8)

    def interleave(band: slice) -> None:
        for byte, plane in enumerate(planes):
            values[band, byte] = plane[band]

    in_bands(interleave, values)
    return out
