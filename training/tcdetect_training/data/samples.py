"""Prepared training data: images on the model's grid, and the windows whose class is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from tcdetect.errors import InputError
from tcdetect.files import atomic_path
from tcdetect.lattice import STRIDE, WINDOW

FORMAT_VERSION = 2
# The centre in pixels, the 10-minute and 1-minute winds, and the label 1. NaN teaches nothing.
POSITIVE = np.dtype([("image", "i4"), *((name, "f4") for name in ("y", "x", "wind", "wind_1min", "label"))])


@dataclass(frozen=True)
class Samples:
    """What one data file, or one shard of it, teaches."""

    name: str
    images: np.ndarray  # (image, y, x), scaled, without gaps
    positives: np.ndarray  # POSITIVE rows
    negatives: np.ndarray  # (image, row, column): True where a window is a safe negative

    @property
    def source(self) -> str:
        """The first word of the file's name, by which a recipe gives it a share of the batches."""
        return self.name.split("-")[0]

    def place_of(self, window: int) -> tuple[int, float, float]:
        """The image and the central pixel (y, x) of a flat index into `negatives`."""
        image, row, column = map(int, np.unravel_index(window, self.negatives.shape))
        return image, row * STRIDE + (WINDOW - 1) / 2, column * STRIDE + (WINDOW - 1) / 2

    def save(self, folder: Path) -> None:
        """Write NAME.npy, the images, and then NAME.npz, whose presence says that both are whole."""
        (folder / f"{self.name}.npz").unlink(missing_ok=True)
        with atomic_path(folder / f"{self.name}.npy") as path:
            np.save(path, self.images)
        with atomic_path(folder / f"{self.name}.npz") as path:
            np.savez(path, format_version=FORMAT_VERSION, positives=self.positives, negatives=self.negatives)

    @classmethod
    def load(cls, path: Path) -> "Samples":
        """From NAME.npz. The images stay on disk, and are read as they are used."""
        with np.load(path) as stored:
            version, images = stored["format_version"], path.with_suffix(".npy")
            if version == 1:
                return cls(path.stem, *_from_format_1(stored))
            if version != FORMAT_VERSION or not images.exists():
                raise InputError(
                    f"{path} has format {version}; expected {FORMAT_VERSION}, with {images.name} beside it. "
                    "Run `tcdetect-train prepare` again."
                )
            return cls(path.stem, np.asarray(np.load(images, "r")), stored["positives"], stored["negatives"])


def _from_format_1(stored: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Its images are in the archive, which NumPy cannot map, so they are copied to a temporary file."""
    archived = stored["images"]
    with TemporaryFile() as file:
        images = np.memmap(file, archived.dtype, "w+", shape=archived.shape)
    images[:] = archived
    # It does not say which winds were scaled by 0.93, so their 1-minute values are lost.
    positives = np.array([(*row, np.nan, 1) for row in stored["positives"].tolist()], dtype=POSITIVE)
    return np.asarray(images), positives, stored["negatives"]


def load_prepared(folder: Path) -> list[Samples]:
    """Everything that `tcdetect-train prepare` wrote to the folder."""
    paths = sorted(folder.glob("*.npz"))
    if not paths:
        raise InputError(f"{folder} holds no prepared data. Run `tcdetect-train prepare` first.")
    return [Samples.load(path) for path in paths]
