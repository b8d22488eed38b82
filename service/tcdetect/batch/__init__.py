"""Scoring many fields into an output folder, in this process or on Dask."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that reading a folder loads no ONNX Runtime.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
