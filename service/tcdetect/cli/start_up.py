"""A quick start for the commands that work on arrays. Imports are most of a small job's time."""

import gc
import sys
from importlib import import_module
from typing import Any

from typer.core import TyperCommand

# By xarray's name for each, the module without which none of its arrays can exist.
_LIBRARIES = {"dask": "dask.array", "pint": "pint", "sparse": "sparse", "cupy": "cupy"}


class QuickCommand(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        if "xarray" not in sys.modules:
            # Imports make no garbage, but many objects that the collector would keep visiting.
            gc.disable()
            _defer_array_libraries()
            import_module("tcdetect.fields")
            gc.freeze()
            gc.enable()
        return super().invoke(ctx)


def _defer_array_libraries() -> None:
    """xarray would import each, just to see that an array is not of its kind."""
    from xarray.namedarray import pycompat

    # Private to xarray. If it goes, commands only start later, and a test says so.
    known = getattr(pycompat, "_cached_duck_array_modules", {})
    for name in _LIBRARIES:
        known.setdefault(name, _Unimported(name, known))


class _Unimported:
    """Stands in for xarray's record of a library until something else imports it."""

    def __init__(self, name: Any, known: dict[str, Any]) -> None:
        self._name, self._known = name, known

    def __getattr__(self, attribute: str) -> Any:
        if attribute == "type" and _LIBRARIES[self._name] not in sys.modules:
            return ()
        from xarray.namedarray.pycompat import DuckArrayModule

        self._known[self._name] = record = DuckArrayModule(self._name)
        return getattr(record, attribute)
