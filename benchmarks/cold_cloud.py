"""The usual alternative to a network: tobac's features of cold cloud."""

import logging
import warnings

import numpy as np
import pandas as pd
import tobac
import xarray as xr

from tcdetect.fields import regridder_for
from tcdetect.lattice import MAX_LATITUDE, PIXEL_DEGREES

_PIXEL_METRES = PIXEL_DEGREES * 111_195
_SMALLEST_PIXELS = 20
_CLEAR_SKY_OLR = 300.0


def cold_features(olr: xr.DataArray, threshold: float, smoothing_pixels: float) -> pd.DataFrame:
    """`time`, `lat`, `lon` and `pixels` of each region below a threshold in W m-2, on the model's grid."""
    regrid = regridder_for(olr)
    pixels = np.nan_to_num([regrid(step) for step in olr.to_numpy()], nan=_CLEAR_SKY_OLR)
    axes = {"time": olr["time"].to_numpy(), "lat": regrid.region.pixel_lat, "lon": regrid.region.pixel_lon}
    logging.getLogger().setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        features = tobac.feature_detection_multithreshold(
            xr.DataArray(pixels, axes, list(axes)),
            _PIXEL_METRES,
            [threshold],
            target="minimum",
            position_threshold="weighted_diff",
            sigma_threshold=smoothing_pixels,
            n_min_threshold=_SMALLEST_PIXELS,
        )
    columns = ["time", "lat", "lon", "num"]
    features = pd.DataFrame(columns=columns, dtype=float) if features is None else features[columns]
    features = features.rename(columns={"num": "pixels"}).astype({"time": "M8[s]"})
    # A global field repeats half a window across its seam.
    west, east = regrid.region.lon[0], regrid.region.lon[0] + 360
    once = features["lon"].between(west, east, inclusive="left") | (not regrid.region.periodic)
    return features[once & (features["lat"].abs() <= MAX_LATITUDE)].reset_index(drop=True)
