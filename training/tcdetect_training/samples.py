"""Prepared training data: images on the model's grid, and the windows whose class is known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tcdetect.errors import InputError
from tcdetect.files import atomic_path

FORMAT_VERSION = 1
POSITIVE = np.dtype([("image", "i4"), ("y", "f4"), ("x", "f4"), ("wind", "f4")])


@dataclass(frozen=True)
class Samples:
    """What one data file teaches."""

    name: str
    images: np.ndarray  # (image, y, x), scaled, without gaps
    positives: np.ndarray  # POSITIVE rows: the centre in pixels, and the 10-minute wind or NaN
    negatives: np.ndarray  # (image, row, column): True where a window is a safe negative

    @property
    def source(self) -> str:
        return self.name.split("-")[0]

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
            if stored["format_version"] != FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {stored['format_version']}; expected {FORMAT_VERSION}. "
                    "Run `tcdetect-train prepare` again."
                )
            return cls(path.stem, stored["images"], stored["positives"], stored["negatives"])


def load_prepared(folder: Path) -> list[Samples]:
    paths = sorted(folder.glob("*.npz"))
    if not paths:
        raise InputError(f"{folder} holds no prepared data. Run `tcdetect-train prepare` first.")
    return [Samples.load(path) for path in paths]
