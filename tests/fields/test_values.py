import numpy as np
import pytest

from fields.scenes import kelvin, relabel, scene
from tcdetect import InputError, InputWarning
from tcdetect.fields import as_olr

OLR = scene()


@pytest.mark.parametrize(("temperature_k", "expected"), [(200, 93.2), (241, 163.4), (300, 296.3)])
def test_ohrings_published_values(temperature_k, expected):
    temperatures = kelvin(OLR)
    temperatures[:, 3, 4] = temperature_k
    olr = as_olr(relabel(OLR, "Tb", temperatures, units="K"))
    np.testing.assert_allclose(olr[:, 3, 4], expected, atol=0.05)


@pytest.mark.parametrize(
    "field",
    [
        relabel(OLR, "olr", OLR * 3600, units="W m-2"),
        relabel(OLR, "olr", OLR / 3, units="W m-2"),
        relabel(OLR, "olr", OLR - 200),
        relabel(OLR, "ulwrf", OLR / 2 + 330),
        relabel(OLR, "olr", np.full(OLR.shape, 1000)),
        relabel(OLR, "Tb", kelvin(OLR) - 273.15, units="K"),
        relabel(OLR, "Tb", OLR, units="K"),
        relabel(OLR, "ch4", kelvin(OLR) - 50),
    ],
    ids=["sums", "thirds", "anomalies", "surface", "constant", "Celsius", "flux as kelvin", "offset"],
)
def test_implausible_values_are_refused(field):
    with pytest.raises(InputError, match=r"implausible values.*expected"):
        as_olr(field)


@pytest.mark.parametrize("bad", [0, 2])
def test_an_implausible_step_among_sound_ones_is_missing_and_named(bad):
    olr = as_olr(relabel(OLR, "olr", OLR * np.where(np.arange(3) == bad, 100, 1)[:, None, None]))
    np.testing.assert_array_equal(olr[1], OLR[1])
    with pytest.warns(InputWarning, match=f"2020-09-01T{6 * bad:02}:00:00.*implausible"):
        assert olr[bad].isnull().all()


def test_a_few_impossible_cells_become_missing():
    field = OLR.copy()
    field[0, 3, 4] = 12345
    assert np.argwhere(as_olr(field).isnull().values).tolist() == [[0, 3, 4]]
