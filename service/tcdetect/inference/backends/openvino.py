"""The back end for bfloat16 on CPUs that have it: OpenVINO, from the `bf16` extra."""

import sys
import threading
from types import ModuleType
from typing import Any

import numpy as np
from dask.system import CPU_COUNT

from tcdetect.errors import BundleError, DeviceError
from tcdetect.inference.backends import DeviceInUse, shared_backend
from tcdetect.inference.backends.devices import CPU_TILE

_INSTEAD = "or use ⟦device=cpu⟧."


class OpenVino:
    tile = CPU_TILE
    device = DeviceInUse("cpu+bf16", "OpenVINO")

    def __init__(self, graph: bytes, device: str, threads: int | None = None) -> None:
        self._arguments = graph, device, threads
        openvino = _without_telemetry()
        core = openvino.Core()
        # Elsewhere OpenVINO would imitate bfloat16 slowly, or ignore the request.
        if "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            raise DeviceError(
                f"This CPU has no bfloat16 instructions. Use one with AVX-512 BF16 or AMX, {_INSTEAD}"
            )
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16",
            "INFERENCE_NUM_THREADS": threads or CPU_COUNT,
            "NUM_STREAMS": 1,
            # Several workers on one machine would all take its first cores.
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,
        }
        try:
            model = core.read_model(graph)
            _unshare_constants(openvino, model)
            self._request = core.compile_model(model, "CPU", settings).create_infer_request()
        except RuntimeError as error:
            raise BundleError(f"OpenVINO cannot load the model: {error}") from error
        self._turn = threading.Lock()

    def run(self, images: np.ndarray) -> np.ndarray:
        with self._turn:
            return self._request.infer([np.ascontiguousarray(images[:, None])], share_inputs=True)[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return shared_backend, self._arguments


def _unshare_constants(openvino: ModuleType, model: Any) -> None:
    """A member's views share its weights, and OpenVINO folds no bias or Relu into a convolution that does."""
    for node in model.get_ops():
        if isinstance(node, openvino.op.Constant):
            for user in list(node.output(0).get_target_inputs())[1:]:
                user.replace_source_output(openvino.op.Constant(node.get_data().copy()).output(0))


def _without_telemetry() -> ModuleType:
    """Importing OpenVINO starts its model converter, which reports to Intel unless it cannot be imported."""
    if "openvino" not in sys.modules:
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    try:
        import openvino
    except ImportError as error:
        raise DeviceError(f"cpu+bf16 needs OpenVINO. Install tcdetect's bf16 extra, {_INSTEAD}") from error
    finally:
        if sys.modules.get("openvino.tools.ovc", sys) is None:
            del sys.modules["openvino.tools.ovc"]
    return openvino
