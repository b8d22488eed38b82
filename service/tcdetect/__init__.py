"""Find tropical cyclones and their precursors in outgoing longwave radiation."""

import os

import lazy_loader

__version__ = "0.2.0"

# ONNX Runtime would otherwise keep a device id, and send usage reports to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# The names in __init__.pyi are imported on first use, so that help waits for no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
