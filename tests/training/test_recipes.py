import itertools

import numpy as np
import pytest
import torch
from scipy.ndimage import median_filter

from tcdetect import Detector, InputError
from tcdetect.fields.synthetic import synthetic_field
from tcdetect_training.export import bundles
from tcdetect_training.fit.checkpoints import load_members
from tcdetect_training.fit.loop import fit_member
from tcdetect_training.networks.published import MedianFilter, build_network, shake
from tcdetect_training.recipes import Recipe, shipped_recipes

CPU = torch.device("cpu")


def shallow(name, **changes):
    small = {"steps": 2, "batch_size": 4, "blocks_per_stage": 1, "max_filters": 20, "bfloat16": False}
    alone = {"hard_negative_ratios": (0.5,), "learning_rate_factors": (), "pretrained": ""}
    return Recipe.read(name).model_copy(update=small | alone | {"steps_between_checkpoints": 1} | changes)


@pytest.mark.parametrize("name", sorted(set(shipped_recipes()) - {"fourth"}))
def test_each_recipe_trains_and_resumes_exactly(samples, tmp_path, name):
    unbroken = list(fit_member(samples, shallow(name), 0, tmp_path / "a", CPU))
    resumed = [next(fit_member(samples, shallow(name), 0, tmp_path / "b", CPU)) for _ in unbroken]
    assert resumed == unbroken
    channels = 10 if shallow(name).network == "window_exact" else 7
    assert load_members(tmp_path / "b")[0][0](torch.rand(3, 1, 64, 64)).shape == (3, channels, 1, 1)


def test_mobilenet_starts_from_its_pretrained_weights(samples, tmp_path):
    backbone = build_network(shallow("fourth")).backbone
    backbone.save_pretrained(tmp_path / "weights")
    recipe = shallow("fourth", pretrained=str(tmp_path / "weights"), steps=1, learning_rate=0, seed=7)
    list(fit_member(samples, recipe, 0, tmp_path, CPU))
    trained = load_members(tmp_path)[0][0]
    assert all(map(torch.equal, trained.backbone.parameters(), backbone.parameters()))
    with pytest.raises(InputError, match="Cannot load the weights"):
        trained.load_pretrained(str(tmp_path))


@pytest.mark.parametrize(("name", "convolutions"), [("winner", 110), ("runner-up", 8 + 3), ("third", 50 + 3)])
def test_the_residual_networks_have_their_published_depths(name, convolutions):
    """Beyond its depth, a network has three projections, and Shake-Shake a second branch."""
    with torch.device("meta"):
        layers = list(build_network(Recipe.read(name)).modules())
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in layers) == convolutions


def test_a_padded_network_exports_to_a_bundle_that_scores_fields(samples, data, tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "choose_limits", lambda *_: (bundles.PROMISED, []))
    list(fit_member(samples, shallow("winner", voting="hard"), 0, tmp_path, CPU))
    detector = Detector.load(bundles.export_bundle(tmp_path, data, "padded", print), "cpu")
    assert not detector.manifest.window_exact
    assert detector.manifest.thresholds.probability == 0.5
    maps = detector.detect(synthetic_field(south_north_west_east=(10, 22, 130, 142), steps=1))
    assert np.isin(maps["probability"], (0, 1)).all()


def test_the_median_filter_is_scipys():
    images = torch.rand(2, 1, 9, 11)
    np.testing.assert_array_equal(MedianFilter()(images), median_filter(images, (1, 1, 3, 3), mode="nearest"))


def test_shake_blends_gradients_otherwise_than_values():
    first, second = (torch.full((8, 1, 1, 1), value, requires_grad=True) for value in (1.0, 0.0))
    blend = shake(first, second)
    blend.sum().backward()
    torch.testing.assert_close(first.grad + second.grad, torch.ones_like(first))
    assert not torch.allclose(blend, first.grad)


def test_members_may_differ_in_learning_rate():
    rates = map(Recipe.read("fourth").learning_rate_of, range(5))
    assert all(later == 2 * earlier for earlier, later in itertools.pairwise(rates))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('based_on = "fifth"', "expected one of"),
        ('network = "wide_resnet"', "steps_between_sweeps = 0"),
        ('pretrained = "weights"', "only mobilenet_v2"),
        ("learning_rate_factors = [1, 2]", "give 5"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, text, cause):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        Recipe.read(tmp_path / "recipe.toml")
