"""Generated GRIB messages."""

import eccodes
import numpy as np

HEADER = {"dataDate": 20200901, "dataTime": 0, "bitsPerValue": 24}
GRID = {
    "Ni": 50,
    "Nj": 40,
    "jScansPositively": 1,
    "latitudeOfFirstGridPointInDegrees": 5,
    "latitudeOfLastGridPointInDegrees": 24.5,
    "longitudeOfFirstGridPointInDegrees": 120,
    "longitudeOfLastGridPointInDegrees": 144.5,
    "iDirectionIncrementInDegrees": 0.5,
    "jDirectionIncrementInDegrees": 0.5,
}
GFS = {
    "centre": "kwbc",
    "productDefinitionTemplateNumber": 8,
    "typeOfStatisticalProcessing": 0,
    "parameterCategory": 5,
    "parameterNumber": 193,
    "typeOfFirstFixedSurface": 8,
}


def message(values, keys, sample="regular_ll_sfc_grib2"):
    """`values` is an array for the scene's grid, or a function of the sample's own grid."""
    handle = eccodes.codes_grib_new_from_samples(sample)
    for key, value in (HEADER | ({} if callable(values) else GRID) | keys).items():
        eccodes.codes_set(handle, key, value)
    if callable(values):
        values = values(*(eccodes.codes_get_array(handle, key) for key in ("latitudes", "longitudes")))
    eccodes.codes_set_values(handle, np.asarray(values, float).ravel())
    encoded = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return encoded
