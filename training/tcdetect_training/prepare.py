"""Turn a data folder's training files into labelled samples."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields import open_field, regridder_for
from tcdetect.fields.patches import Patches, open_patches
from tcdetect.grades import ten_minute_wind
from tcdetect.inference.gaps import fill_gaps
from tcdetect.lattice import PIXEL_DEGREES, STRIDE, WINDOW, scale_olr, windows_within
from tcdetect.skill.truth import TROPICAL_STATUSES, BestTracks
from tcdetect.sphere import distance_km, wrap_longitude
from tcdetect.tables import read_best_tracks
from tcdetect_training.samples import POSITIVE, Samples

# A window this far from a scene's own storm teaches "not centred here".
OFF_CENTRE_PIXELS = 28
CLEAR_OF_TRACKS_KM = 600
# A system is there for a while before its track begins and after it ends.
TRACK_SLACK = np.timedelta64(24, "h")
_POSITIVE_STATUSES = (*TROPICAL_STATUSES, "TD")


def data_files(data: Path, kind: str, split: str) -> list[Path]:
    """Files such as storms/westpac-train-a.nc, where the split is a whole word of the name."""
    return [path for path in sorted((data / kind).glob("*.nc")) if split in path.stem.split("-")]


def prepare(data: Path) -> Iterator[Samples]:
    patches, storms, fields = (data_files(data, kind, "train") for kind in ("patches", "storms", "fields"))
    if not (patches and storms and fields):
        raise InputError(
            f"{data} lacks training files; expected *-train.nc in each of patches/, storms/ and fields/."
        )
    tracks = BestTracks(read_best_tracks(data / "tracks.csv"))
    yield from (_from_patches(path) for path in patches)
    yield from (_from_scenes(path, tracks) for path in storms)
    yield from (_from_fields(path, tracks) for path in fields)


def _filled(olr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scaled images without gaps, and which of their windows can be scored."""
    images, scorable = zip(*map(fill_gaps, olr), strict=True)
    return scale_olr(np.stack(images)), np.stack(scorable)


def _centred(images: np.ndarray, chosen: np.ndarray, wind: np.ndarray) -> np.ndarray:
    y, x = (np.array(images.shape[1:]) - 1) / 2
    return np.array([(image, y, x, wind[image]) for image in np.flatnonzero(chosen)], dtype=POSITIVE)


def _truth(patches: Patches, column: str, path: Path) -> np.ndarray:
    if column not in patches.truth:
        raise InputError(f"{path} has no variable `{column}`; training needs one for each image.")
    return patches.truth[column].to_numpy()


def _from_patches(path: Path) -> Samples:
    with open_patches(path) as patches:
        images, scorable = _filled(np.concatenate(list(patches.batches(1024))))
    positive = _truth(patches, "label", path) == 1
    positives = _centred(images, positive, np.full(len(images), np.nan))
    return Samples(path.stem, images, positives, scorable & ~positive[:, None, None])


def _from_scenes(path: Path, tracks: BestTracks) -> Samples:
    with open_patches(path) as patches:
        images, negatives = _filled(patches.read(slice(None)))
    scenes = xr.load_dataset(path, drop_variables="olr")
    _, rows, columns = negatives.shape
    positives = _centred(images, negatives[:, rows // 2, columns // 2], _truth(patches, "wind", path))
    north, east = (_window_offsets(pixels) for pixels in images.shape[1:])
    negatives &= np.hypot(north[:, None], east) >= OFF_CENTRE_PIXELS
    places = zip(*(scenes[name].to_numpy() for name in ("time", "center_lat", "center_lon")), strict=True)
    for safe, (time, lat, lon) in zip(negatives, places, strict=True):
        if not safe.any():
            continue
        nearby = tracks.near(time, TRACK_SLACK)
        own = distance_km(nearby["lat"], nearby["lon"], lat, lon) < 150
        if own.any():
            others = nearby[~nearby["track_id"].isin(nearby["track_id"][own])]
            safe &= _clear_of(others, lat + north * PIXEL_DEGREES, lon + east * PIXEL_DEGREES)
        else:
            # The table lacks this storm, so it may lack its neighbours too.
            safe[:] = False
    return Samples(path.stem, images, positives, negatives)


def _window_offsets(pixels: int) -> np.ndarray:
    return np.arange(windows_within(pixels)) * STRIDE + (WINDOW - pixels) / 2


def _from_fields(path: Path, tracks: BestTracks) -> Samples:
    with open_field(path) as field:
        regrid = regridder_for(field)
        images, negatives = _filled(np.stack([regrid(step.to_numpy()) for step in field]))
        times = field["time"].to_numpy()
    region = regrid.region
    positives = []
    for image, time in enumerate(times):
        negatives[image] &= _clear_of(tracks.near(time, TRACK_SLACK), region.lat, region.lon)
        systems = tracks.at(time)
        for system in systems[systems["status"].isin(_POSITIVE_STATUSES)].itertuples():
            lon = region.lon[0] + (wrap_longitude(system.lon) - region.lon[0]) % 360
            if region.lat[0] <= system.lat <= region.lat[-1] and lon <= region.lon[-1]:
                y = (system.lat - region.pixel_lat[0]) / PIXEL_DEGREES
                x = (lon - region.pixel_lon[0]) / PIXEL_DEGREES
                # Operational tracks give 1-minute winds.
                positives.append((image, y, x, ten_minute_wind(system.wind, 1)))
    return Samples(path.stem, images, np.array(positives, dtype=POSITIVE), negatives)


def _clear_of(positions: pd.DataFrame, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    distances = distance_km(lat[:, None, None], lon[:, None], positions["lat"], positions["lon"])
    return distances.min(axis=-1, initial=np.inf) >= CLEAR_OF_TRACKS_KM
