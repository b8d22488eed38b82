"""How many workers this machine has room for."""

import ctypes
import sys

from dask.system import CPU_COUNT

from tcdetect.inference.backends.devices import parse_device

WORKER_BYTES = 1.5e9
# Reading and writing a field take longer than a GPU needs for it, so the others do that meanwhile.
WORKERS_PER_GPU = 4


def gpus_for(device: str) -> list[int]:
    """The GPUs over which local workers are spread."""
    choice = parse_device(device)
    if choice.gpu is not None:
        return [choice.gpu]
    return [] if choice.kind == "cpu" else list(range(_visible_gpus()))


def default_workers(device: str) -> int:
    # Imported late, since a small job never needs distributed.
    from distributed.system import MEMORY_LIMIT

    room = max(1, min(CPU_COUNT, int(MEMORY_LIMIT // WORKER_BYTES)))
    gpus = len(gpus_for(device))
    return max(gpus, min(room, WORKERS_PER_GPU * gpus)) if gpus else room


def _visible_gpus() -> int:
    """Asked of the driver, which heeds CUDA_VISIBLE_DEVICES."""
    count = ctypes.c_int(0)
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value
