"""Prepared training data: images on the model's grid, and the windows whose class is known."""

import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tcdetect.errors import InputError
from tcdetect.files import atomic_path
from tcdetect.lattice import STRIDE, WINDOW

FORMAT_VERSION = 2
# The centre in pixels, the 10-minute and 1-minute winds, and the label 1. NaN teaches nothing.
POSITIVE = np.dtype([("image", "i4"), *((name, "f4") for name in ("y", "x", "wind", "wind_1min", "label"))])
_ZIP_HEADER = struct.Struct("<26xHH")


@dataclass(frozen=True)
class Samples:
    """What one data file, or one shard of it, teaches."""

    name: str
    images: np.ndarray  # (image, y, x), scaled, without gaps
    positives: np.ndarray  # POSITIVE rows
    negatives: np.ndarray  # (image, row, column): True where a window is a safe negative

    @property
    def source(self) -> str:
        return self.name.split("-")[0]

    def place_of(self, window: int) -> tuple[int, float, float]:
        """The image and the central pixel (y, x) of a flat index into `negatives`."""
        image, row, column = map(int, np.unravel_index(window, self.negatives.shape))
        return image, row * STRIDE + (WINDOW - 1) / 2, column * STRIDE + (WINDOW - 1) / 2

    def save(self, folder: Path) -> None:
        with atomic_path(folder / f"{self.name}.npz") as path:
            np.savez(
                path,
                format_version=FORMAT_VERSION,
                images=self.images,
                positives=self.positives,
                negatives=self.negatives,
            )

    @classmethod
    def load(cls, path: Path) -> "Samples":
        with np.load(path) as stored:
            if stored["format_version"] not in (1, FORMAT_VERSION):
                raise InputError(
                    f"{path} has format {stored['format_version']}; expected {FORMAT_VERSION}. "
                    "Run `tcdetect-train prepare` again."
                )
            positives = stored["positives"]
            if stored["format_version"] == 1:
                # It does not say which winds were scaled by 0.93, so their 1-minute values are lost.
                positives = np.array([(*row, np.nan, 1) for row in positives.tolist()], dtype=POSITIVE)
            return cls(path.stem, _mapped(path, "images.npy"), positives, stored["negatives"])


def _mapped(path: Path, member: str) -> np.ndarray:
    """An array left on disk, to be read as it is used. NumPy maps only files that are not in an archive."""
    with zipfile.ZipFile(path) as archive, path.open("rb") as file:
        file.seek(archive.getinfo(member).header_offset)
        name_bytes, extra_bytes = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
        file.seek(file.tell() + name_bytes + extra_bytes)
        np.lib.format.read_magic(file)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
        return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran else "C"))


def load_prepared(folder: Path) -> list[Samples]:
    paths = sorted(folder.glob("*.npz"))
    if not paths:
        raise InputError(f"{folder} holds no prepared data. Run `tcdetect-train prepare` first.")
    return [Samples.load(path) for path in paths]
