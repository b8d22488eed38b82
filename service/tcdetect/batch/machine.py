"""How many workers this machine has room for."""

import ctypes
import sys

from dask.system import CPU_COUNT

from tcdetect.inference.session import parse_device

WORKER_BYTES = 1.5e9


def gpus_for(device: str) -> list[int]:
    """The GPUs over which local workers are spread."""
    kind, index = parse_device(device)
    if ":" in device:
        return [index]
    return [] if kind == "cpu" else list(range(_visible_gpus()))


def default_workers(device: str) -> int:
    if gpus := gpus_for(device):
        return len(gpus)
    # Imported late, since a small job never needs distributed.
    from distributed.system import MEMORY_LIMIT

    return max(1, min(CPU_COUNT, int(MEMORY_LIMIT // WORKER_BYTES)))


def _visible_gpus() -> int:
    """Asked of the driver, which heeds CUDA_VISIBLE_DEVICES."""
    count = ctypes.c_int(0)
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value
