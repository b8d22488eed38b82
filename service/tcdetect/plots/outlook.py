"""Strike and genesis probabilities at each lead, under the members' tracks."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from tcdetect.area import Area
from tcdetect.calendars import date_text
from tcdetect.outputs import CYCLONE
from tcdetect.plots.basemap import draw_land, map_canvas
from tcdetect.plots.canvas import INK, joined, name_input, name_panel
from tcdetect.plots.palette import MISSING_COLOUR
from tcdetect.plots.tracks import draw_segments, track_segments
from tcdetect.wording import counted

_UNSCORED = f"{MISSING_COLOUR}70"
# Through Africa, which no track crosses.
_SEAM = 25
_PERCENT = Normalize(0, 100)
# Without their palest ends, so that one member in fifty shows.
_SHADES = {
    kind: ListedColormap(colormaps[name](np.linspace(0.2, 0.9, 10)))
    for kind, name in (("strike", "YlOrRd"), ("genesis", "BuPu"))
}


def outlook_figure(probabilities: xr.Dataset, tracks: pd.DataFrame, area: Area | None = None) -> Figure:
    """A panel of strikes and one of genesis for each lead that the forecast covers."""
    lat, lon = probabilities["lat"].to_numpy(), probabilities["lon"].to_numpy()
    whole = Area(
        *(float(edge) for axis in (lat, lon) for edge in axis[[0, -1]] + np.diff(axis[:2]) * [-0.5, 0.5])
    )
    area = area or (whole._replace(west=_SEAM, east=_SEAM + 360) if whole.width >= 360 else whole)
    area.require_overlap(whole)
    members = probabilities["members"].max(["lat", "lon"]).to_series()
    covered, size = members[members > 0], int(probabilities.attrs["ensemble_size"])
    tracks = tracks[(tracks["stage"] == CYCLONE) & (tracks["lead_hours"] <= covered.index.max())]
    subtitle = joined(
        f"From {date_text(probabilities['forecast_reference_time'].to_numpy())[:16].replace('T', ' ')} UTC",
        f"{counted(tracks['storm'].nunique(), 'storm')} in {counted(size, 'member')}",
        *(f"{lead} h not covered" for lead in members.index.difference(covered.index)),
    )
    canvas = map_canvas("Ensemble outlook", subtitle, area, len(covered), pairs=True)
    panels = iter(canvas.panels)
    for lead, count in covered.items():
        so_far = tracks[tracks["lead_hours"] <= lead]
        for kind, axes in zip(_SHADES, panels, strict=False):
            layer = probabilities[f"{kind}_probability"].sel(lead_hours=lead)
            draw_land(axes, area)
            _shade(axes, layer.to_numpy(), _SHADES[kind], whole, area)
            within = f"within {layer.attrs['radius_km']} km by {lead} h"
            name_panel(axes, f"{kind.title()} {within}, of {counted(count, 'member')}")
            if kind == "strike":
                width = float(np.clip(2.2 / count**0.5, 0.25, 0.9))
                draw_segments(axes, track_segments(so_far.assign(grade=1), area)[0], f"{INK}b0", width)
                _number_storms(axes, so_far, area)
            else:
                formed = so_far[so_far["is_genesis"]]
                axes.scatter(area.unwrap(formed["lon"]), formed["lat"], 7, INK, linewidths=0, zorder=4)
                _number_storms(axes, formed, area)
    for kind in reversed(_SHADES):
        canvas.add_scale(ScalarMappable(_PERCENT, _SHADES[kind]), f"{kind.title()} probability (%)")
    canvas.add_legend(
        [
            Line2D([], [], c=INK, lw=0.8, label="a member's cyclone"),
            Line2D([], [], c=INK, ls="", marker="o", ms=3, label="its genesis"),
            Patch(facecolor=_UNSCORED, label="not scored"),
        ]
    )
    return name_input(canvas.figure, probabilities.attrs)


def _shade(axes: Axes, share: np.ndarray, colours: ListedColormap, whole: Area, area: Area) -> None:
    # What lies beyond the grid was not scored either.
    south, north, west, east = whole
    beyond = [(area.south, south), (north, area.north)]
    for low, high in (band for band in beyond if band[0] < band[1]):
        axes.axhspan(low, high, color=_UNSCORED, linewidth=0)
    shades = colours.with_extremes(under="none", bad=_UNSCORED)
    for shift in area.shifts(west, west + 360):
        extent = (west + shift, east + shift, south, north)
        percent = np.where(share == 0, -1, 100 * share)
        axes.imshow(
            percent, shades, _PERCENT, aspect="auto", interpolation="none", origin="lower", extent=extent
        )
        axes.fill_between([east + shift, west + shift + 360], south, north, color=_UNSCORED, linewidth=0)


def _number_storms(axes: Axes, points: pd.DataFrame, area: Area) -> None:
    """Beside the middle of the members' first points."""
    firsts = points.sort_values("lead_hours").drop_duplicates(["storm", "member"])
    places = firsts.assign(lon=area.unwrap(firsts["lon"])).groupby("storm")[["lon", "lat"]].median()
    halo = [withStroke(linewidth=2.5, foreground="white")]
    for storm, lon, lat in places.itertuples():
        axes.annotate(
            str(storm), (lon, lat), (7, -11), textcoords="offset points", weight="bold", path_effects=halo
        )
