"""Runs on a GPU, where every change of the input's shape makes cuDNN plan each convolution again.

Inputs are padded to a few shapes, and each shape keeps a session and a buffer on the device.
"""

import threading
from collections.abc import Callable
from functools import lru_cache
from math import ceil

import numpy as np
import onnxruntime as ort

from tcdetect.lattice import WINDOW, pixels_spanned, windows_within

# A global field, of 81 rows and 320 columns, needs no padding.
_WINDOW_STEPS = (27, 32)
_SHAPES_KEPT = 6


def padded_shape(images: int, height: int, width: int) -> tuple[int, ...]:
    batch = 1 << (images - 1).bit_length()
    if height == width == WINDOW:
        # Graphs that are not window-exact take no other size.
        return batch, height, width
    windows = map(windows_within, (height, width))
    sides = (pixels_spanned(ceil(n / step) * step) for n, step in zip(windows, _WINDOW_STEPS, strict=True))
    return batch, *map(max, sides, (height, width))


class FixedShapes:
    """Thread-safe. Padding changes no score, since a window sees only its own pixels."""

    def __init__(self, start: Callable[[], ort.InferenceSession], kind: str, index: int) -> None:
        self._plan = lru_cache(_SHAPES_KEPT)(lambda shape: _Plan(start(), shape, kind, index))
        self._turn = threading.Lock()

    def __call__(self, images: np.ndarray) -> np.ndarray:
        count, height, width = images.shape
        shape = padded_shape(count, height, width)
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
