"""Figures as files, which appear whole or not at all."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from tcdetect.files import atomic_path
from tcdetect.plots.layout import rendered

# Pillow holds every frame in memory until the file is written.
MOST_FRAMES = 500
_ANIMATION_DPI = 90


def save_figure(figure: Figure, path: Path) -> None:
    content = rendered(figure, path.suffix[1:])
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def save_animation(figures: Iterable[Figure], path: Path, frames_per_second: float) -> None:
    first, *others = (Image.open(BytesIO(rendered(figure, dpi=_ANIMATION_DPI))) for figure in figures)
    with atomic_path(path) as scratch:
        first.save(
            scratch, save_all=True, append_images=others, duration=round(1000 / frames_per_second), loop=0
        )
