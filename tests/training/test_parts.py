import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tcdetect.fields.synthetic import synthetic_field
from tcdetect.lattice import scale_olr
from tcdetect_training.data.augmentation import cut, placement
from tcdetect_training.data.batches import Sampler
from tcdetect_training.data.shards import prepare
from tcdetect_training.export.limits import coarsen, time_means
from tcdetect_training.export.member_weights import optimise_weights
from tcdetect_training.fit.losses import fmce, grade_shares
from tcdetect_training.networks.member import Member
from tcdetect_training.recipes import Recipe


@pytest.mark.parametrize(
    ("logits", "gradient"),
    [([2, 1, 0, -1], [-0.3818, 0.3333, 0.0355, 0.0130]), ([1, 2, 0, -1], [-0.0964, 1.0257, 0.0517, 0.0190])],
)
def test_fmce_has_the_papers_gradients(logits, gradient):
    logits = torch.tensor([logits], dtype=torch.float64, requires_grad=True)
    fmce(logits, torch.tensor([0])).sum().backward()
    assert logits.grad[0].tolist() == pytest.approx(gradient, abs=1e-4)


def test_grade_shares_favour_the_true_grade():
    shares = grade_shares(torch.tensor([20.0, 30, 35, 60, 65, 80, 85, 130]), 4)
    assert shares.argmax(dim=1).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    np.testing.assert_allclose(shares.sum(dim=1), 1, atol=1e-6)


def test_a_member_sees_exactly_its_own_window():
    torch.manual_seed(0)
    image = torch.rand(1, 1, 80, 88, requires_grad=True)
    output = Member(Recipe().widths).eval()(image)
    assert output.shape[2:] == (3, 4)
    output[0, 0, 1, 2].backward()
    rows, columns = image.grad[0, 0].nonzero().T
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (8, 71, 16, 79)


@given(st.integers(0, 1000), st.floats(-14, 14), st.floats(-14, 14))
def test_the_storm_lies_where_its_offset_label_says(seed, north, east):
    y, x = np.mgrid[:160, :170]
    image = np.exp(-((y - 70.3) ** 2 + (x - 91.0) ** 2) / 8).astype(np.float32)
    window = cut(image, placement(70.3, 91.0, np.array([north, east]), Recipe(), np.random.default_rng(seed)))
    centre = [(window * axis).sum() / window.sum() - 31.5 for axis in np.mgrid[:64, :64]]
    assert centre == pytest.approx([north, east], abs=0.1)


def test_prepared_windows_near_a_storm_are_never_negatives(samples):
    by_name = {file.name: file for file in samples}
    assert set(by_name) == {"drawn-train", "wide-train", "whole-train"}
    for file in samples:
        assert file.negatives.any()
        for image, y, x, *_ in file.positives.tolist():
            assert file.images[image, round(y), round(x) + 5] > 0.8
            rows, columns = np.nonzero(file.negatives[image])
            assert (np.hypot(rows * 8 + 31.5 - y, columns * 8 + 31.5 - x) >= 28).all()
    assert by_name["whole-train"].positives["wind"] == pytest.approx(61.3, abs=0.1)


@pytest.mark.parametrize("ratio", [0.05, 0.65])
def test_batches_are_half_positive_with_the_asked_share_of_hard_negatives(samples, ratio):
    (field,) = (file for file in samples if file.source == "whole")
    sampler = Sampler([field], Recipe(batch_size=200), ratio, [0])
    batch = sampler.draw()
    assert batch.label.tolist() == [1] * 100 + [0] * 100
    mistaken = batch.negatives[0]
    sampler.learn(batch, np.float32([1] * 100 + [negative == mistaken for negative in batch.negatives]))
    sampler.refresh()
    drawn = [negative for _ in range(5) for negative in sampler.draw().negatives]
    assert drawn.count(mistaken) / len(drawn) == pytest.approx(ratio, abs=0.06)


def test_the_better_member_gets_the_larger_weight():
    labels, scores = np.array([1, 0]), np.full((2, 2, 8), 0.25)
    scores[0, :, 0], scores[1, :, 0] = [0.3, 0.7], [0.9, 0.1]
    assert optimise_weights(scores, labels, scores, np.array([1, 2]), scores[:, :0], 0) == pytest.approx(
        [0.2, 0.8], abs=0.03
    )


def test_a_member_that_raises_false_cyclones_on_fields_loses_weight():
    alike, empty = np.full((2, 2, 8), 0.25), np.zeros((2, 1000, 8))
    empty[1, :3, 1] = 0.9
    weights = optimise_weights(alike, np.array([1, 0]), alike, np.array([1, 2]), empty, 0)
    assert weights == pytest.approx([0.8, 0.2], abs=0.03)


def test_coarsening_and_time_means_keep_the_mean():
    field = synthetic_field(steps=5)
    coarse = coarsen(field, 0.75)
    assert coarse.shape == (5, 48, 72)
    np.testing.assert_allclose(coarse[0, 0, 0], field[0, :6, :6].mean(), rtol=1e-5)
    daily = time_means(field, 24)
    assert list(daily["time"].values) == [field["time"].values[2]]
    expected = np.average(field, axis=0, weights=[1, 2, 2, 2, 1])
    np.testing.assert_allclose(scale_olr(daily.values[0]), scale_olr(expected), atol=1e-5)
    assert time_means(field, 48) is None


def test_scenes_beyond_the_latitude_limit_teach_wind_but_not_detection(data):
    (scenes,) = (file for file in prepare(data, max_latitude=17) if file.source == "wide")
    assert scenes.negatives.any()
    batch = Sampler([scenes], Recipe(batch_size=8), 0, [0]).draw()
    assert np.isnan(batch.label[:4]).all()
    assert np.isfinite(batch.wind_1min[:4]).all()


def test_renormalising_keeps_a_members_outputs_and_wakes_a_dead_channel():
    torch.manual_seed(0)
    images, member = torch.rand(32, 1, 64, 64), Member((4, 4, 8, 8))
    for _ in range(60):
        member(images[:16])
    before = member.eval()(images).detach()
    member.renormalise(images, blind=False)
    torch.testing.assert_close(member(images), before, atol=0.01, rtol=0)
    member[0][1].bias.data[0] = -50
    assert not member[0](images)[:, 0].any()
    member.renormalise(images, blind=False)
    assert member[0](images)[:, 0].any()
