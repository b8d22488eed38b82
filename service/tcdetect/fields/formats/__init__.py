"""Opening NetCDF, GRIB and Zarr without reading any values."""

from tcdetect.fields.formats.damage import reporting_damage
from tcdetect.fields.formats.netcdf import netcdf_dataset, netcdf_store
from tcdetect.fields.formats.registry import open_sources

__all__ = ["netcdf_dataset", "netcdf_store", "open_sources", "reporting_damage"]
