"""Two ways to score every window of an image. Both give (channel, row, column), NaN where not wanted."""

from collections.abc import Callable, Iterator
from itertools import pairwise, product
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tcdetect.inference.session import CHANNELS
from tcdetect.lattice import STRIDE, WINDOW, pixels_spanned

Network = Callable[[np.ndarray], np.ndarray]

TILE_WINDOWS = (81, 80)
BATCH_WINDOWS = 16


def scan_dense(
    network: Network, image: np.ndarray, wanted: np.ndarray, tile: tuple[int, int] = TILE_WINDOWS
) -> np.ndarray:
    """One pass over each tile. Right only for window-exact networks."""
    scores = np.full((CHANNELS, *wanted.shape), np.nan, dtype=np.float32)
    for rows, columns in product(*map(_even_parts, wanted.shape, tile)):
        if wanted[rows, columns].any():
            scores[:, rows, columns] = network(image[None, _pixels(rows), _pixels(columns)])[0]
    scores[:, ~wanted] = np.nan
    return scores


def scan_windows(
    network: Network, image: np.ndarray, wanted: np.ndarray, batch: int = BATCH_WINDOWS
) -> np.ndarray:
    """One pass for each window: the reference, and the only way for padded networks."""
    scores = np.full((CHANNELS, *wanted.shape), np.nan, dtype=np.float32)
    windows = sliding_window_view(image, (WINDOW, WINDOW))[::STRIDE, ::STRIDE]
    rows, columns = np.nonzero(wanted)
    for part in _even_parts(len(rows), batch):
        scores[:, rows[part], columns[part]] = network(windows[rows[part], columns[part]])[..., 0, 0].T
    return scores


def _even_parts(length: int, longest: int) -> Iterator[slice]:
    edges = np.linspace(0, length, ceil(length / longest) + 1).round().astype(int)
    return (slice(start, stop) for start, stop in pairwise(edges))


def _pixels(windows: slice) -> slice:
    return slice(windows.start * STRIDE, pixels_spanned(windows.stop))
