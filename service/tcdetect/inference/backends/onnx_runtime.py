"""The back end for CPUs and NVIDIA GPUs: ONNX Runtime."""

import contextlib
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort
from dask.system import CPU_COUNT

from tcdetect.errors import BundleError, DeviceError
from tcdetect.inference.backends import DeviceInUse, shared_backend
from tcdetect.inference.backends.devices import CPU_TILE, GPU_TILE, DeviceChoice, parse_device, visible_gpus
from tcdetect.inference.backends.fixed_shapes import FixedShapes

INPUT_NAME = "scaled_olr"
OUTPUT_NAME = "scores"

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"
# The wheel has kernels for these alone, and no PTX from which the driver could make others.
_CAPABILITIES = "7.5, 8.x, 9.0 or 12.0"
_FATAL_ONLY = 4

# Its own lines would break the service's log of JSON. Whatever matters is also raised.
ort.set_default_logger_severity(_FATAL_ONLY)


class OnnxRuntime:
    def __init__(self, graph: bytes, device: str = "auto", threads: int | None = None) -> None:
        self._arguments = graph, device, threads
        # ONNX Runtime's own default ignores a container's CPU quota and the process's affinity.
        self.threads = threads or CPU_COUNT
        self._run: Callable[[np.ndarray], np.ndarray]
        choice, cpu_reason = parse_device(device), None
        if choice.kind != "cpu":
            gpu = choice._replace(kind="cuda", gpu=choice.gpu or 0)
            try:
                self._run = self._on_cuda(graph, gpu)
            except DeviceError as error:
                if choice.kind == "cuda":
                    raise DeviceError(
                        f"CUDA was asked for, but {error}. It needs the NVIDIA driver, tcdetect's cuda extra "
                        f"and a GPU of compute capability {_CAPABILITIES}. Otherwise use ⟦device=cpu⟧."
                    ) from error
                cpu_reason = str(error)
            else:
                self.device, self.tile = DeviceInUse(str(gpu), CUDA), GPU_TILE
                return
        self._run = self._on_cpu(graph)
        self.device, self.tile = DeviceInUse("cpu", CPU, cpu_reason), CPU_TILE

    def run(self, images: np.ndarray) -> np.ndarray:
        return self._run(images)

    def __reduce__(self) -> tuple[Any, ...]:
        return shared_backend, self._arguments

    def _options(self) -> ort.SessionOptions:
        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = _FATAL_ONLY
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
        if visible_gpus() is None:
            raise DeviceError("there is no NVIDIA driver")
        tf32 = int(gpu.precision == "+tf32")
        settings = {"device_id": gpu.gpu, "use_tf32": tf32, "cudnn_conv_algo_search": "HEURISTIC"}
        providers = [(CUDA, settings), CPU]
        start = partial(ort.InferenceSession, graph, self._options(), providers, enable_fallback=False)
        run = FixedShapes(partial(_on_the_gpu, start), gpu.kind, gpu.gpu or 0)
        # ONNX Runtime prints its complaints to standard output, where our results go.
        with contextlib.redirect_stdout(io.StringIO()):
            ort.preload_dlls()
            # Imported here, since only a GPU needs the generated storm.
            from tcdetect.inference.backends.agreement import prove

            prove(run, self._on_cpu(graph), gpu)
        return run


def _on_the_gpu(start: Callable[[], ort.InferenceSession]) -> ort.InferenceSession:
    if (session := start()).get_providers()[0] != CUDA:
        raise DeviceError("ONNX Runtime could not load the CUDA and cuDNN libraries")
    return session
