import numpy as np
import pytest
import xarray as xr

from fields.scenes import kelvin, relabel, scene
from tcdetect import InputError
from tcdetect.fields import as_olr

OLR = scene()


def flux(name, sign=1, **attrs):
    return relabel(OLR, name, sign * OLR, **{"units": "W m-2", **attrs})


def temperature(name, **attrs):
    return relabel(OLR, name, kelvin(OLR), **{"units": "K", **attrs})


def dataset(*fields):
    return xr.Dataset({field.name: field for field in fields})


BRIGHTNESS = {"standard_name": "toa_brightness_temperature"}
MAKERS = {
    "CMIP": [flux("rlut"), flux("rlutcs"), flux("rlus"), flux("rsut")],
    "CAM": [
        flux("FLUT", units="W/m2"),
        flux("FLNT"),
        flux("FLUTC", long_name="Clearsky longwave flux at top"),
    ],
    "WRF": [flux("OLR"), flux("LWUPT"), flux("LWUPB", description="UPWELLING LONGWAVE FLUX AT BOTTOM")],
    "MPAS": [flux("olrtoa", units="W m^{-2}", long_name="all-sky top-of-atmosphere outgoing longwave")],
    "NICAM": [flux("ss_lwu_toa", units="W/m**2"), flux("sa_lwu_toa"), flux("ss_lwu_toa_c")],
    "ICON": [flux("thb_t", -1), flux("athb_t", -1), flux("thb_s", long_name="longwave net flux at surface")],
    "ERA5": [flux("avg_tnlwrf", -1, GRIB_typeOfLevel="surface"), flux("avg_tnlwrfcs", -1)],
    "cfgrib": [flux("sulwrf", long_name="Surface upward long-wave flux", GRIB_typeOfLevel="nominalTop")],
    "wgrib2": [flux("ULWRF_topofatmosphere", units="W/m^2"), flux("ULWRF_surface")],
    "standard name": [flux("a", standard_name="toa_outgoing_longwave_flux"), flux("b")],
    "description": [flux("a", long_name="Outgoing Longwave Radiation", units="W m⁻²"), flux("b")],
    "no units": [relabel(OLR, "OLR")],
    "GridSat": [temperature(name, **BRIGHTNESS) for name in ("irwin_cdr", "irwin_2", "irwvp")],
    "by wavelength": [
        temperature(f"band{n}", wavelength=microns, **BRIGHTNESS)
        for n, microns in enumerate((10.4, 12.3, 6.2))
    ],
    "methane": [flux("rlut"), flux("ch4", units="mol mol-1")],
    "Celsius": [relabel(OLR, "Tb", kelvin(OLR) - 273.15, units="degC")],
}


@pytest.mark.parametrize("maker", MAKERS)
def test_the_right_variable_is_found_and_converted(maker):
    olr = as_olr(dataset(*reversed(MAKERS[maker])))
    assert olr.attrs["source_variable"] == MAKERS[maker][0].name
    np.testing.assert_allclose(olr, OLR, rtol=1e-5)


@pytest.mark.parametrize(
    ("field", "what"),
    [
        (flux("rlutcs", standard_name="toa_outgoing_longwave_flux"), "clear-sky"),
        (flux("olr", long_name="OLR assuming clear sky"), "clear-sky"),
        (flux("sulwrf", GRIB_typeOfLevel="surface"), "surface"),
        (temperature("irwvp", **BRIGHTNESS), "water-vapour"),
        (temperature("Tb", long_name="Brightness temperature at 6.7 microns"), "6.7 µm"),
        (temperature("CMI", **BRIGHTNESS).assign_coords(band_wavelength=3.9), "3.9 µm"),
    ],
)
def test_lookalikes_are_refused_even_by_name(field, what):
    for variable in (None, field.name):
        with pytest.raises(InputError, match=what):
            as_olr(dataset(field), variable=variable)


@pytest.mark.parametrize(
    "name",
    [
        "outgoing_longwave_radiation",
        "OutgoingLongwaveRadiation",
        "top_net_long_wave_radiation_flux",
        "upward_longwave_flux_at_top_of_atmosphere",
        "TOA_LW_up",
        "lwup_toa",
        "toa-olr",
    ],
)
def test_a_plain_name_needs_no_attributes(name):
    decoys = (
        "olr_std",
        "olr_anom",
        "toa_lw_clr",
        "toa_lw_down",
        "surface_lw_up",
        "cloud_top_thermal",
        "toa_sw_up",
    )
    others = dataset(*(relabel(OLR, decoy) for decoy in decoys))
    assert as_olr(others.assign({name: relabel(OLR, name)})).source_variable == name
    with pytest.raises(InputError, match="No OLR"):
        as_olr(others)


def test_a_tie_is_listed_and_settled_by_name():
    both = dataset(flux("rlut"), temperature("Tb"))
    with pytest.raises(InputError, match=r"rlut, Tb.*`variable`"):
        as_olr(both)
    assert as_olr(both, variable="Tb").attrs["source_variable"] == "Tb"
    with pytest.raises(InputError, match=r"no variable 'x'.*rlut, Tb"):
        as_olr(both, variable="x")


@pytest.mark.parametrize("field", [relabel(OLR, "field"), flux("olr", units="K"), flux("olr", units="1")])
def test_doubtful_units_must_be_stated(field):
    with pytest.raises(InputError, match="`units`"):
        as_olr(field)
    np.testing.assert_array_equal(as_olr(field, units="W m-2"), OLR)
