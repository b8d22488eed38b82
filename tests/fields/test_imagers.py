"""Generated files in the layout of GOES ABI's level 1b."""

import pickle

import numpy as np
import pytest
import xarray as xr

from fields.scenes import kelvin, scene
from tcdetect import InputError, open_field
from tcdetect.errors import InputWarning
from tcdetect.fields import as_olr

OLR = scene(steps=1)[0]
MEANINGS = (
    "good_pixel_qf conditionally_usable_pixel_qf out_of_range_pixel_qf no_value_pixel_qf "
    "focal_plane_temperature_threshold_exceeded_qf"
)


def level_1b(band=13, microns=10.33, flags=0, planck=None):
    fk1, fk2, bc1, bc2 = planck = planck or (1.191042e7 / microns**3, 14387.77 / microns, 0.0755, 0.99975)
    with np.errstate(all="ignore"):
        counts = np.round((fk1 / np.expm1(fk2 / (bc1 + bc2 * kelvin(OLR))) + 1.6443) / 0.04572892)
    counts = counts.clip(0, 4094).astype("i2")
    counts[0, 0], counts[0, 1] = 4095, 0  # no value, and a radiance below zero
    attrs = {
        "long_name": "ABI L1b Radiances",
        "standard_name": f"toa_outgoing_radiance_per_unit_wave{'number' if band > 6 else 'length'}",
        "units": "mW m-2 sr-1 (cm-1)-1",
        "_FillValue": np.int16(4095),
        "_Unsigned": "true",
        "valid_range": np.int16([0, 4094]),
        "scale_factor": np.float32(0.04572892),
        "add_offset": np.float32(-1.6443),
        "coordinates": "band_id band_wavelength t",
        "ancillary_variables": "DQF",
    }
    quality = {"flag_values": np.arange(5, dtype="i1"), "flag_meanings": MEANINGS, "_FillValue": np.int8(-1)}
    names = ("planck_fk1", "planck_fk2", "planck_bc1", "planck_bc2")
    variables = {
        "Rad": (OLR.dims, counts, attrs),
        "DQF": (OLR.dims, np.broadcast_to(flags, OLR.shape).astype("i1"), quality),
        "t": ((), 6e8, {"units": "seconds since 2000-01-01 12:00:00"}),
        "band_id": ("band", np.int8([band])),
        "band_wavelength": ("band", np.float32([microns]), {"units": "um"}),
        "band_wavelength_star_look": ("looks", np.zeros(24, "f4")),
        **{
            n: ((), np.float32(v), {"_FillValue": np.float32(-999)})
            for n, v in zip(names, planck, strict=True)
        },
    }
    return xr.Dataset(variables, OLR.drop_vars("time").coords)


@pytest.mark.parametrize(("band", "microns"), [(13, 10.33), (14, 11.2)])
def test_radiances_give_the_scene_by_their_own_constants(save, band, microns):
    flags = np.zeros(OLR.shape)
    flags[5, :4] = 1, 2, 3, 4
    expected = OLR.values.copy()
    expected[0, :2] = expected[5, 1:4] = np.nan
    path = save(level_1b(band, microns, flags))
    with open_field(path) as olr, xr.open_dataset(path) as decoded:
        for each in (pickle.loads(pickle.dumps(olr)), as_olr(decoded), as_olr(decoded.chunk(lat=7))):
            np.testing.assert_allclose(each[0], expected, atol=0.2)
        assert "Planck" in olr.attrs["conversion"] and olr.attrs["source_variable"] == "Rad"


def test_flagged_areas_are_told_of():
    with pytest.warns(InputWarning, match="quality flags"):
        assert as_olr(level_1b(flags=4 * (np.arange(50) < 10)))[0, :, :10].isnull().all()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (level_1b(8, 6.19), "band 8, a 6.19 µm channel"),
        (level_1b(7, 3.89), "band 7, a 3.89 µm channel"),
        (level_1b(2, 0.64, planck=(-999,) * 4), "band 2, a 0.64 µm channel"),
        (level_1b().drop_vars("planck_fk1"), "without the Planck constants"),
        (level_1b(planck=(-999,) * 4), "without the Planck constants"),
    ],
)
def test_other_radiances_are_refused_by_name(save, data, cause):
    with pytest.raises(InputError, match=cause):
        open_field(save(data))
