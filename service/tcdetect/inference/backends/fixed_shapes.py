"""Runs on a GPU, where every change of the input's shape makes cuDNN plan each convolution again.

Inputs are padded to a few shapes, and each shape keeps a session and a buffer on the device.
"""

import threading
from collections.abc import Callable
from functools import lru_cache
from math import ceil, prod

import numpy as np
import onnxruntime as ort

from tcdetect.inference.backends.devices import GPU_TILE
from tcdetect.lattice import WINDOW, pixels_spanned, windows_within

# A global field, of 81 rows and 320 columns, needs no padding.
_WINDOW_STEPS = (27, 32)
_SHAPES_KEPT = 6
# No run is larger than a global field, so that four workers can share a GPU.
_MOST_PIXELS = prod(map(pixels_spanned, GPU_TILE))
# Few sizes of batch, so that patches leave room among the shapes that are kept.
_BATCHES = (1, 4, 32, 128)


def padded_shape(images: int, height: int, width: int) -> tuple[int, ...]:
    """Of one run. It holds fewer than `images` if they would not fit."""
    # Graphs that are not window-exact take no other size than one window.
    if not height == width == WINDOW:
        windows = map(windows_within, (height, width))
        sides = (
            pixels_spanned(ceil(n / step) * step) for n, step in zip(windows, _WINDOW_STEPS, strict=True)
        )
        height, width = map(max, sides, (height, width))
    fitting = [batch for batch in _BATCHES if batch == 1 or batch * height * width <= _MOST_PIXELS]
    return next((batch for batch in fitting if batch >= images), fitting[-1]), height, width


class FixedShapes:
    """Thread-safe. Padding changes no score, since a window sees only its own pixels."""

    def __init__(self, start: Callable[[], ort.InferenceSession], kind: str, index: int) -> None:
        self._plan = lru_cache(_SHAPES_KEPT)(lambda shape: _Plan(start(), shape, kind, index))
        self._turn = threading.Lock()

    def __call__(self, images: np.ndarray) -> np.ndarray:
        count, height, width = images.shape
        shape = padded_shape(count, height, width)
        if count > shape[0]:
            return np.concatenate(
                [self(images[first : first + shape[0]]) for first in range(0, count, shape[0])]
            )
        if shape != images.shape:
            images = np.pad(images, [(0, more) for more in np.subtract(shape, images.shape)])
        with self._turn:
            scores = self._plan(shape).run(images)
        return scores[:count, :, : windows_within(height), : windows_within(width)]


class _Plan:
    def __init__(self, session: ort.InferenceSession, shape: tuple[int, ...], kind: str, index: int) -> None:
        self._session, self._binding = session, session.io_binding()
        self._input = ort.OrtValue.ortvalue_from_shape_and_type(
            [shape[0], 1, *shape[1:]], np.float32, kind, index
        )
        self._binding.bind_ortvalue_input(session.get_inputs()[0].name, self._input)
        self._binding.bind_output(session.get_outputs()[0].name, kind, index)

    def run(self, images: np.ndarray) -> np.ndarray:
        self._input.update_inplace(images[:, None])
        # The copy and the graph run on different CUDA streams.
        self._binding.synchronize_inputs()
        self._session.run_with_iobinding(self._binding)
        # On the CPU this would be a view of the buffer, which the next run overwrites.
        return self._binding.copy_outputs_to_cpu()[0].copy()
