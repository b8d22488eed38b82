"""A data folder of time means on coarse grids, as climate archives hold them, made from one of snapshots."""

import shutil
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.patches import open_patches
from tcdetect.files import atomic_path
from tcdetect.lattice import PIXEL_DEGREES
from tcdetect.sphere import wrap_longitude
from tcdetect_training.data.folder import data_files
from tcdetect_training.export.limits import coarsen, load_field, time_means

# Each is as likely as any other. Finer snapshots are left to the bundles that are made for them.
HOURS_AND_DEGREES = (
    *((24, degrees) for degrees in (0.25, 0.5, 0.5, 0.75, 1.0, 1.0, 1.0)),
    *((12, degrees) for degrees in (0.25, 0.5, 1.0)),
    *((0, degrees) for degrees in (0.75, 1.0, 1.0)),
)
# A model averages every time step, but users also average their own 3-hourly or 6-hourly output.
_SAMPLING_HOURS = (1, 1, 3, 6)
_LONGEST_GAP_HOURS = 6.5
_FASTEST_DRIFT_PIXELS_AN_HOUR = 1.5  # 6.5 m/s
_HOUR = np.timedelta64(3600, "s")


def write_means(data: Path, out: Path, seed: int = 0) -> Iterator[Path]:
    """Write the means of the `data` folder's training and validation files to `out`, yielding each file."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty; its files would mix with the means. Give another --out.")
    makers = {"patches": _patch_means, "storms": _scene_means, "fields": _field_means}
    sources = [(k, path) for k in makers for split in ("train", "val") for path in data_files(data, k, split)]
    if folders := [path for _, path in sources if path.is_dir()]:
        raise InputError(f"{folders[0]} is a folder of TIFFs; means are made of NetCDF files. Move it away.")
    if not sources:
        raise InputError(f"{data} has no *-train.nc or *-val.nc in patches/, storms/ or fields/.")
    for number, (kind, path) in enumerate(sources):
        for name, means in makers[kind](path, np.random.default_rng([seed, number])):
            with atomic_path(out / kind / f"{name}.nc") as scratch:
                means.drop_encoding().to_netcdf(scratch)
            yield out / kind / f"{name}.nc"
    for table in (*data.glob("tracks.csv"), *data.glob("*-1min-winds.csv")):
        yield Path(shutil.copyfile(table, out / table.name))


def moving_mean(scenes: np.ndarray, hours: np.ndarray, places: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The mean, on a fixed grid, of scenes that are centred on a moving storm.

    Args:
        scenes: (scene, y, x). Between two of them, the storm's cloud is a blend of both.
        hours: Their times, ascending.
        places: (scene, 2): their centres, in pixels north and east of the grid's.
        at: The hours that are averaged, by the trapezoidal rule.
    """
    known = np.isfinite(scenes)
    # Values and weights move together, so a pixel is the mean of the times at which it was seen.
    stacks = np.stack([np.where(known, scenes, 0), known], axis=1, dtype=np.float32)
    totals = np.zeros_like(stacks[0])
    for hour in at:
        position = np.interp(hour, hours, range(len(hours)))
        before, share = int(position), np.float32(position % 1)
        blend = stacks[before] * (1 - share) + stacks[before + 1] * share if share else stacks[before]
        shifts = (round(np.interp(hour, hours, axis)) for axis in places.T)
        (to_y, from_y), (to_x, from_x) = map(_overlap, shifts, scenes.shape[1:])
        totals[:, to_y, to_x] += blend[:, from_y, from_x] * (0.5 if hour in (at[0], at[-1]) else 1)
    return totals[0] / np.where(totals[1] > 0, totals[1], np.nan)


def _overlap(shift: int, size: int) -> tuple[slice, slice]:
    """Where an axis lands when it is shifted, and the part of it that does."""
    shift = int(np.clip(shift, -size, size))
    return slice(max(shift, 0), size + min(shift, 0)), slice(max(-shift, 0), size - max(shift, 0))


def as_if_coarse(image: np.ndarray, degrees: float, rng: np.random.Generator) -> np.ndarray:
    """Averaged on the cells of a randomly placed grid, and interpolated back as scoring does."""
    rows, columns = (_round_trip(size, degrees / PIXEL_DEGREES, rng.random()) for size in image.shape)
    total, known = (rows @ part @ columns.T for part in (np.nan_to_num(image), np.isfinite(image)))
    return total / np.where(known > 0.5, known, np.nan)


def _round_trip(pixels: int, cell: float, phase: float) -> np.ndarray:
    starts, edges = np.arange(-phase * cell, pixels, cell)[:, None], np.arange(pixels)
    shared = (np.minimum(starts + cell, edges + 1) - np.maximum(starts, edges)).clip(0)
    nearness = (1 - abs(edges + 0.5 - (starts + cell / 2)) / cell).clip(0)
    to_cells, to_pixels = (part / part.sum(axis=1, keepdims=True) for part in (shared, nearness.T))
    return (to_pixels @ to_cells).astype(np.float32)


def _sampled(hours: int, rng: np.random.Generator) -> np.ndarray:
    return np.arange(-hours / 2, hours / 2 + 0.5, rng.choice(_SAMPLING_HOURS))


def _stack(path: Path) -> np.ndarray:
    with open_patches(path) as patches:
        return patches.read(slice(None))


def _with_olr(path: Path, olr: np.ndarray) -> xr.Dataset:
    """The file's labels, winds and places, with other images."""
    with xr.open_dataset(path) as stored:
        known = stored.drop_vars([name for name in stored.data_vars if stored[name].ndim > 1]).load()
    stack = next(iter(known.data_vars.values())).dims[0]
    return known.assign(olr=((stack, "y", "x"), olr, {"units": "W m-2"}))


def _patch_means(path: Path, rng: np.random.Generator) -> Iterator[tuple[str, xr.Dataset]]:
    """A patch has no other times, so its cloud drifts without changing."""
    olr = _stack(path)
    for patch in olr:
        hours, degrees = HOURS_AND_DEGREES[rng.integers(len(HOURS_AND_DEGREES))]
        angle, ends = rng.uniform(0, 2 * np.pi), np.array([-12, 12])
        drift = rng.uniform(0.3, 1) * _FASTEST_DRIFT_PIXELS_AN_HOUR * np.array([np.sin(angle), np.cos(angle)])
        mean = moving_mean(np.stack([patch, patch]), ends, np.outer(ends, drift), _sampled(hours, rng))
        patch[:] = as_if_coarse(mean, degrees, rng)
    yield path.stem, _with_olr(path, olr)


def _scene_means(path: Path, rng: np.random.Generator) -> Iterator[tuple[str, xr.Dataset]]:
    """Each scene becomes the middle of a mean. One whose neighbours do not span the period is left out."""
    olr = _stack(path)
    means = _with_olr(path, np.empty_like(olr))
    times, lats, lons = (means[name].to_numpy() for name in ("time", "center_lat", "center_lon"))
    kept = []
    for storm in means.groupby("storm_id").groups.values():
        series = np.array(storm)[times[storm].argsort()]
        for middle in series:
            since = (times[series] - times[middle]) / _HOUR
            hours, degrees = HOURS_AND_DEGREES[rng.integers(len(HOURS_AND_DEGREES))]
            if (near := _span(since, hours)) is None:
                continue
            span = series[near]
            places = np.column_stack([lats[span] - lats[middle], wrap_longitude(lons[span] - lons[middle])])
            mean = moving_mean(olr[span], since[near], places / PIXEL_DEGREES, _sampled(hours, rng))
            means["olr"].data[middle] = as_if_coarse(mean, degrees, rng)
            kept.append(middle)
    yield path.stem, means.isel({means["olr"].dims[0]: sorted(kept)})


def _span(since: np.ndarray, hours: int) -> slice | None:
    """The scenes that cover `hours` around hour 0 without a long gap, if any do."""
    first, last = since.searchsorted(-hours / 2, "right") - 1, since.searchsorted(hours / 2)
    span = slice(min(first, last), max(first, last) + 1)
    covered = first >= 0 and last < len(since) and np.diff(since[span]).max(initial=0) <= _LONGEST_GAP_HOURS
    return span if covered else None


def _field_means(path: Path, _: np.random.Generator) -> Iterator[tuple[str, xr.Dataset]]:
    """Running means overlap, so each goes on one grid only. Days are also made of every second frame."""
    field = load_field(path).sortby("time")
    halves = [mean for start in (0, 1) if (mean := time_means(field[start::2], 24)) is not None]
    series = {
        "24h": (24, time_means(field, 24)),
        "24h-sparse": (24, xr.concat(halves, "time").sortby("time") if halves else None),
        "12h": (12, time_means(field, 12)),
        "0h": (0, field),
    }
    for label, (hours, means) in series.items():
        if means is None:
            continue
        spacings = cycle([degrees for period, degrees in HOURS_AND_DEGREES[::-1] if period == hours])
        dealt = np.array([next(spacings) for _ in means["time"]])
        for degrees in np.unique(dealt):
            name = f"{path.stem}-{label}-{degrees * 100:03.0f}"
            yield name, coarsen(means[dealt == degrees], degrees).to_dataset()
