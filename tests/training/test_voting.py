import pytest
import torch

from tcdetect_training.networks.ensemble import Ensemble
from tcdetect_training.networks.member import Member
from tcdetect_training.networks.views import MIRRORS, VIEW_SETS, WARPS, WindowViews


class Centroid(torch.nn.Module):
    """A member whose offset is the image's centre of mass, in strides."""

    def __init__(self, probability=0.5):
        super().__init__()
        self.logit = torch.tensor(probability).logit()

    def forward(self, images):
        pixels = torch.arange(64) - 31.5
        output = torch.zeros(len(images), 7)
        output[:, 0] = self.logit
        output[:, 5:] = images.flatten(1) @ torch.cartesian_prod(pixels, pixels) / images.sum((2, 3)) / 8
        return output[..., None, None]


@pytest.mark.parametrize("view", WARPS)
def test_each_view_turns_the_offset_back(view):
    images = torch.zeros(2, 1, 64, 64)
    images[0, 0, 38:43, 25:30] = images[1, 0, 28:33, 33:38] = 1
    offsets = Ensemble([Centroid()], [3], [view])(images)[:, -2:, 0, 0]
    torch.testing.assert_close(offsets, torch.tensor([[8.5, -4.5], [-1.5, 3.5]]), atol=0.1, rtol=0)


def test_mirrors_give_the_same_scores_over_an_image_as_in_a_batch_of_views():
    members, images = [Member((4, 4, 8, 8)).eval()], torch.rand(3, 1, 64, 64)
    dense = Ensemble(members, [1], list(MIRRORS))
    batched = Ensemble([torch.nn.Sequential(*members)], [1], list(MIRRORS))
    assert (dense.window_exact, batched.window_exact) == (True, False)
    torch.testing.assert_close(batched(images), dense(images))


@pytest.mark.parametrize(("name", "count"), [("winner", 5), ("crops", 20)])
def test_the_published_views_all_differ_and_are_not_window_exact(name, count):
    assert len(WindowViews(VIEW_SETS[name])(torch.rand(1, 1, 64, 64)).unique(dim=0)) == count
    assert not Ensemble([Member((4, 4, 8, 8))], [1], VIEW_SETS[name]).window_exact


@pytest.mark.parametrize(("voting", "probability"), [("soft", 0.45), ("hard", 0.75)])
def test_hard_voting_counts_heads(voting, probability):
    ensemble = Ensemble([Centroid(0.6), Centroid(0.55), Centroid(0.1)], [1, 2, 1], list(MIRRORS), voting)
    assert ensemble(torch.ones(1, 1, 64, 64))[0, 0].item() == pytest.approx(probability)
