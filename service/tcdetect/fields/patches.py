"""Stacks of patches that are already on the model's grid: a NetCDF file, or the competition's TIFFs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from PIL import Image

from tcdetect.errors import InputError
from tcdetect.grades import ten_minute_wind
from tcdetect.lattice import OLR_OFFSET, OLR_SCALE, WINDOW

_STACK_DIMS = ("patch", "scene", "sample", "image")
_FOLDER_LABELS = {"tc": 1, "nontc": 0}
_TIFF_SUFFIXES = (".tif", ".tiff")


class Patches(ABC):
    """`truth` has a row for each patch, with `label` and the 10-minute `wind` where the input holds them."""

    names: list[str]
    truth: pd.DataFrame

    @abstractmethod
    def read(self, part: slice) -> np.ndarray:
        """(patch, y, x) OLR in W m-2, whole."""

    def batches(self, size: int) -> Iterator[np.ndarray]:
        """The central 64×64 of each patch."""
        for start in range(0, len(self.names), size):
            yield central_window(self.read(slice(start, start + size)))


def central_window(images: np.ndarray) -> np.ndarray:
    height, width = images.shape[-2:]
    if min(height, width) < WINDOW:
        raise InputError(f"The patches are {height}×{width} pixels; expected at least {WINDOW}×{WINDOW}.")
    top, left = (height - WINDOW) // 2, (width - WINDOW) // 2
    return images[..., top : top + WINDOW, left : left + WINDOW]


@contextmanager
def open_patches(path: str | Path) -> Iterator[Patches]:
    path = Path(path)
    if path.is_dir():
        files = sorted(file for file in path.rglob("[!.]*") if file.suffix.lower() in _TIFF_SUFFIXES)
        if not files:
            raise InputError(f"{path} holds no TIFF files; expected folders such as TC/ and nonTC/.")
        yield _TiffPatches(files, path)
    elif path.suffix.lower() in _TIFF_SUFFIXES:
        yield _TiffPatches([path], path.parent)
    else:
        with xr.open_dataset(path) as dataset:
            yield _NetcdfPatches(dataset)


class _NetcdfPatches(Patches):
    def __init__(self, dataset: xr.Dataset) -> None:
        self._olr = dataset["olr"]
        stack = self._olr.dims[0]
        self.names = [str(name) for name in dataset[stack].to_numpy()]
        self.truth = pd.DataFrame(index=range(len(self.names)))
        if "label" in dataset:
            self.truth["label"] = dataset["label"].to_numpy()
        if "wind" in dataset:
            wind = dataset["wind"]
            self.truth["wind"] = ten_minute_wind(wind, int(wind.attrs.get("averaging_minutes", 10)))

    def read(self, part: slice) -> np.ndarray:
        return self._olr[part].to_numpy()


class _TiffPatches(Patches):
    def __init__(self, files: list[Path], root: Path) -> None:
        self._files = files
        self.names = [file.relative_to(root).as_posix() for file in files]
        labels = [_FOLDER_LABELS.get(file.parent.name.lower()) for file in files]
        self.truth = pd.DataFrame({} if None in labels else {"label": labels}, index=range(len(files)))

    def read(self, part: slice) -> np.ndarray:
        return np.stack([central_window(_read_tiff(file)) for file in self._files[part]])


def _read_tiff(path: Path) -> np.ndarray:
    try:
        with Image.open(path, formats=["TIFF"]) as image:
            if image.mode != "F":
                raise InputError(f"{path} has {image.mode} pixels; expected float32 (300 − OLR) / 200.")
            return OLR_OFFSET - OLR_SCALE * np.asarray(image)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable TIFF file: {error}") from error
