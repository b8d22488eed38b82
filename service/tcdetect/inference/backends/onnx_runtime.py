"""An ONNX Runtime session on the device that was asked for."""

import contextlib
import ctypes
import io
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import onnxruntime as ort
from dask.system import CPU_COUNT

from tcdetect.errors import BundleError, DeviceError
from tcdetect.grades import GRADES
from tcdetect.inference.backends.devices import DeviceChoice, parse_device
from tcdetect.inference.backends.fixed_shapes import FixedShapes
from tcdetect.lattice import GLOBAL_COLUMNS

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

# In windows. On a CPU, larger tiles leave the cache and smaller ones repeat more of their edges.
CPU_TILE = (81, 80)
GPU_TILE = (81, GLOBAL_COLUMNS)


class Session:
    """Thread-safe. `device` and `provider` say where the graph really runs."""

    def __init__(self, graph: bytes, device: str = "auto", threads: int | None = None) -> None:
        choice = parse_device(device)
        # ONNX Runtime's own default ignores a container's CPU quota and the process's affinity.
        self.threads = threads or CPU_COUNT
        self.cpu_reason: str | None = None
        self._run: Callable[[np.ndarray], np.ndarray]
        if choice.kind != "cpu":
            gpu = DeviceChoice("cuda", choice.gpu or 0, choice.tf32)
            try:
                self._run = self._on_cuda(graph, gpu)
            except DeviceError as error:
                if choice.kind == "cuda":
                    raise DeviceError(
                        f"CUDA was asked for, but {error}. Install the NVIDIA driver and tcdetect's cuda "
                        "extra, or use ⟦device=cpu⟧."
                    ) from error
                self.cpu_reason = str(error)
            else:
                self.provider, self.device, self.tile = CUDA, str(gpu), GPU_TILE
                return
        self._run = self._on_cpu(graph)
        self.provider, self.device, self.tile = CPU, "cpu", CPU_TILE

    def run(self, images: np.ndarray) -> np.ndarray:
        """Scaled (batch, height, width) images to (batch, channel, row, column) scores."""
        return self._run(images)

    def _options(self) -> ort.SessionOptions:
        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 4
        # Spinning between runs would take the cores from reading and regridding.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # A plan for each input shape would let memory grow with every new size of field.
        options.enable_mem_pattern = False
        return options

    def _on_cpu(self, graph: bytes) -> Callable[[np.ndarray], np.ndarray]:
        try:
            session = ort.InferenceSession(graph, self._options(), providers=[CPU])
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise BundleError(f"ONNX Runtime cannot load the model: {error}") from error

        def run(images: np.ndarray) -> np.ndarray:
            return session.run([OUTPUT_NAME], {INPUT_NAME: np.ascontiguousarray(images[:, None])})[0]

        return run

    def _on_cuda(self, graph: bytes, gpu: DeviceChoice) -> FixedShapes:
        if CUDA not in ort.get_available_providers():
            raise DeviceError("this build of ONNX Runtime has no CUDA provider")
        if not _has_nvidia_driver():
            raise DeviceError("there is no NVIDIA driver")
        settings = {"device_id": gpu.gpu, "use_tf32": int(gpu.tf32), "cudnn_conv_algo_search": "HEURISTIC"}
        providers = [(CUDA, settings), CPU]
        start = partial(ort.InferenceSession, graph, self._options(), providers, enable_fallback=False)
        # ONNX Runtime prints its complaints to standard output, where our results go.
        with contextlib.redirect_stdout(io.StringIO()):
            ort.preload_dlls()
            try:
                provider = start().get_providers()[0]
            except Exception as error:
                raise DeviceError(f"GPU {gpu.gpu} did not start ({error})") from error
        if provider != CUDA:
            raise DeviceError("ONNX Runtime could not load the CUDA and cuDNN libraries")
        return FixedShapes(start, gpu.kind, gpu.gpu or 0)


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
