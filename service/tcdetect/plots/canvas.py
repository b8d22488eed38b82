"""The canvas that all pictures share (a heading, panels and a strip for the key), and saving it."""

from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from PIL import Image

from tcdetect.files import atomic_path
from tcdetect.wording import variable_in_units

# Pillow holds every frame in memory until the file is written.
MOST_FRAMES = 500
_ANIMATION_DPI = 90

INK, MUTED, RULE = "#172033", "#5b6679", "#d3d9e2"
DPI = 125

# In inches. A fixed layout draws twice as fast as a solved one, and holds still in an animation.
_LEFT, _RIGHT, _TOP, _BOTTOM, _BETWEEN = 0.75, 0.35, 0.95, 1.05, 0.85
_NARROWEST = 11.4
_SCALE_WIDTH, _SCALE_GAP = 1.9, 0.4


class Canvas:
    """A figure with a grid of equal panels, each `size` inches wide and high."""

    def __init__(
        self, title: str, subtitle: str, size: tuple[float, float], rows: int = 1, columns: int = 1
    ) -> None:
        across = columns * (size[0] + _BETWEEN) - _BETWEEN
        panel_titles = 0.25 * (rows * columns > 1)
        self._width = max(_LEFT + across + _RIGHT, _NARROWEST)
        height = _TOP + panel_titles + rows * (size[1] + _BETWEEN) - _BETWEEN + _BOTTOM
        self.figure = Figure((self._width, height), DPI, facecolor="white")
        self._scales = 0
        self._write(title, height - 0.42, size=15, weight="bold", color=INK)
        self._write(subtitle, height - 0.72, size=10, color=MUTED)
        left = (self._width - across + _LEFT - _RIGHT) / 2
        self.panels = [
            self._axes(left + column * (size[0] + _BETWEEN), _BOTTOM + row * (size[1] + _BETWEEN), *size)
            for row in reversed(range(rows))
            for column in range(columns)
        ]

    def add_legend(self, handles: Sequence[Artist]) -> None:
        self.figure.legend(
            handles=handles,
            loc="center left",
            bbox_to_anchor=(_LEFT - 0.1, 0.4),
            bbox_transform=self.figure.dpi_scale_trans,
            ncols=len(handles),
            frameon=False,
            fontsize=9,
            labelcolor=INK,
            handletextpad=0.4,
            columnspacing=1.1,
        )

    def add_caption(self, text: str) -> None:
        self._write(text, 0.33, size=9, color=INK)

    def add_scale(self, colours: ScalarMappable, label: str, ground: str = "white") -> None:
        """A colour bar, to the left of any earlier one."""
        self._scales += 1
        left = self._width - _RIGHT - self._scales * (_SCALE_WIDTH + _SCALE_GAP) + _SCALE_GAP
        axes = self._axes(left, 0.3, _SCALE_WIDTH, 0.11)
        self.figure.colorbar(colours, axes, orientation="horizontal").outline.set_edgecolor(RULE)
        axes.set_facecolor(ground)
        axes.set_title(label, size=8.5, color=INK, pad=4)

    def _write(self, text: str, y: float, **style: object) -> None:
        self.figure.text(_LEFT, y, text, style, transform=self.figure.dpi_scale_trans, parse_math=False)

    def _axes(self, left: float, bottom: float, width: float, height: float) -> Axes:
        across, up = self.figure.get_size_inches()
        axes = self.figure.add_axes((left / across, bottom / up, width / across, height / up))
        axes.tick_params(labelsize=8.5, color=RULE, labelcolor=MUTED)
        axes.spines[:].set_color(RULE)
        return axes


def name_input(figure: Figure, attrs: Mapping[Any, Any]) -> Figure:
    """Write the variable and units that maps with these attributes were read from, at the top right."""
    if read := variable_in_units(attrs):
        width, height = figure.get_size_inches()
        style = {"size": 8.5, "color": MUTED, "ha": "right", "transform": figure.dpi_scale_trans}
        figure.text(width - _RIGHT, height - 0.2, f"Read {read}", style, parse_math=False)
    return figure


def name_panel(axes: Axes, name: str) -> None:
    axes.set_title(name, loc="left", size=10.5, weight="bold", color=INK)


def joined(*parts: str) -> str:
    return "  ·  ".join(filter(None, parts))


def rendered(figure: Figure, kind: str = "png", dpi: int = DPI) -> bytes:
    content = BytesIO()
    figure.savefig(content, format=kind, dpi=dpi)
    return content.getvalue()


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
