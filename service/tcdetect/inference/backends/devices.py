"""The devices that can be asked for, those that are there, and the one in use."""

import ctypes
import re
import sys
from typing import NamedTuple

from tcdetect.errors import DeviceError
from tcdetect.lattice import GLOBAL_COLUMNS

# By name, so that a back end's library is imported only where it is asked for.
BACKENDS = {
    "auto": "tcdetect.inference.backends.onnx_runtime:OnnxRuntime",
    "cpu": "tcdetect.inference.backends.onnx_runtime:OnnxRuntime",
    "cpu+bf16": "tcdetect.inference.backends.openvino:OpenVino",
    "cuda": "tcdetect.inference.backends.onnx_runtime:OnnxRuntime",
    "cuda+tf32": "tcdetect.inference.backends.onnx_runtime:OnnxRuntime",
}

# In windows. On a CPU, larger tiles leave the cache and smaller ones repeat more of their edges.
CPU_TILE = (81, 80)
GPU_TILE = (81, GLOBAL_COLUMNS)


class DeviceChoice(NamedTuple):
    kind: str  # auto, cpu or cuda
    gpu: int | None = None
    precision: str = ""  # such as +tf32

    @property
    def entry(self) -> str:
        return self.kind + self.precision

    def __str__(self) -> str:
        return self.kind + ("" if self.gpu is None else f":{self.gpu}") + self.precision


class DeviceInUse(NamedTuple):
    name: str  # as it would be asked for
    provider: str
    cpu_reason: str | None = None  # why `auto` chose the CPU, if it did

    @property
    def precision(self) -> str:
        return precision_of(self.name)

    def __str__(self) -> str:
        return self.name + (f" ({self.cpu_reason})" if self.cpu_reason else "")


def parse_device(device: str) -> DeviceChoice:
    if match := re.fullmatch(r"([a-z]+)(?:(?:(?<=cuda)|(?<=auto)):(\d{1,3}))?(\+\w+|)", device.lower()):
        choice = DeviceChoice(match[1], int(match[2]) if match[2] else None, match[3])
        if choice.entry in BACKENDS:
            return choice
    raise DeviceError(f"Unknown device '{device}'; expected {', '.join(BACKENDS)}, or cuda:N for one GPU.")


def precision_of(device: str) -> str:
    """The arithmetic: float32, or the tf32 or bf16 that the device's name asks for."""
    return device.lower().partition("+")[2] or "float32"


def visible_gpus() -> int | None:
    """Asked of the NVIDIA driver, which heeds CUDA_VISIBLE_DEVICES. None if there is no driver."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    count = ctypes.c_int(0)
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value


def gpus_for(device: str) -> list[int]:
    """The GPUs over which local workers are spread."""
    choice = parse_device(device)
    if choice.gpu is not None:
        return [choice.gpu]
    return list(range(visible_gpus() or 0)) if choice.kind in ("auto", "cuda") else []
