"""An ONNX Runtime session on the device that was asked for."""

import contextlib
import ctypes
import io
import re
import sys

import numpy as np
import onnxruntime as ort
from dask.system import CPU_COUNT

from tcdetect.errors import BundleError, DeviceError
from tcdetect.grades import GRADES

INPUT_NAME = "scaled_olr"
OUTPUT_NAME = "scores"

# The channels of the graph's output.
PROBABILITY = 0
CYCLONE_PROBABILITY = 1
GRADE_PROBABILITY = slice(2, 2 + GRADES)
OFFSET_NORTH, OFFSET_EAST = 2 + GRADES, 3 + GRADES  # pixels from the window's centre to the storm's
CHANNELS = 4 + GRADES

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"


def parse_device(device: str) -> tuple[str, int]:
    """Split auto, cpu or cuda[:N] into its kind and its index."""
    match = re.fullmatch(r"auto|cpu|cuda(?::(\d{1,3}))?", device.lower())
    if not match:
        raise DeviceError(f"Unknown device '{device}'; expected auto, cpu, cuda or cuda:N.")
    return match[0].partition(":")[0], int(match[1] or 0)


class Session:
    """Thread-safe. `device` and `provider` say where the graph really runs."""

    def __init__(self, graph: bytes, device: str = "auto", threads: int | None = None) -> None:
        kind, index = parse_device(device)
        # ONNX Runtime's own default ignores a container's CPU quota and the process's affinity.
        self.threads = threads or CPU_COUNT
        self.cpu_reason: str | None = None
        if kind != "cpu":
            try:
                self._session = self._on_cuda(graph, index)
            except DeviceError as error:
                if kind == "cuda":
                    raise DeviceError(
                        f"CUDA was asked for, but {error}. Install the NVIDIA driver and tcdetect's cuda "
                        "extra, or use --device cpu."
                    ) from error
                self.cpu_reason = str(error)
        if kind == "cpu" or self.cpu_reason:
            try:
                self._session = ort.InferenceSession(graph, self._options(), providers=[CPU])
            except Exception as error:  # ONNX Runtime's errors share no base class
                raise BundleError(f"ONNX Runtime cannot load the model: {error}") from error
        self.provider: str = self._session.get_providers()[0]
        self.device = f"cuda:{index}" if self.provider == CUDA else "cpu"

    def run(self, images: np.ndarray) -> np.ndarray:
        """Scaled (batch, height, width) images to (batch, channel, row, column) scores."""
        return self._session.run([OUTPUT_NAME], {INPUT_NAME: np.ascontiguousarray(images[:, None])})[0]

    def _options(self) -> ort.SessionOptions:
        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 4
        # Spinning between runs would take the cores from reading and regridding.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # A plan for each input shape would let memory grow with every new size of field.
        options.enable_mem_pattern = False
        return options

    def _on_cuda(self, graph: bytes, index: int) -> ort.InferenceSession:
        if CUDA not in ort.get_available_providers():
            raise DeviceError("this build of ONNX Runtime has no CUDA provider")
        if not _has_nvidia_driver():
            raise DeviceError("there is no NVIDIA driver")
        # ONNX Runtime prints its complaints to standard output, where our results go.
        with contextlib.redirect_stdout(io.StringIO()):
            ort.preload_dlls()
            # TF32 would move probabilities by about 1e-3.
            providers = [(CUDA, {"device_id": index, "use_tf32": 0}), CPU]
            try:
                session = ort.InferenceSession(graph, self._options(), providers, enable_fallback=False)
            except Exception as error:
                raise DeviceError(f"GPU {index} did not start ({error})") from error
        if session.get_providers()[0] != CUDA:
            raise DeviceError("ONNX Runtime could not load the CUDA and cuDNN libraries")
        return session


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
