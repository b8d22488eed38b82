"""The network that a recipe names."""

from collections.abc import Callable

from torch import nn

from tcdetect_training.networks import Member
from tcdetect_training.published.mobilenet import MobileNet
from tcdetect_training.published.plain import four_convolutions, zheng_grader
from tcdetect_training.published.residual import pyramid_net, shake_shake, wide_resnet
from tcdetect_training.recipe import NetworkName, Recipe

_PUBLISHED: dict[NetworkName, Callable[[Recipe], nn.Module]] = {
    "pyramid_net": pyramid_net,
    "wide_resnet": wide_resnet,
    "shake_shake": shake_shake,
    "mobilenet_v2": MobileNet,
    "four_convolutions": four_convolutions,
    "zheng_grader": zheng_grader,
}


def build_network(recipe: Recipe, wind: bool = False) -> nn.Module:
    """Only a window-exact member can have a head for the `wind`."""
    return _PUBLISHED[recipe.network](recipe) if recipe.network in _PUBLISHED else Member(recipe.widths, wind)
