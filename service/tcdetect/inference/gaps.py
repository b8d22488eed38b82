"""Missing pixels: which windows can still be scored, and what stands in for the gaps."""

from itertools import product

import numpy as np

from tcdetect.lattice import MAX_MISSING_SHARE, STRIDE, WINDOW, windows_within

CLEAR_SKY_OLR = 280.0
_FILL_REACHES = (1, 2, 4, 12)
# Gaps are filled a tile at a time, since most tiles have none.
_TILE = 256
# A gap under this many pixels across hides no more than the coarsest grid that is accepted.
_WIDE_PIXELS = 5
_MOST_THIN_SHARE = 0.5
# The pixels around a window's centre, where a storm's core would be.
_CORE = 2 * STRIDE
# Of a window. One lost line is more.
NOTABLE_SHARE = 0.015


def fill_gaps(olr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pixels without gaps, and a (row, column) mask of the windows that can be scored.

    Those have at most 10% in wide gaps, at most half missing in all, and no wide gap over half their core.

    A gap takes the mean of the nearest ring of known pixels. That leaves no sharp edge, and no warm hole
    that could pass for an eye.
    """
    missing = np.isnan(olr)
    if not missing.any():
        return olr, np.ones([windows_within(pixels) for pixels in olr.shape], dtype=bool)
    wide = _around(~_around(~missing))
    scorable = _share_in_windows(missing) <= _MOST_THIN_SHARE
    scorable &= (_share_in_windows(wide) <= MAX_MISSING_SHARE) & (_share_in_windows(wide, _CORE) <= 0.5)
    filled = np.where(missing, np.float32(CLEAR_SKY_OLR), olr)
    if not scorable.any():
        return filled, scorable
    wanted = missing & _pixels_of(scorable, olr.shape)
    margin = max(_FILL_REACHES)
    for top, left in product(*(range(0, pixels, _TILE) for pixels in olr.shape)):
        tile = wanted[top : top + _TILE, left : left + _TILE]
        y, x = np.unravel_index(np.flatnonzero(tile), tile.shape)
        if y.size:
            y, x = y + top, x + left
            south, west = max(y.min() - margin, 0), max(x.min() - margin, 0)
            nearby = np.s_[south : y.max() + margin + 1, west : x.max() + margin + 1]
            _fill_from_rings(olr[nearby], filled[nearby], y - south, x - west)
    return filled, scorable


def _around(mask: np.ndarray) -> np.ndarray:
    """The mask, grown by a square of `_WIDE_PIXELS`. SciPy's filters take ten times as long."""
    for _ in range(2):
        grown = mask.copy(order="K")
        for shift in range(1, _WIDE_PIXELS // 2 + 1):
            grown[shift:] |= mask[:-shift]
            grown[:-shift] |= mask[shift:]
        mask = grown.T
    return mask


def _fill_from_rings(olr: np.ndarray, filled: np.ndarray, y: np.ndarray, x: np.ndarray) -> None:
    missing = np.isnan(olr)
    totals, counts = _summed_area(np.where(missing, 0, olr)), _summed_area(~missing)
    for reach in _FILL_REACHES:
        box = (
            np.maximum(y - reach, 0),
            np.minimum(y + reach + 1, olr.shape[0]),
            np.maximum(x - reach, 0),
            np.minimum(x + reach + 1, olr.shape[1]),
        )
        known = _box_sum(counts, *box)
        found = known > 0
        filled[y[found], x[found]] = _box_sum(totals, *box)[found] / known[found]
        y, x = y[~found], x[~found]


def fill_stack(olr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`fill_gaps` for each of a stack of images."""
    if not np.isnan(olr).any():
        return olr, np.ones((len(olr), *map(windows_within, olr.shape[1:])), dtype=bool)
    filled, scorable = zip(*map(fill_gaps, olr), strict=True)
    return np.stack(filled), np.stack(scorable)


def fill_windows(olr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stack of single windows without gaps, and which of them can be scored."""
    filled, scorable = fill_stack(olr)
    return filled, scorable[:, 0, 0]


def filled_share(olr: np.ndarray) -> np.ndarray:
    """The missing share of each window of a stack of images, but for its rim, which counts for little."""
    return np.stack([_share_in_windows(np.isnan(image), WINDOW - 2 * STRIDE) for image in olr])


def _share_in_windows(mask: np.ndarray, central_pixels: int = WINDOW) -> np.ndarray:
    rows, columns = (pixels // STRIDE for pixels in mask.shape)
    whole_blocks = mask[: rows * STRIDE, : columns * STRIDE]
    strips = whole_blocks.view(np.uint8).reshape(rows, STRIDE, -1).sum(axis=1, dtype=np.uint8)
    blocks = strips.reshape(rows, columns, STRIDE) @ np.ones(STRIDE, np.uint8)
    side = WINDOW // STRIDE
    top, left = np.ogrid[: rows - side + 1, : columns - side + 1]
    first, last = (side - central_pixels // STRIDE) // 2, (side + central_pixels // STRIDE) // 2
    totals = _box_sum(_summed_area(blocks), top + first, top + last, left + first, left + last)
    return totals / central_pixels**2


def _pixels_of(windows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels that any of these windows covers."""
    side = WINDOW // STRIDE
    table = _summed_area(np.pad(windows, side - 1))
    top, left = np.ogrid[: len(table) - side, : table.shape[1] - side]
    blocks = _box_sum(table, top, top + side, left, left + side) > 0
    pixels = blocks.repeat(STRIDE, axis=1).repeat(STRIDE, axis=0)
    return np.pad(pixels, [(0, whole - part) for whole, part in zip(shape, pixels.shape, strict=True)])


def _summed_area(values: np.ndarray) -> np.ndarray:
    return np.pad(values.cumsum(axis=1, dtype=np.float64).cumsum(axis=0), ((1, 0), (1, 0)))


def _box_sum(
    table: np.ndarray, top: np.ndarray, bottom: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    return table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
