import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import Detector
from tcdetect.fields import as_olr
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.inference.bundle import shipped_models
from tcdetect.inference.gaps import fill_gaps
from tcdetect.inference.scanning import scan_dense, scan_windows
from tcdetect.lattice import pixels_spanned, scale_olr
from tcdetect.outputs import Channels

CHANNELS = Channels().count


def corner_network(images):
    """Window-exact and free: each window's top-left pixel less its bottom-right one."""
    return (images[:, :-63:8, :-63:8] - images[:, 63::8, 63::8])[:, None].repeat(CHANNELS, axis=1)


@given(*[st.integers(1, 14)] * 5, st.integers(1, 3), st.floats(0, 1))
def test_any_tiling_and_batching_put_each_window_in_its_place(
    rows, columns, height, width, batch, count, share
):
    rng = np.random.default_rng(0)
    images = rng.random((count, pixels_spanned(rows), pixels_spanned(columns)), dtype=np.float32)
    wanted = rng.random((count, rows, columns)) < share
    expected = np.where(wanted[:, None], corner_network(images), np.nan)
    np.testing.assert_array_equal(
        scan_dense(corner_network, images, wanted, CHANNELS, (height, width)), expected
    )
    np.testing.assert_array_equal(scan_windows(corner_network, images, wanted, CHANNELS, batch), expected)


@pytest.mark.parametrize("model", shipped_models())
def test_the_shipped_models_are_window_exact_across_tile_edges(model):
    field = synthetic_field([DrawnStorm(8, 129)], south_north_west_east=(0, 16, 120, 138), steps=1)
    image, wanted = scale_olr(field.values), np.ones((1, 9, 11), bool)
    detector = Detector.load(model, "cpu")
    network = detector.backend.run
    reference = scan_windows(network, image, wanted, detector.manifest.channels.count)
    assert np.ptp(reference[0, 0]) > 0.5
    np.testing.assert_allclose(
        scan_dense(network, image, wanted, reference.shape[1], (5, 4)), reference, atol=1e-4
    )


def test_steps_that_share_a_run_keep_their_own_scores_and_gaps(detector):
    field = synthetic_field([DrawnStorm(8, 129)], south_north_west_east=(0, 16, 120, 138), steps=7)
    field[1, :, :60] = field[4] = np.nan
    few_at_once = Detector.load(device="cpu")
    few_at_once.backend.tile = (45, 45)
    alone = xr.concat([detector.score(as_olr(field[[step]])) for step in range(7)], "time")
    xr.testing.assert_allclose(few_at_once.detect(field), alone, atol=1e-5)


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
    assert scorable.all() or height * width > 128
    assert scorable.sum() >= scorable.size - 4
    np.testing.assert_allclose(filled, 110, rtol=1e-6)
