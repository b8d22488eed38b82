"""What runs a graph. A new back end is one file here, and one entry in `devices.BACKENDS`."""

import pkgutil
import threading
from functools import lru_cache
from typing import Protocol

import numpy as np

from tcdetect.inference.backends.devices import BACKENDS, DeviceInUse, parse_device

__all__ = ["Backend", "DeviceInUse", "shared_backend", "start_backend"]


class Backend(Protocol):
    """Runs a bundle's graph, from any thread. The detector does all the rest.

    One that is listed in `devices.BACKENDS` is made with the arguments of `start_backend`. It raises
    DeviceError if its device is not there. To travel with a detector to Dask workers, its `__reduce__`
    gives `shared_backend` and those arguments.

    Attributes:
        tile: The rows and columns of windows that suit the device in one run.
        device: Where the graph really runs.

    Examples:
        >>> import numpy as np
        >>> from tcdetect.inference.bundle import Bundle
        >>> backend = start_backend(Bundle.load("fast").graph, "cpu")
        >>> print(backend.device)
        cpu
        >>> backend.run(np.zeros((1, 64, 80), np.float32)).shape[2:]
        (1, 3)
    """

    tile: tuple[int, int]
    device: DeviceInUse

    def run(self, images: np.ndarray) -> np.ndarray:
        """Score every window of some images.

        Args:
            images: Scaled OLR without gaps, as float32 of (image, y, x).

        Returns:
            Float32 of (image, channel, row, column), with channels as the manifest lists them.
        """


def start_backend(graph: bytes, device: str = "auto", threads: int | None = None) -> Backend:
    """Start an ONNX graph on the back end that is listed for `device`, with `threads` or all cores."""
    return pkgutil.resolve_name(BACKENDS[parse_device(device).entry])(graph, device, threads)


_STARTING = threading.Lock()
_started = lru_cache(maxsize=2)(start_backend)


def shared_backend(graph: bytes, device: str, threads: int | None) -> Backend:
    """As `start_backend`, but once in a process, however many tasks bring it the graph."""
    with _STARTING:
        return _started(graph, device, threads)
