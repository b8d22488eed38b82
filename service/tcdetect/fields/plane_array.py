"""An array whose planes are made one at a time, when they are indexed."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from xarray.backends import BackendArray
from xarray.core import indexing


class PlaneArray(BackendArray):
    """`read(*index)` gives the whole plane at one index of the leading axes."""

    def __init__(
        self,
        read: Callable[..., np.ndarray],
        leading: tuple[int, ...],
        plane: tuple[int, ...],
        dtype: DTypeLike,
    ) -> None:
        self.shape, self.dtype = leading + plane, np.dtype(dtype)
        self._read, self._leading = read, leading

    def lazily(self) -> Any:
        """Wrapped as xarray wraps a variable in a file."""
        lazy: Any = indexing.LazilyIndexedArray(self)
        return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy))

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._select
        )

    def _select(self, key: tuple[Any, ...]) -> np.ndarray:
        picked = [_picked(size, part) for size, part in zip(self.shape, key, strict=True)]
        shape = [len(indices) for indices in picked if not isinstance(indices, int)]
        count = len(self._leading)
        planes = list(product(*([part] if isinstance(part, int) else part for part in picked[:count])))
        if len(planes) == 1:
            return self._cut(planes[0], key[count:]).reshape(shape)
        stack = np.empty(shape, self.dtype)
        for index, plane in zip(planes, stack.reshape(len(planes), -1) if planes else (), strict=True):
            plane[:] = self._cut(index, key[count:]).ravel()
        return stack

    def _cut(self, index: tuple[int, ...], key: tuple[Any, ...]) -> np.ndarray:
        plane = self._read(*index)
        # An axis at a time, because NumPy would pair up two index arrays.
        for axis, part in reversed(list(enumerate(key))):
            plane = plane[(slice(None),) * axis + (part,)]
        return np.asarray(plane, self.dtype)


def _picked(size: int, part: Any) -> Any:
    return part if isinstance(part, np.ndarray) else range(size)[part]
