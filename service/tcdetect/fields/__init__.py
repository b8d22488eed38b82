"""Reading OLR from files and xarray objects, and putting it on the lattice."""

from tcdetect.fields.reading import as_olr, open_field
from tcdetect.fields.regridding import Regridder, regridder_for

__all__ = ["Regridder", "as_olr", "open_field", "regridder_for"]
