"""The picture of one step: OLR, a probability, coastlines and detections."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from PIL import Image

from tcdetect.area import Area
from tcdetect.calendars import stamp_text, stamps
from tcdetect.outputs import CYCLONE, PRECURSOR
from tcdetect.plots.basemap import draw_coasts, map_canvas
from tcdetect.plots.canvas import INK, joined, name_input, rendered
from tcdetect.plots.palette import (
    COAST_COLOUR,
    GRADE_COLOURS,
    GRADE_LABELS,
    PRECURSOR_COLOUR,
    RAMPS,
    wind_label,
)
from tcdetect.plots.rasters import Raster, olr_raster, probability_raster
from tcdetect.wording import counted

_NIGHT = RAMPS["olr"].colours[-1]
_SEARCH_LINE: dict[str, Any] = {"color": "#8895a8", "linestyle": (0, (4, 3)), "linewidth": 0.7}
_RING_POINTS = (12, 16, 20, 24)  # by grade, so that colour is not the only sign


def map_png(
    maps: xr.Dataset, detections: pd.DataFrame, olr_pixels: np.ndarray | None, step: int = 0
) -> bytes:
    """Draw one time of the first member: OLR, cyclone probability, coastlines and detections.

    Args:
        maps: As `Detector.detect` gives them.
        detections: As `find_detections` gives them. Those of other times and members are left out.
        olr_pixels: That step's OLR in W m-2 on the lattice, from `regridder_for`, or None to draw without it.
        step: The place along `time`, from 0.

    Returns:
        The content of a PNG file.

    Examples:
        >>> import tcdetect
        >>> from tcdetect.fields import regridder_for
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> synthetic_field(steps=2).to_netcdf("olr.nc")
        >>> with tcdetect.open_field("olr.nc") as olr:
        ...     maps = tcdetect.Detector.load("fast").detect(olr)
        ...     pixels = regridder_for(olr)(olr.isel(time=0).to_numpy())
        >>> map_png(maps, tcdetect.find_detections(maps), pixels)[1:4]
        b'PNG'
    """
    return rendered(scene_figure(select_step(maps, step), detections, olr_pixels))


def select_step(maps: xr.Dataset, step: int, member: int = 0) -> xr.Dataset:
    return maps.isel(time=step, member=member, missing_dims="ignore")


def scene_figure(
    step: xr.Dataset,
    detections: pd.DataFrame,
    olr_pixels: np.ndarray | None,
    *,
    layer: str = "cyclone_probability",
    area: Area | None = None,
    remark: str = "",
) -> Figure:
    """`step` is the maps of one time and member. Detections of other steps are left out."""
    lat, lon = step["lat"].to_numpy(), step["lon"].to_numpy()
    area = area or Area.seen_by(lat, lon)
    area.require_overlap(Area.seen_by(lat, lon))
    shown = detections[area.contains(detections["lat"], detections["lon"])]
    for name in {"time", "member"} & set(step.coords) & set(shown):
        shown = shown[shown[name] == step[name].to_numpy()[()]]
    shown = shown.assign(lon=area.unwrap(shown["lon"]))
    cyclones, precursors = (shown[shown["stage"] == stage] for stage in (CYCLONE, PRECURSOR))

    title = [counted(len(cyclones), "cyclone")]
    if "time" in step.coords:
        title.insert(0, f"{stamp_text(stamps(step['time'].to_numpy().ravel())[0])} UTC")
    if "member" in step.coords:
        title.append(f"member {step['member'].item()}")
    subtitle = [remark, counted(len(precursors), "possible precursor"), f"tcdetect model {step.model}"]
    canvas = map_canvas(joined(*title), joined(*subtitle), area)
    axes = canvas.panels[0]
    axes.set_facecolor(_NIGHT)

    rasters = {} if olr_pixels is None else {"olr": olr_raster(olr_pixels, lat, lon)}
    rasters[layer] = probability_raster(layer, step[layer].transpose("lat", "lon").to_numpy(), lat, lon)
    for name, raster in rasters.items():
        _draw_raster(axes, area, raster)
        ramp = RAMPS[name]
        colours = ScalarMappable(Normalize(ramp.low, ramp.high), ListedColormap(ramp.table()[:-1] / 255))
        canvas.add_scale(colours, ramp.label, ground=RAMPS["olr"].colours[1])
    _outline_search(axes, area, rasters[layer].area)
    draw_coasts(axes, area, COAST_COLOUR)
    _draw_precursors(axes, precursors)
    _draw_cyclones(axes, cyclones)
    canvas.add_legend(_key())
    return name_input(canvas.figure, step.attrs)


def _draw_raster(axes: Axes, area: Area, raster: Raster) -> None:
    south, north, west, east = raster.area
    image = raster.image.convert("RGBA")
    # Pillow shrinks a global image several times faster than Matplotlib does.
    shrink = axes.bbox.width / area.width * (east - west) / image.width
    if shrink < 1:
        image = image.resize(
            (round(image.width * shrink), round(image.height * shrink)), Image.Resampling.BOX
        )
    for shift in area.shifts(west, east):
        extent = (west + shift, east + shift, south, north)
        axes.imshow(np.asarray(image), extent=extent, origin="upper", aspect="auto", interpolation="bilinear")


def _outline_search(axes: Axes, area: Area, searched: Area) -> None:
    """No window is centred beyond this line, which is why the probability ends there."""
    south, north, west, east = searched
    for shift in area.shifts(west, east):
        axes.hlines([south, north], west + shift, east + shift, **_SEARCH_LINE)
        if searched.width < 360:
            axes.vlines([west + shift, east + shift], south, north, **_SEARCH_LINE)


def _draw_precursors(axes: Axes, precursors: pd.DataFrame) -> None:
    sizes = 4 + 30 * precursors["probability"] ** 2
    style = {"marker": "D", "facecolors": PRECURSOR_COLOUR, "edgecolors": _NIGHT, "linewidths": 0.6}
    axes.scatter(precursors["lon"], precursors["lat"], sizes, alpha=0.85, zorder=3, **style)  # type: ignore[arg-type]


def _draw_cyclones(axes: Axes, cyclones: pd.DataFrame) -> None:
    for cyclone in cyclones.to_dict("records"):
        lon, lat, grade = cyclone["lon"], cyclone["lat"], cyclone["grade"]
        axes.add_line(_ring(grade, _RING_POINTS[grade], [lon], [lat]))
        axes.annotate(
            wind_label(cyclone),
            (lon, lat),
            xytext=(0, _RING_POINTS[grade] / 2 + 7),
            textcoords="offset points",
            ha="center",
            size=8,
            color="white",
            bbox={"boxstyle": "round,pad=0.25", "facecolor": _NIGHT, "alpha": 0.8, "linewidth": 0},
            zorder=5,
        )


def _ring(grade: int, points: float, lon: list[float], lat: list[float]) -> Line2D:
    return Line2D(
        lon,
        lat,
        label=GRADE_LABELS[grade],
        linestyle="",
        marker="o",
        markersize=points,
        markerfacecolor="none",
        markeredgecolor=GRADE_COLOURS[grade],
        markeredgewidth=2,
        path_effects=[withStroke(linewidth=3.6, foreground=_NIGHT)],
        zorder=4,
    )


def _key() -> list[Line2D]:
    precursor = Line2D(
        [], [], ls="", marker="D", ms=5, mfc=PRECURSOR_COLOUR, mec=INK, mew=0.6, label="precursor"
    )
    searched = Line2D([], [], label="searched", **_SEARCH_LINE)
    return [*(_ring(grade, _RING_POINTS[grade] / 2, [], []) for grade in (3, 2, 1)), precursor, searched]
