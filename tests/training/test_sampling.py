from dataclasses import replace

import numpy as np
import pytest

from tcdetect_training.data.augmentation import cut, pasted, placement, vary_look
from tcdetect_training.data.batches import Sampler, bag_of
from tcdetect_training.data.samples import POSITIVE, Samples
from tcdetect_training.recipes import Recipe

CHANCES = [name for name in Recipe.model_fields if name.endswith("_chance")]
PLAIN = dict.fromkeys(CHANCES, 0) | {"quarter_turns": False, "max_zoom": 1, "shift_pixels": 0}


@pytest.fixture
def flat():
    """Two positives of ones and forty negatives of zeros."""
    positive = np.arange(42) < 2
    images = np.ones((42, 64, 64), np.float32) * positive[:, None, None]
    positives = np.array([(image, 31.5, 31.5, np.nan, np.nan, 1) for image in range(2)], POSITIVE)
    return [Samples("flat", images, positives, ~positive[:, None, None])]


def test_each_bag_has_negatives_of_its_own(flat):
    bags = [bag_of(flat, Recipe(bag_negatives_per_positive=5), member)[0].negatives for member in range(5)]
    assert [bag.sum() for bag in bags] == [10] * 5
    np.testing.assert_array_equal(sum(bags[:4]), flat[0].negatives)


def test_mixup_blends_labels_as_it_blends_windows(flat):
    batch = Sampler(flat, Recipe(**PLAIN, mixup_alpha=1, batch_size=8), 0, [0]).draw()
    np.testing.assert_allclose(batch.windows.mean(axis=(1, 2)), batch.label, atol=1e-5)
    assert batch.label.round().tolist() == [1] * 4 + [0] * 4
    assert (batch.label % 1).all()


def test_erasing_fills_one_rectangle():
    recipe = Recipe(**PLAIN | {"erasing_chance": 1})
    for seed in range(30):
        erased = vary_look(np.full((64, 64), 2, np.float32), recipe, np.random.default_rng(seed)) < 2
        assert erased.sum() == erased.any(axis=0).sum() * erased.any(axis=1).sum()
        assert 0.015 < erased.mean() < 0.27


@pytest.mark.parametrize("side", [64, 56])
def test_a_crop_fills_the_window_and_is_not_turned_unless_asked(side):
    ramp = np.tile(np.arange(64, dtype=np.float32), (64, 1))
    matrix = placement(31.5, 31.5, np.zeros(2), Recipe(**PLAIN, crop_pixels=side), np.random.default_rng(0))
    window = cut(ramp, matrix)
    np.testing.assert_allclose(window, 31.5 + (ramp - 31.5) * side / 64, atol=0.1)


def test_pasting_keeps_the_middle_and_takes_the_corners():
    for seed in range(10):
        window = pasted(
            np.ones((64, 64), np.float32), np.zeros((64, 64), np.float32), np.random.default_rng(seed)
        )
        np.testing.assert_allclose(window[20:44, 20:44], 1, atol=1e-5)
        assert not window[::63, ::63].any()


def test_no_safe_window_of_a_wide_crop_is_centred_on_a_storm():
    y, x = np.indices((200, 240))
    distance = np.hypot(y - 70, x - 150).astype(np.float32)
    negatives = distance[32:-31:8, 32:-31:8] > 30
    field = Samples("field", distance[None], np.array([(0, 70, 150, 50, 55, 1)], POSITIVE), negatives[None])
    geometry = {name: 0 for name in CHANCES if name not in ("flip_chance", "rotation_chance")}
    crops = Sampler([field], Recipe(**geometry, wide_crops=300), 0.5, [0]).draw_wide()
    at_centres = crops.windows[:, 32:-31:8, 32:-31:8]
    assert at_centres.min() < 10
    assert at_centres[crops.safe].min() > 22
    assert crops.safe.mean() > 0.6


def test_patches_give_no_wide_crops(flat):
    assert Sampler(flat, Recipe(wide_crops=4), 0.5, [0]).draw_wide() is None


def test_a_grader_needs_no_negatives(flat):
    positives = replace(flat[0], negatives=np.zeros_like(flat[0].negatives))
    batch = Sampler([positives], Recipe(**PLAIN, grades_only=True, batch_size=6), 0, [0]).draw()
    np.testing.assert_allclose(batch.windows, np.ones((6, 64, 64)), atol=1e-5)
