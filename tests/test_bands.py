"""Bands, threads and tiles change no value."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import bands
from tcdetect.fields import Regridder, as_olr
from tcdetect.fields.grids import grid_of
from tcdetect.fields.grids.axis import Separable
from tcdetect.fields.synthetic import synthetic_field
from tcdetect.inference import gaps


@given(st.integers(0, 50), st.sampled_from([0, 2**40]))
def test_results_keep_their_order(count, cells):
    assert bands.on_cores(str, range(count), cells) == list(map(str, range(count)))


@pytest.mark.parametrize("order", [1, -1])
def test_a_field_in_bands_is_read_and_regridded_alike(monkeypatch, order):
    kelvin = (synthetic_field(steps=1, spacing=0.1) / 2 + 150).assign_attrs(units="K", standard_name="")
    kelvin = kelvin.rename("Tb").isel(lat=slice(None, None, order))
    kelvin[0, 100:130, 200:260], kelvin[0, -5:, :40] = np.nan, 5000

    def pixels():
        olr = as_olr(kelvin)
        return Regridder(grid_of(olr))(olr[0].to_numpy())

    whole = pixels()
    monkeypatch.setattr(bands, "_THREADED_CELLS", 1)
    monkeypatch.setattr(bands, "_BAND_CELLS", 3000)
    monkeypatch.setattr(Separable, "_BAND_CELLS", 3000)
    assert 0 < np.isnan(whole).mean() < 0.1
    np.testing.assert_allclose(pixels(), whole, rtol=1e-6)


@given(st.integers(0, 1000), st.integers(5, 90))
def test_gaps_are_filled_alike_in_tiles_of_any_size(seed, tile):
    rng = np.random.default_rng(seed)
    olr = rng.uniform(100, 300, (120, 160)).astype(np.float32)
    for top, left, height, width in rng.integers(1, [120, 160, 20, 20], (6, 4)):
        olr[top : top + height, left : left + width] = np.nan
    whole, _ = gaps.fill_gaps(olr)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gaps, "_TILE", tile)
        np.testing.assert_allclose(gaps.fill_gaps(olr)[0], whole, rtol=1e-6)
