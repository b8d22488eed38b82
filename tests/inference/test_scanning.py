import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import Detector
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.inference.gaps import fill_gaps
from tcdetect.inference.scanning import scan_dense, scan_windows
from tcdetect.inference.session import CHANNELS
from tcdetect.lattice import pixels_spanned, scale_olr


def corner_network(images):
    """Window-exact and free: each window's top-left pixel less its bottom-right one."""
    return (images[:, :-63:8, :-63:8] - images[:, 63::8, 63::8])[:, None].repeat(CHANNELS, axis=1)


@given(*[st.integers(1, 14)] * 5, st.floats(0, 1))
def test_any_tiling_and_batching_put_each_window_in_its_place(rows, columns, height, width, batch, share):
    rng = np.random.default_rng(0)
    image = rng.random((pixels_spanned(rows), pixels_spanned(columns)), dtype=np.float32)
    wanted = rng.random((rows, columns)) < share
    expected = np.where(wanted, corner_network(image[None])[0], np.nan)
    np.testing.assert_array_equal(scan_dense(corner_network, image, wanted, (height, width)), expected)
    np.testing.assert_array_equal(scan_windows(corner_network, image, wanted, batch), expected)


def test_the_shipped_model_is_window_exact_across_tile_edges(detector):
    field = synthetic_field([DrawnStorm(8, 129)], south_north_west_east=(0, 16, 120, 138), steps=1)
    image, wanted = scale_olr(field.values[0]), np.ones((9, 11), bool)
    reference = scan_windows(detector.session.run, image, wanted)
    assert np.ptp(reference[0]) > 0.5
    np.testing.assert_allclose(scan_dense(detector.session.run, image, wanted, (5, 4)), reference, atol=1e-4)


def test_dense_maps_equal_window_by_window_maps_across_the_seam(detector):
    belt = synthetic_field([DrawnStorm(18, 179.7)], south_north_west_east=(13.5, 22.5, -180, 180), steps=1)
    dense, reference = detector.detect(belt), Detector.load(device="cpu", dense=False).detect(belt)
    assert dense["cyclone_probability"].isel(lon=[0, -1]).min() > 0.8
    for name in ("probability", "cyclone_probability", "grade_probability", "center_lon_offset"):
        np.testing.assert_allclose(dense[name], reference[name], atol=1e-4)


@pytest.mark.parametrize(("missing", "scored"), [(409, True), (410, False)])
def test_a_window_may_miss_a_tenth(missing, scored):
    olr = np.full(64 * 64, 250, np.float32)
    olr[:missing] = np.nan
    assert fill_gaps(olr.reshape(64, 64))[1].item() is scored


@given(st.integers(0, 100), st.integers(0, 100), st.integers(1, 20), st.integers(1, 20))
def test_a_gap_takes_the_value_around_it(top, left, height, width):
    olr = np.full((120, 120), 110, np.float32)
    olr[top : top + height, left : left + width] = np.nan
    filled, scorable = fill_gaps(olr)
    assert scorable.all()
    np.testing.assert_allclose(filled, 110, rtol=1e-6)
