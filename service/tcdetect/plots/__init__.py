"""Pictures of maps, tracks and climatologies. Nothing here uses pyplot, so threads can draw at once."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tcdetect.plots.scene import map_png

__all__ = ["map_png"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the web page's layers do not wait for Matplotlib.
    if name not in __all__:
        raise AttributeError(f"module 'tcdetect.plots' has no attribute {name!r}")
    from tcdetect.plots.scene import map_png

    return map_png
