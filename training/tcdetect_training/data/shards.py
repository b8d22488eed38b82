"""Turn a data folder's training files into labelled samples, a shard at a time."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from tcdetect.errors import InputError
from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.fields.patches import Patches, central_window, open_patches, open_tiff_parts
from tcdetect.grades import TROPICAL_STATUSES, ten_minute_wind
from tcdetect.inference.gaps import fill_stack
from tcdetect.lattice import PIXEL_DEGREES, STRIDE, WINDOW, scale_olr, windows_within
from tcdetect.sphere import distance_km
from tcdetect_training.data.folder import TRACK_SLACK, clear_of, data_files, read_frames, tracks_in, truth_of
from tcdetect_training.data.samples import POSITIVE, Samples

# A window this far from a scene's own storm teaches "not centred here".
OFF_CENTRE_PIXELS = 28
# What is in memory at once: 20,000 patches, or 45 global frames.
SHARD_PIXELS = 20_000 * WINDOW**2
_POSITIVE_STATUSES = (*TROPICAL_STATUSES, "TD")


def prepare(data: Path, max_latitude: float = 90) -> Iterator[Samples]:
    """Storm scenes poleward of `max_latitude` teach wind but no detection: they look like other lows."""
    patches, storms, fields = (data_files(data, kind, "train") for kind in ("patches", "storms", "fields"))
    if not (patches or storms or fields):
        raise InputError(
            f"{data} has no training files; expected *-train.nc in patches/, storms/ or fields/, or the "
            "competition's train/TC and train/nonTC. Give such a folder as --data."
        )
    for path in patches:
        yield from _from_patches(path)
    if storms or fields:
        tracks = tracks_in(data)
        for path in storms:
            yield from _from_scenes(path, tracks, max_latitude)
        for path in fields:
            yield from _from_fields(path, tracks)


def _shard_name(path: Path, number: int) -> str:
    return f"{path.stem}-shard{number:04d}" if number else path.stem


def _images_per_shard(pixels_each: int) -> int:
    return max(SHARD_PIXELS // pixels_each, 1)


def _shards(path: Path, patches: Patches) -> Iterator[tuple[str, slice]]:
    size = _images_per_shard(patches.read(slice(1)).size)
    for number, start in enumerate(range(0, len(patches.names), size)):
        yield _shard_name(path, number), slice(start, start + size)


def _filled(olr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scaled images without gaps, and which of their windows can be scored."""
    images, scorable = fill_stack(olr)
    return scale_olr(images), scorable


def _centred(images: np.ndarray, chosen: np.ndarray, truth: pd.DataFrame) -> np.ndarray:
    y, x = (np.array(images.shape[1:]) - 1) / 2
    known = truth[["wind", "wind_1min", "label"]].to_numpy(float)
    return np.array([(image, y, x, *known[image]) for image in np.flatnonzero(chosen)], dtype=POSITIVE)


def _truth(patches: Patches, column: str, path: Path) -> pd.DataFrame:
    if column not in patches.truth:
        raise InputError(
            f"{path} has no `{column}`; training needs one for each image. Add that variable, or put each "
            "TIFF in TC/ or nonTC/."
        )
    return truth_of(patches, path)


def _from_patches(path: Path) -> Iterator[Samples]:
    if path.is_dir():
        for number, patches in enumerate(open_tiff_parts(path, _images_per_shard(WINDOW**2))):
            yield _labelled_patches(
                _shard_name(path, number), patches.read(slice(None)), _truth(patches, "label", path)
            )
        return
    with open_patches(path) as patches:
        truth = _truth(patches, "label", path)
        for name, part in _shards(path, patches):
            yield _labelled_patches(name, patches.read(part), truth[part])


def _labelled_patches(name: str, olr: np.ndarray, truth: pd.DataFrame) -> Samples:
    label = truth["label"].to_numpy()
    images, scorable = _filled(central_window(olr))
    positives = _centred(images, scorable[:, 0, 0] & (label == 1), truth)
    return Samples(name, images, positives, scorable & (label[:, None, None] == 0))


def _from_scenes(path: Path, tracks: BestTracks, max_latitude: float) -> Iterator[Samples]:
    with open_patches(path) as patches:
        truth = _truth(patches, "wind", path)
        truth["label"] = np.where(truth["center_lat"].abs() <= max_latitude, 1, np.nan)
        for name, part in _shards(path, patches):
            yield _labelled_scenes(name, patches.read(part), truth[part], tracks)


def _labelled_scenes(name: str, olr: np.ndarray, truth: pd.DataFrame, tracks: BestTracks) -> Samples:
    images, negatives = _filled(olr)
    _, rows, columns = negatives.shape
    positives = _centred(images, negatives[:, rows // 2, columns // 2], truth)
    north, east = (_window_offsets(pixels) for pixels in images.shape[1:])
    negatives &= np.hypot(north[:, None], east) >= OFF_CENTRE_PIXELS
    places = (truth[name].to_numpy() for name in ("time", "center_lat", "center_lon"))
    for safe, time, lat, lon in zip(negatives, *places, strict=True):
        if not safe.any():
            continue
        nearby = tracks.near(time, TRACK_SLACK)
        own = distance_km(nearby["lat"], nearby["lon"], lat, lon) < 150
        if own.any():
            others = nearby[~nearby["track_id"].isin(nearby["track_id"][own])]
            safe &= clear_of(others, lat + north * PIXEL_DEGREES, lon + east * PIXEL_DEGREES)
        else:
            # The table lacks this storm, so it may lack its neighbours too.
            safe[:] = False
    return Samples(name, images, positives, negatives)


def _window_offsets(pixels: int) -> np.ndarray:
    return np.arange(windows_within(pixels)) * STRIDE + (WINDOW - pixels) / 2


def _from_fields(path: Path, tracks: BestTracks) -> Iterator[Samples]:
    frames = read_frames(path, tracks)
    for number, first in enumerate(frames):
        images, negatives, positives = [], [], []
        for image, frame in enumerate(chain([first], islice(frames, _images_per_shard(first.olr.size) - 1))):
            images.append(scale_olr(frame.filled))
            negatives.append(frame.negatives)
            for system in frame.systems[frame.systems["status"].isin(_POSITIVE_STATUSES)].itertuples():
                # Operational tracks give 1-minute winds.
                positives.append((image, system.y, system.x, ten_minute_wind(system.wind, 1), system.wind, 1))
        name = _shard_name(path, number)
        yield Samples(name, np.stack(images), np.array(positives, dtype=POSITIVE), np.stack(negatives))
