"""Pictures of maps, tracks and climatologies. Nothing here uses pyplot, so threads can draw at once."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that the web page's layers need no Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
