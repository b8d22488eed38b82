"""From maps to detections and tracks."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that help waits for no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
