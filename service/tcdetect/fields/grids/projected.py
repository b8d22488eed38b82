"""Grids that are regular in a map projection, a rotated pole or a geostationary imager's view."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from tcdetect.errors import InputError
from tcdetect.fields.grids import global_weights
from tcdetect.fields.grids.axis import Axis, Separable, weight_matrix
from tcdetect.fields.grids.base import Fit, Grid, typical_spacing
from tcdetect.fields.grids.limb import in_view
from tcdetect.fields.grids.rectilinear import Rectilinear
from tcdetect.lattice import PIXEL_DEGREES
from tcdetect.sphere import EARTH_RADIUS_KM, distance_km, wrap_longitude

_KM_PER_DEGREE = np.radians(EARTH_RADIUS_KM)
_SAMPLES = 100
_CELLS_ACROSS_PIXEL = 2.5
_PIXELS_AT_ONCE = 100_000


class Projected(Grid):
    def spacing_degrees(self) -> float:
        if cylindrical := self._as_rectilinear():
            return cylindrical.spacing_degrees()
        lat, along_y, along_x = self._sampled_spacings()
        return typical_spacing(np.maximum(along_y, along_x), lat, along_y * along_x)

    def onto_lattice(self) -> Fit:
        if cylindrical := self._as_rectilinear():
            return cylindrical.onto_lattice()
        sampled_lat, along_y, along_x = self._sampled_spacings()
        rows, thin_rows = _thinned(Axis.of(self.north), along_y)
        columns, thin_columns = _thinned(Axis.of(self.east), along_x)

        lat, lon = map(np.ravel, np.meshgrid(global_weights.LAT, global_weights.LON, indexing="ij"))
        y, x = self._project(lat, lon)
        pixels = np.flatnonzero(rows.spans(y) & columns.spans(x) & self._in_view(lat, lon))
        parts = [
            self._weights(rows, columns, lat[part], lon[part], y[part], x[part])
            for part in np.array_split(pixels, pixels.size // _PIXELS_AT_ONCE + 1)
        ]
        weights = global_weights.rows_at(pixels, sparse.vstack(parts, "csr"))
        return global_weights.crop(weights, sampled_lat, Separable(thin_rows, thin_columns))

    def _weights(
        self, rows: Axis, columns: Axis, lat: np.ndarray, lon: np.ndarray, y: np.ndarray, x: np.ndarray
    ) -> sparse.csr_array:
        """Each pixel as a box along the grid's own axes, as large as the pixel is there."""
        # A short step, so that it seldom crosses the projection's cut; where it does, the size is capped.
        fraction = 1e-3
        step = PIXEL_DEGREES * fraction
        northward = np.subtract(self._project(lat + step, lon), (y, x))
        eastward = np.subtract(self._project(lat, lon + step), (y, x))
        height, width = np.nan_to_num(np.hypot(northward, eastward) / fraction)
        row, row_share = rows.shares(y, height.clip(max=8 * rows.widths.max()))
        column, column_share = columns.shares(x, width.clip(max=8 * columns.widths.max()))
        taps = y.size, row.shape[1] * column.shape[1]
        cells = (row[:, :, None] * columns.size + column[:, None]).reshape(taps)
        shares = (row_share[:, :, None] * column_share[:, None]).reshape(taps)
        return weight_matrix(cells, shares, rows.size * columns.size)

    @cached_property
    def _transformer(self) -> Any:
        import pyproj

        # Unless the prime meridian is named, pyproj spends a second searching for it.
        mapping = {
            key: value for key, value in self.mapping.items() if key != "longitude_of_prime_meridian" or value
        }
        try:
            crs = pyproj.CRS.from_cf({"prime_meridian_name": "Greenwich"} | mapping)
            return pyproj.Transformer.from_crs(crs.source_crs or crs, crs, always_xy=True)
        except (pyproj.exceptions.ProjError, KeyError, ValueError, TypeError) as error:
            raise InputError(
                f"The grid_mapping {self.mapping.get('grid_mapping_name')!r} cannot be used ({error}); "
                "expected a complete CF projection. Correct it, or add latitudes and longitudes to the file."
            ) from error

    def _project(self, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = _finite(self._transformer.transform(wrap_longitude(lon), lat))
        if self._transformer.target_crs.is_geographic:
            x = (x - self.east.min()) % 360 + self.east.min()
        return y, x

    def _unproject(self, y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lon, lat = _finite(self._transformer.transform(*np.broadcast_arrays(x, y), direction="INVERSE"))
        return lat, lon

    def _in_view(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        described = self._transformer.target_crs.to_cf()
        if described.get("grid_mapping_name") != "geostationary":
            return np.ones(lat.shape, bool)
        return in_view(lat, lon, described["longitude_of_projection_origin"])

    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        y, x = (np.linspace(axis.min(), axis.max(), _SAMPLES) for axis in (self.north, self.east))
        return y[:, None], x[None]

    def _sampled_spacings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Latitudes across the grid, and the degrees of arc to the next cell along y and along x."""
        y, x = self._sample()
        lat, lon = self._unproject(y, x)
        lat[~self._in_view(lat, lon)] = np.nan
        step_y, step_x = (np.median(Axis.of(axis).widths) for axis in (self.north, self.east))
        along_y = distance_km(lat, lon, *self._unproject(y + step_y, x)) / _KM_PER_DEGREE
        return lat, along_y, distance_km(lat, lon, *self._unproject(y, x + step_x)) / _KM_PER_DEGREE

    def _as_rectilinear(self) -> Rectilinear | None:
        """The same grid by latitudes and longitudes, if the projection is cylindrical."""
        lat, lon = self._unproject(*self._sample())
        if not (np.allclose(lat, lat[:, :1], rtol=0) and np.allclose(lon, lon[:1], rtol=0)):
            return None
        lat = self._unproject(self.north, self.east[:1])[0]
        lon = self._unproject(self.north[:1], self.east)[1]
        return Rectilinear(self.dims, lat, lon)


def _finite(pair: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """PROJ's infinities, for places off the map, as NaN."""
    return np.where(np.isfinite(pair), pair, np.nan)


def _thinned(axis: Axis, spacings: np.ndarray) -> tuple[Axis, sparse.csr_array]:
    """A coarser axis and the averaging onto it, so that a 2 km image needs few weights for each pixel."""
    finest = spacings[spacings > 0].min(initial=np.inf)
    factor = max(min(int(PIXEL_DEGREES / finest / _CELLS_ACROSS_PIXEL), axis.centres.size // 2), 1)
    count = axis.centres.size // factor
    cells = axis.indices[: count * factor].reshape(count, factor)
    centres = axis.centres[: count * factor].reshape(count, factor).mean(axis=1)
    return Axis.of(centres), weight_matrix(cells, np.full(cells.shape, 1 / factor), axis.size)
