"""Work on large arrays in bands of rows, which stay in the cache and are shared among the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import prod
from typing import TypeVar

import numpy as np
from dask.system import CPU_COUNT

Item = TypeVar("Item")
Result = TypeVar("Result")

_BAND_CELLS = 2**17
# Less work than this is done before other cores would have woken.
_THREADED_CELLS = 2**22
# More only wait for memory.
_MOST_THREADS = 4


def in_bands(work: Callable[[slice], Result], array: np.ndarray) -> list[Result]:
    """What `work` gives for each band of the array's first axis, in order."""
    rows = max(1, _BAND_CELLS // max(1, prod(array.shape[1:])))
    return on_cores(work, [slice(start, start + rows) for start in range(0, len(array), rows)], array.size)


def on_cores(work: Callable[[Item], Result], items: Sequence[Item], cells: int) -> list[Result]:
    """What `work` gives for each item, in order. They share threads if all their `cells` are enough."""
    threads = min(_MOST_THREADS, CPU_COUNT, len(items))
    if cells < _THREADED_CELLS or threads < 2:
        return list(map(work, items))
    # A pool that was kept would not survive the fork of a service's worker.
    with ThreadPoolExecutor(threads, "bands") as pool:
        shares = list(pool.map(lambda first: list(map(work, items[first::threads])), range(threads)))
    return [shares[index % threads][index // threads] for index in range(len(items))]
