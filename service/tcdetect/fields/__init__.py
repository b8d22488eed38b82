"""Reading OLR from files and xarray objects, and putting it on the lattice."""

from tcdetect.fields.field import as_olr, open_field
from tcdetect.fields.limits import check_scorable, limits_passed, spacing_degrees
from tcdetect.fields.regridder import Regridder, regridder_for
from tcdetect.fields.time import check_steps_unambiguous

__all__ = [
    "Regridder",
    "as_olr",
    "check_scorable",
    "check_steps_unambiguous",
    "limits_passed",
    "open_field",
    "regridder_for",
    "spacing_degrees",
]
