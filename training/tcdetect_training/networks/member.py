"""The window-exact member: one pass over a field equals a pass over each 64×64 window."""

from contextlib import ExitStack
from math import log
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tcdetect.grades import GRADES
from tcdetect.lattice import STRIDE


class Heads(NamedTuple):
    """A member's outputs, each (batch, channels, rows, columns)."""

    system_logit: Tensor
    grade_logits: Tensor
    offset: Tensor  # pixels north and east from the window's centre to the storm's
    winds: Tensor  # 1-minute knots: the wind, and the ends of its interval. No channels if it learns none


HEAD_CHANNELS = (1, GRADES, 2)
# The wind, and the logarithms of how far its interval reaches down and up.
WIND_CHANNELS = 3
_TYPICAL_KNOTS, _KNOTS_PER_UNIT, _TYPICAL_REACH_KNOTS = 70, 30, 15
# Where training leaves a kernel that batch norm follows.
_KERNEL_RMS = 0.13


def split_heads(output: Tensor) -> Heads:
    """A network's (batch, channel, row, column) output by name, in pixels and knots."""
    system, grades, offset = output[:, : sum(HEAD_CHANNELS)].split(list(HEAD_CHANNELS), dim=1)
    winds = output[:, sum(HEAD_CHANNELS) :]
    if winds.shape[1]:
        wind, reach = _TYPICAL_KNOTS + _KNOTS_PER_UNIT * winds[:, :1], winds[:, 1:].clamp(max=2).exp()
        # The interval learns around the wind, and does not pull it towards the median.
        ends = wind.detach() + reach * reach.new_tensor([-1, 1])[:, None, None] * _TYPICAL_REACH_KNOTS
        winds = torch.cat([wind, ends], dim=1)
    return Heads(system, grades, offset * STRIDE, winds)


class _NormalisedConv(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__(nn.Conv2d(inputs, outputs, kernel, stride, bias=False), nn.BatchNorm2d(outputs))

    def parts(self) -> list[Any]:
        """The convolution, its norm, and any activation."""
        return list(self)

    def forward(self, features: Tensor) -> Tensor:
        conv, norm, *rest = self.parts()
        if self.training or not isinstance(norm, nn.BatchNorm2d):
            return super().forward(features)
        # With frozen statistics, scaling the kernel instead of the features saves a fifth of the time.
        assert norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        kernel, bias = conv.weight * gain[:, None, None, None], norm.bias - gain * norm.running_mean
        features = functional.conv2d(features, kernel, bias, conv.stride)
        return rest[0](features) if rest else features


def _layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return _NormalisedConv(inputs, outputs, kernel, stride).append(nn.ReLU(inplace=True))


class CroppedResidual(nn.Module):
    """Two unpadded convolutions, added to the middle of their input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(_layer(width, width, 3), _NormalisedConv(width, width, 3))
        self.width = width
        # Unlike a slice, negative padding keeps the gradient channels-last, which halves the step time.
        self.crop: nn.Module = nn.ZeroPad2d(-2)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.branch(features) + self.crop(features))


class Member(nn.Sequential):
    """Unpadded convolutions with a stride of 8 and a receptive field of exactly 64."""

    def __init__(self, widths: tuple[int, int, int, int], wind: bool = False) -> None:
        fine, middle, coarse, head = widths
        super().__init__(
            _layer(1, fine, 4, stride=2),
            CroppedResidual(fine),
            _layer(fine, middle, 3, stride=2),
            CroppedResidual(middle),
            _layer(middle, coarse, 3, stride=2),
            _layer(coarse, head, 2),
            _layer(head, head, 2),
            _layer(head, head, 2),
            nn.Conv2d(head, sum(HEAD_CHANNELS) + WIND_CHANNELS * wind, 1),
        )
        self.widths, self.wind = widths, wind

    def start_from(self, other: "Member") -> None:
        """Take its weights. A new wind head starts at a typical wind, and an unwanted one is dropped."""
        state = other.state_dict()
        for name, own in self[-1].named_parameters(str(len(self) - 1)):
            state[name] = torch.cat([state[name], state[name][:WIND_CHANNELS] * 0])[: len(own)]
        self.load_state_dict(state)

    @torch.no_grad()
    def renormalise(self, windows: Tensor, blind: bool) -> None:
        """Undo the folding of batch norm, by its statistics on these windows, and wake channels that died.

        With `blind`, the first kernels lose their sums, and their biases make up for the usual level.
        """
        inputs: dict[nn.Module, Tensor] = {}
        blocks = [block for block in self.modules() if isinstance(block, _NormalisedConv)]
        if blind:
            conv, norm, _ = blocks[0].parts()
            norm.bias += conv.weight.sum(dim=(1, 2, 3)) * windows.mean()
            conv.weight -= conv.weight.mean(dim=(2, 3), keepdim=True)
        with ExitStack() as hooks:
            for block in blocks:
                hooks.enter_context(
                    block.register_forward_pre_hook(lambda at, args: inputs.update({at: args[0]}))
                )
            self.eval()(windows)
        for block in blocks:
            conv, norm, *_ = block.parts()
            spread, mean = torch.std_mean(norm(conv(inputs[block])), dim=(0, 2, 3))
            norm.weight.copy_(spread.clamp(min=spread.median() / 5))
            norm.bias.copy_(mean.clamp(min=-1.5 * norm.weight))
            noise = 1e-6 * torch.randn_like(conv.weight)
            kernels = conv.weight + noise - noise.mean(dim=(2, 3), keepdim=True)
            conv.weight.copy_(kernels * _KERNEL_RMS / kernels.square().mean((1, 2, 3), keepdim=True).sqrt())
            norm.running_var, norm.running_mean = torch.var_mean(conv(inputs[block]), dim=(0, 2, 3))

    def adjust_wind(self, knots: float, down: float, up: float) -> None:
        """Add `knots` to the wind, and multiply how far its interval reaches `down` and `up`."""
        bias = self[-1].get_parameter("bias").detach()
        bias[-WIND_CHANNELS:] += bias.new_tensor([knots / _KNOTS_PER_UNIT, log(down), log(up)])
