"""Two ways to score every window of some images.

Both take (image, y, x) pixels and an (image, row, column) mask of the windows that are wanted. They give
(image, channel, row, column) scores, NaN where not wanted.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise, product
from math import ceil, prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tcdetect.inference.backends.devices import CPU_TILE
from tcdetect.lattice import STRIDE, WINDOW, pixels_spanned

Network = Callable[[np.ndarray], np.ndarray]

BATCH_WINDOWS = 16


def scan_dense(
    network: Network, images: np.ndarray, wanted: np.ndarray, channels: int, tile: tuple[int, int] = CPU_TILE
) -> np.ndarray:
    """One pass over each tile. Right only for window-exact networks."""
    scores = _unscored(wanted, channels)
    for rows, columns in product(*map(_even_parts, wanted.shape[1:], tile)):
        if wanted[:, rows, columns].any():
            scores[:, :, rows, columns] = network(images[:, _pixels(rows), _pixels(columns)])
    np.copyto(scores, np.nan, where=~wanted[:, None])
    return scores


def scan_windows(
    network: Network, images: np.ndarray, wanted: np.ndarray, channels: int, batch: int = BATCH_WINDOWS
) -> np.ndarray:
    """One pass for each window: the reference, and the only way for padded networks."""
    scores = _unscored(wanted, channels)
    windows = sliding_window_view(images, (WINDOW, WINDOW), axis=(1, 2))[:, ::STRIDE, ::STRIDE]
    places = np.argwhere(wanted)
    for part in _even_parts(len(places), batch):
        image, row, column = places[part].T
        scores[image, :, row, column] = network(windows[image, row, column])[..., 0, 0]
    return scores


def images_per_run(shape: tuple[int, ...], tile: tuple[int, int]) -> int:
    """For images of this shape. Past a quarter of a tile, a batch gains nothing and leaves the cache."""
    return max(1, prod(map(pixels_spanned, tile)) // (4 * prod(shape)))


def _unscored(wanted: np.ndarray, channels: int) -> np.ndarray:
    return np.full((len(wanted), channels, *wanted.shape[1:]), np.nan, dtype=np.float32)


def _even_parts(length: int, longest: int) -> Iterator[slice]:
    edges = np.linspace(0, length, ceil(length / longest) + 1).round().astype(int)
    return (slice(start, stop) for start, stop in pairwise(edges))


def _pixels(windows: slice) -> slice:
    return slice(windows.start * STRIDE, pixels_spanned(windows.stop))
