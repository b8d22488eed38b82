import numpy as np
import pytest

from tcdetect_training.augment import cut_window, vary_look
from tcdetect_training.bagging import bag_of
from tcdetect_training.recipe import Recipe
from tcdetect_training.samples import POSITIVE, Samples
from tcdetect_training.sampling import Sampler

CHANCES = [name for name in Recipe.model_fields if name.endswith("_chance")]
PLAIN = dict.fromkeys(CHANCES, 0) | {"quarter_turns": False, "max_zoom": 1, "shift_pixels": 0}


@pytest.fixture
def flat():
    """Two positives of ones and forty negatives of zeros."""
    positive = np.arange(42) < 2
    images = np.ones((42, 64, 64), np.float32) * positive[:, None, None]
    positives = np.array([(image, 31.5, 31.5, np.nan) for image in range(2)], POSITIVE)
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
    window = cut_window(
        ramp, 31.5, 31.5, np.zeros(2), Recipe(**PLAIN, crop_pixels=side), np.random.default_rng(0)
    )
    np.testing.assert_allclose(window, 31.5 + (ramp - 31.5) * side / 64, atol=0.1)
