"""Opening NetCDF, GRIB and Zarr without reading any values."""

from tcdetect.fields.formats.opening import open_sources, reporting_damage

__all__ = ["open_sources", "reporting_damage"]
