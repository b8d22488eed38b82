"""Grids with one axis of latitudes and one of longitudes: regular, Gaussian and Mercator."""

import numpy as np

from tcdetect.fields.grids.axis import Axis, Separable
from tcdetect.fields.grids.base import Fit, Grid, no_window, typical_spacing
from tcdetect.lattice import PIXEL_DEGREES, Region

_WIDEST_SEAM_STEPS = 1.5


class Rectilinear(Grid):
    def spacing_degrees(self) -> float:
        rows, (columns, _) = Axis.of(self.north), _longitude_axis(self.east)
        along_lat = typical_spacing(rows.widths, rows.centres, rows.widths)
        along_lon = typical_spacing(columns.widths, np.zeros(1), columns.widths)
        return float(np.fmax(along_lat, along_lon))

    def onto_lattice(self) -> Fit:
        rows, (columns, periodic) = Axis.of(self.north), _longitude_axis(self.east)
        west, east = (0.0, 360.0) if periodic else _reach(columns)
        region = Region.inside(*_reach(rows), west, east)
        if region is None:
            raise no_window(self.north, 360 if periodic else np.ptp(columns.centres))
        turns = 0 if periodic else round(((west + east) / 2 - region.lon.mean()) / 360)
        lon = region.pixel_lon + 360 * turns
        by_row = rows.matrix(region.pixel_lat, PIXEL_DEGREES)
        by_column = columns.matrix(lon, PIXEL_DEGREES)
        cover = np.outer(by_row.sum(axis=1), by_column.sum(axis=1))
        sides = (-180, 180) if periodic else np.array([columns.lower[0], columns.upper[-1]]) - 360 * turns
        edges = rows.lower[0], rows.upper[-1], sides[0], sides[1]
        return Fit(region, Separable(by_row, by_column), cover, edges)


def _reach(axis: Axis) -> tuple[float, float]:
    """The outer edges of the pixels that need no cell beyond the axis, so that a cut changes no value."""
    margins = (axis.box_widths(axis.centres[[0, -1]], PIXEL_DEGREES) - PIXEL_DEGREES) / 2
    return axis.lower[0] + margins[0], axis.upper[-1] - margins[1]


def _longitude_axis(lon: np.ndarray) -> tuple[Axis, bool]:
    """An axis that is unbroken across 0° and 180°, and whether it circles the Earth."""
    circle = Axis.of(lon % 360)
    centres, indices = circle.centres, circle.indices
    # A repeated seam column may have been rounded to just under 360°.
    if centres.size > 2 and centres[0] + 360 - centres[-1] < 0.05 * np.median(circle.widths):
        centres, indices = centres[:-1], indices[:-1]
    steps = np.diff(centres, append=centres[0] + 360)
    widest = int(steps.argmax())
    beside = steps.take([widest - 1, widest + 1], mode="wrap").max()
    if steps.size > 2 and steps[widest] <= _WIDEST_SEAM_STEPS * beside:
        return Axis(np.r_[centres - 360, centres, centres + 360], np.tile(indices, 3), lon.size), True
    start = widest + 1
    return Axis(np.r_[centres[start:], centres[:start] + 360], np.roll(indices, -start), lon.size), False
