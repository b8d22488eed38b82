"""OLR in W m-2 from a file or an xarray object."""

from pathlib import Path

import xarray as xr

from tcdetect.errors import InputError


def open_field(
    path: str | Path, *, variable: str | None = None, units: str | None = None, accumulation: str | None = None
) -> xr.DataArray:
    """The OLR in a file."""
    with xr.open_dataset(path) as data:
        return as_olr(data, variable=variable).load().assign_attrs(source=Path(path).name)


def as_olr(
    data: xr.Dataset | xr.DataArray,
    *,
    variable: str | None = None,
    units: str | None = None,
    accumulation: str | None = None,
) -> xr.DataArray:
    """The OLR in an xarray object."""
    field = data[variable or next(iter(data.data_vars))] if isinstance(data, xr.Dataset) else data
    attrs = {"source_variable": field.name, "conversion": "None.", "averaging_hours": 0.0, "source": ""}
    if field.attrs.get("units") == "K":
        field = field.astype("float32")
        field = 5.67e-8 * (field * (1.228 - 1.106e-3 * field)) ** 4
        attrs["conversion"] = "Brightness temperature to OLR (Ohring et al. 1984)."
    elif field.attrs.get("units") != "W m-2":
        raise InputError(f"{field.name} must have the units K or W m-2.")
    if "time" not in field.dims:
        field = field.expand_dims("time")
    return field.astype("float32").transpose("time", ...).rename("olr").assign_attrs(attrs, units="W m-2")
