"""Possible values that are not weather: undeclared fills, zeroed bytes and stuck lines.

Real fields have flat areas too, where a sensor saturates or values are rounded. Those have ragged outlines,
and the values beside them are nearly the same. An artefact cuts through the cloud around it.
"""

import numpy as np
import scipy

from tcdetect.bands import on_cores

# The jump between neighbours, in W m-2, that weather seldom makes along a whole outline.
SHARP = 15.0

_FEWEST_CELLS = 48
# The share of its outline that is sharp, for a large area and for a small one.
_SHARP_OUTLINE, _ALL_SHARP = 0.5, 0.8
_LARGE_CELLS, _BOX_CELLS = 400, 100
_STRIDE, _SHORT_EDGE, _LONG_EDGE = 4, 9, 32
_NEARBY, _MOST_SUSPECTS = 40, 500
# Along a long straight edge, smaller jumps are telling too.
_FAINT = 0.15
_BOX_FILLED = 0.9
# Blocks of more values than this, or of fewer grains, are the texture of a blocky picture.
_MOST_FILLS, _FEWEST_GRAINS = 16, 8
_REPEATED_LINES = 8
# In a larger plane, a block that every second cell does not show is under a degree across.
_MOSAIC_CELLS = 8_000_000
_SAMPLE = 20_000
_SPIKE_SHARE, _SPIKE_RATIO = 0.002, 8


def find_artefacts(plane: np.ndarray, sharp: float = SHARP) -> np.ndarray | None:
    """A mask of the cells that are not weather, or None. `plane` is rows of cells, or a list of them."""
    if plane.size < _FEWEST_CELLS:
        return None
    found = [plane == value for value in _scattered_fills(plane, sharp)]
    if plane.ndim == 2 and min(plane.shape) > 1:
        found += [_stuck_lines(plane, sharp), _transposed(_stuck_lines(plane.T, sharp))]
        found += _flat_blocks(plane, sharp)
    masks = [mask for mask in found if mask is not None and mask.any() and not _is_contour(plane, mask)]
    return np.logical_or.reduce(masks) if masks else None


def _transposed(mask: np.ndarray | None) -> np.ndarray | None:
    return None if mask is None else mask.T


def _is_contour(plane: np.ndarray, mask: np.ndarray) -> bool:
    """Whether nearly all these cells lie between their neighbours, as on a straight line along a slope."""
    places = np.flatnonzero(mask)
    cells = np.array(np.unravel_index(places[:: places.size // _SAMPLE + 1], plane.shape))
    own = plane[tuple(cells)]
    between = np.zeros(own.shape, np.bool_)
    for step in np.eye(plane.ndim, dtype=int)[..., None]:
        last = np.array(plane.shape)[:, None] - 1
        before, after = (plane[tuple((cells + side * step).clip(0, last))] for side in (-1, 1))
        between |= ((before - own) * (after - own) <= 0) & (before != after)
    return bool(between.mean() > _BOX_FILLED)


def _scattered_fills(plane: np.ndarray, sharp: float) -> np.ndarray:
    """Values that are everywhere, or far more common than those next to them and unlike their neighbours."""
    cells = plane.reshape(-1)
    places = np.arange(1, cells.size - 1, cells.size // _SAMPLE | 1)
    places = places[~np.isnan(cells[places])]
    values, which, counts = np.unique(cells[places], return_inverse=True, return_counts=True)
    if values.size < 2:
        return values if values.size and np.nanmin(cells) == np.nanmax(cells) else values[:0]
    beside = np.pad(counts, 1, constant_values=1)
    least = max(_SPIKE_SHARE * places.size, _SPIKE_RATIO)
    spikes = (counts >= least) & (counts >= _SPIKE_RATIO * np.maximum(beside[:-2], beside[2:]))
    if plane.ndim == 1:
        # A list of cells shows no outlines. Only the warmest value can be a sensor's ceiling.
        spikes[np.abs(values).argmax()] = False
        return values[spikes]
    jumps = np.fmin(*(abs(cells[places + side] - cells[places]) for side in (-1, 1)))
    return values[spikes & (np.bincount(which, jumps > sharp) > _SHARP_OUTLINE * counts)]


def _stuck_lines(plane: np.ndarray, sharp: float) -> np.ndarray | None:
    """Whole rows of one value beside varied ones, and long runs of copies of one row."""
    probes = plane[:, :: max(1, plane.shape[1] // _LONG_EDGE)]
    if probes.shape[1] < _LONG_EDGE:
        return None
    spread = np.fmax.reduce(probes, axis=1) - np.fmin.reduce(probes, axis=1)
    is_flat = (spread == 0) & (np.isfinite(probes).sum(axis=1) >= _LONG_EDGE / 2)
    is_flat[is_flat] = np.fmax.reduce(plane[is_flat], axis=1) == np.fmin.reduce(plane[is_flat], axis=1)
    # A sensor's ceiling can fill whole rows of a small region, but then fills most of the next row too.
    is_varied = (probes[:, 1:] != probes[:, :-1]).mean(axis=1) > 0.5
    is_varied &= spread > sharp
    bands = np.cumsum(~is_flat)
    meets_varied = is_flat & (np.convolve(is_varied, [1, 1, 1])[1:-1] > 0)
    stuck = is_flat & np.isin(bands, bands[meets_varied])

    is_copy = np.r_[False, ~(abs(probes[1:] - probes[:-1]) > 0).any(axis=1)] & (spread > sharp)
    rows = np.flatnonzero(is_copy)
    is_copy[rows] = ~(abs(plane[rows] - plane[rows - 1]) > 0).any(axis=1)
    lengths = np.bincount(runs := np.cumsum(~is_copy) - 1)
    # An enlarged picture repeats every row.
    stuck |= is_copy & (lengths[runs] >= max(_REPEATED_LINES, 3 * np.median(lengths)))
    return stuck[:, None] & ~np.isnan(plane) if stuck.any() else None


def _flat_blocks(plane: np.ndarray, sharp: float) -> list[np.ndarray]:
    """A mask for each value that makes blocks. Each suspect is first judged by its surroundings alone."""
    step = 1 + (plane.size > _MOSAIC_CELLS)
    searched = plane[::step, ::step]
    searches = (
        lambda: _straight_edges(searched, sharp),
        lambda: _straight_edges(searched.T, sharp)[:, ::-1],
        lambda: _cliffs(searched, sharp),
    )
    suspects = step * np.concatenate(on_cores(lambda search: search(), searches, searched.size))
    fills: set[float] = set()
    for row, column in suspects[:: len(suspects) // _MOST_SUSPECTS + 1]:
        top, left = max(row - _NEARBY, 0), max(column - _NEARBY, 0)
        nearby, value = plane[top : row + _NEARBY, left : column + _NEARBY], plane[row, column]
        if value not in fills and np.count_nonzero(nearby == value) > _FEWEST_GRAINS * _grain(nearby):
            fills |= {value} if _blocks_of(nearby, value, sharp)[row - top, column - left] else set()
        if len(fills) > _MOST_FILLS:
            return []
    return [_blocks_of(plane, value, sharp) for value in fills]


def _cliffs(plane: np.ndarray, sharp: float) -> np.ndarray:
    """(row, column) of flat patches of any shape that end in a very sharp jump, along both axes."""
    probes = plane[::_STRIDE, ::_STRIDE].copy()
    is_flat = (probes[1:, 1:] == probes[:-1, :-1]) & (probes[1:, :-1] == probes[:-1, 1:])
    rows, columns = (index + 1 for index in np.nonzero(is_flat[1:-1, 1:-1]))
    own, last = probes[rows, columns], np.array(plane.shape) - 1
    is_cliff = own == probes[rows, columns + 1]
    is_cliff &= np.fmax(abs(probes[rows - 1, columns] - own), abs(probes[rows + 2, columns] - own)) > sharp
    is_cliff &= np.fmax(abs(probes[rows, columns - 1] - own), abs(probes[rows, columns + 2] - own)) > sharp
    cells = _STRIDE * np.column_stack([rows, columns])[is_cliff]
    # The first cell to differ, each way from the patch.
    sharp_ways = np.zeros(len(cells))
    for way in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        rays = (cells[:, None] + np.arange(2 * _STRIDE + 1)[:, None] * way).clip(0, last)
        jumps = abs(plane[rays[..., 0], rays[..., 1]] - own[is_cliff, None])
        sharp_ways += jumps[np.arange(len(cells)), (jumps > 0).argmax(axis=1)] > 2 * sharp
    return cells[sharp_ways >= 2]


def _grain(plane: np.ndarray) -> float:
    """The cells that stand for one value: more than 1 in an enlarged picture."""
    rows, columns = (np.diff(plane, axis=axis).any(axis=1 - axis).sum() + 1 for axis in (0, 1))
    return float(plane.size / (rows * columns))


def _straight_edges(plane: np.ndarray, sharp: float) -> np.ndarray:
    """(row, column) of the flat stretches of a row from which the next row differs all along."""
    # Every few cells first, which leaves next to nothing to look at closely.
    probes = plane[:, ::_STRIDE].copy(order="K")
    is_flat = probes[:, 1:] == probes[:, :-1]
    is_flat = is_flat[:, 1:] & is_flat[:, :-1]
    jumps = abs(probes[1:] - probes[:-1])[:, 1:-1] > _FAINT * sharp
    differs, found = probes[1:] != probes[:-1], []
    for own, other in ((0, 1), (1, 0)):
        is_edge = jumps & is_flat[own : len(is_flat) - other]
        is_edge &= ~is_flat[other : len(is_flat) - own]
        # The row beside it must differ at all three probes.
        is_edge &= differs[:, :-2] & differs[:, 2:]
        # Several times faster than np.nonzero in two dimensions.
        rows, starts = np.unravel_index(np.flatnonzero(is_edge), is_edge.shape)
        # Most fail at the first cell or two that are looked at.
        for between in (2, _STRIDE + 2):
            inner, outer = (plane[rows + side, starts * _STRIDE + between] for side in (own, other))
            stays = (inner == probes[rows + own, starts]) & (outer != inner)
            rows, starts = rows[stays], starts[stays]
        for length, jump in ((_SHORT_EDGE, sharp), (_LONG_EDGE, _FAINT * sharp)):
            columns = np.minimum(starts[:, None] * _STRIDE + np.arange(length), plane.shape[1] - 1)
            inner, outer = (plane[rows[:, None] + side, columns] for side in (own, other))
            stays = ((inner == inner[:, :1]) & (outer != inner)).all(axis=1)
            is_cut = stays & ((abs(outer - inner) > jump).mean(axis=1) > _SHARP_OUTLINE)
            found.append(np.column_stack([rows[is_cut] + own, columns[is_cut, length // 2]]))
            rows, starts = rows[stays], starts[stays]
    return np.concatenate(found)


def _blocks_of(plane: np.ndarray, value: float, sharp: float) -> np.ndarray:
    """The areas of this value whose outline is mostly sharp, or is a box."""
    is_value = plane == value
    labels, count = scipy.ndimage.label(is_value)
    outline, sharp_outline, faint_outline = np.zeros((3, count + 1))
    for cells, own, named in ((plane, is_value, labels), (plane.T, is_value.T, labels.T)):
        rows, columns = np.nonzero(own[1:] != own[:-1])
        area = named[rows, columns] + named[rows + 1, columns]
        jumps = abs(cells[rows + 1, columns] - cells[rows, columns])
        for total, least in ((outline, 0), (sharp_outline, sharp), (faint_outline, _FAINT * sharp)):
            total += np.bincount(area, jumps > least, count + 1)
    sizes = np.bincount(labels[is_value], minlength=count + 1)
    needed = np.where(sizes >= _LARGE_CELLS, _SHARP_OUTLINE, _ALL_SHARP)
    is_block = (sizes >= _FEWEST_CELLS) & (sharp_outline >= needed * outline)
    boxes = scipy.ndimage.find_objects(labels)
    for area in np.flatnonzero((sizes >= _LONG_EDGE) & (faint_outline >= _SHARP_OUTLINE * outline)):
        shape = labels[boxes[area - 1]].shape
        is_cut = sizes[area] >= _BOX_CELLS and sharp_outline[area] >= _FAINT * outline[area]
        is_block[area] |= (is_cut or max(shape) >= _LONG_EDGE) and sizes[area] >= _BOX_FILLED * np.prod(shape)
    return is_block[labels]
