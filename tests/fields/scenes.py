"""Generated scenes, and the same scenes as other makers would write them."""

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.fields import as_olr, regridder_for

START = pd.Timestamp("2020-09-01")


def smooth_olr(lat, lon, step=0):
    """Waves from 110 to 290 W m-2, periodic in longitude, that any regridding should reproduce."""
    return 200 + 90 * np.sin(np.radians(lat) * 20 + step) * np.cos(np.radians(lon) * 20)


def scene(name="rlut", *, steps=3, hours=6, spacing=0.5, lat=(5, 25), lon=(120, 145), **attrs):
    lats, lons = (np.arange(low, high, spacing) for low, high in (lat, lon))
    values = smooth_olr(lats[:, None], lons, np.arange(steps)[:, None, None]).astype("float32")
    coords = {"time": pd.date_range(START, periods=steps, freq=f"{hours}h"), "lat": lats, "lon": lons}
    return xr.DataArray(values, coords, name=name, attrs={"units": "W m-2", **attrs})


def relabel(field, name, values=None, **attrs):
    """Other values and attributes on the same coordinates."""
    return xr.DataArray(
        np.asarray(field if values is None else values), field.coords, field.dims, name, attrs
    )


def kelvin(olr):
    """The inverse of Ohring's formula."""
    flux_temperature = (np.asarray(olr, float) / 5.67e-8) ** 0.25
    return (1.228 - np.sqrt(1.228**2 - 4 * 1.106e-3 * flux_temperature)) / (2 * 1.106e-3)


def cells(lat, lon, dims):
    """The smooth scene on cells that each have their own position."""
    coords = {"lat": (dims, lat), "lon": (dims, lon)}
    return xr.DataArray(smooth_olr(lat, lon), coords, dims, "rlut", {"units": "W m-2"})


def on_lattice(data):
    """The region, and the first step on its pixels."""
    olr = as_olr(data)
    regrid = regridder_for(olr)
    return regrid.region, regrid(olr.isel(time=0).transpose(*regrid.dims).values)


def hours_after_start(olr):
    return list((olr["time"].values - START.to_datetime64()) / np.timedelta64(1, "h"))
