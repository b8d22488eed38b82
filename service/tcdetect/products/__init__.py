"""What is made of maps and tracks for one kind of user."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that each product loads only what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
