"""Daily means for training, and a bundle that is tuned on them. All data is generated."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import Detector, InputError, find_detections
from tcdetect.evaluation.frame_skill import match_frames
from tcdetect.fields import as_olr, regridder_for
from tcdetect.fields.synthetic import synthetic_field
from tcdetect.inference.bundle import Bundle
from tcdetect.lattice import PIXEL_DEGREES
from tcdetect_training.data.folder import tracks_in
from tcdetect_training.data.means import as_if_coarse, moving_mean, write_means
from tcdetect_training.data.shards import prepare
from tcdetect_training.export import hit_threshold, limits
from tcdetect_training.fit.parents import for_fine_tuning
from tcdetect_training.recipes import Recipe

HOURS = np.arange(-12, 13, 6)


def test_a_mean_draws_a_storm_out_along_its_track():
    scenes = np.zeros((5, 61, 61), np.float32)
    scenes[:, 30, 30] = 24
    mean = moving_mean(scenes, HOURS, np.outer(HOURS, (0, -1)), np.arange(-12, 13))
    np.testing.assert_allclose(mean[30, 18:43], [0.5, *[1] * 23, 0.5], rtol=1e-5)
    assert mean.sum() == pytest.approx(24)


def test_the_end_of_a_track_holds_the_last_scene():
    scenes = np.zeros((5, 61, 61), np.float32)
    scenes[-1, 30, 30] = 1
    mean = moving_mean(scenes, HOURS, np.outer(HOURS, (1, -1)), HOURS)
    assert np.argwhere(mean).tolist() == [[42, 18]]


@given(st.floats(-9, 9), st.floats(-9, 9), st.floats(0.25, 1))
def test_even_cloud_stays_even_whatever_the_speed_the_grid_and_the_gaps(north, east, degrees):
    scenes = np.full((5, 70, 70), 200, np.float32)
    scenes[[0, 4], 20:30] = np.nan
    mean = moving_mean(scenes, HOURS, np.outer(HOURS, (north, east)), np.arange(-12, 13))
    np.testing.assert_allclose(as_if_coarse(mean, degrees, np.random.default_rng(0)), 200, rtol=1e-4)


def test_a_coarsened_scene_is_what_scoring_makes_of_a_coarse_field():
    class OnTheEdge:
        random = staticmethod(lambda: 0.0)

    fine = synthetic_field(south_north_west_east=(9, 27, 126, 144), spacing=PIXEL_DEGREES, steps=1)
    coarse = limits.coarsen(fine, 1.0)
    regrid = regridder_for(as_olr(coarse))
    places = {"lat": regrid.region.pixel_lat, "lon": regrid.region.pixel_lon}
    scored = xr.DataArray(regrid(coarse[0].to_numpy()), places, list(places))
    made = fine[0].copy(data=as_if_coarse(fine[0].to_numpy(), 1.0, OnTheEdge))[8:-8, 8:-8]
    assert float(abs(scored.interp(lat=made["lat"], lon=made["lon"]) - made).mean()) < 0.5


def test_the_means_are_a_data_folder_without_test_files(data, tmp_path):
    written = list(write_means(data, tmp_path / "means"))
    assert not [path for path in written if "test" in path.stem]
    samples = {each.source: each for each in prepare(tmp_path / "means")}
    assert len(samples["drawn"].positives) == 6
    assert {"drawn", "whole"} <= set(samples)
    with pytest.raises(InputError, match="not empty"):
        list(write_means(data, tmp_path / "means"))


def test_the_daily_recipe_tunes_only_the_members_that_it_keeps():
    recipe = Recipe.read("daily").model_copy(update={"members_kept": 1, "hard_negative_ratios": (0.5,)})
    assert len(for_fine_tuning(Bundle.load("daily"), recipe)[1].members) == 1
    assert recipe.limits == Bundle.load("daily").manifest.limits


def test_a_threshold_on_hits_finds_the_validation_storms(data, monkeypatch):
    detector = Detector.load("fast", "cpu")
    with pytest.raises(InputError, match="hold 2 cyclones"):
        hit_threshold.threshold_for_hits(detector, data)
    monkeypatch.setattr(hit_threshold, "FEWEST_TARGETS", 2)
    threshold, _ = hit_threshold.threshold_for_hits(detector, data)

    def hits(level):
        thresholds = detector.manifest.thresholds.model_copy(update={"cyclone_probability": level})
        tuned = Detector(detector.manifest.model_copy(update={"thresholds": thresholds}), detector.backend)
        fields = limits.scenes_as_fields(xr.load_dataset(data / "storms" / "wide-val.nc"), 0)
        scored = map(tuned.detect, fields)
        return sum(match_frames(m, find_detections(m), tracks_in(data)).summary()["hits"] for m in scored)

    assert hits(threshold) == 2 > hits(threshold + 1e-3)
