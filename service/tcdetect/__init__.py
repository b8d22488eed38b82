"""Find tropical cyclones and their precursors in outgoing longwave radiation."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tcdetect.errors import BundleError, DeviceError, InputError, InputWarning, TcdetectError

if TYPE_CHECKING:
    from tcdetect.fields import open_field
    from tcdetect.inference.detector import Detector
    from tcdetect.storms import find_detections, link_tracks

__all__ = [
    "BundleError",
    "Detector",
    "DeviceError",
    "InputError",
    "InputWarning",
    "TcdetectError",
    "find_detections",
    "link_tracks",
    "open_field",
]

# ONNX Runtime would otherwise keep a device id, and send usage reports to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use, so that `tcdetect --help` does not wait for the numerical libraries.
_HOMES = {
    "Detector": "inference.detector",
    "open_field": "fields",
    "find_detections": "storms",
    "link_tracks": "storms",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tcdetect' has no attribute {name!r}")
    return getattr(import_module(f"tcdetect.{_HOMES[name]}"), name)
