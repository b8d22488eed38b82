"""What the published networks share."""

from collections.abc import Iterator

from torch import nn

from tcdetect_training.networks import HEAD_CHANNELS

STAGES = 3


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False)


def normalised(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, kernel, stride), nn.BatchNorm2d(outputs))


def heads(inputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, sum(HEAD_CHANNELS), 1)


def pooled_heads(inputs: int) -> nn.Sequential:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), heads(inputs))


def blocks(first: int, widths: list[int]) -> Iterator[tuple[int, int, int]]:
    """The inputs, outputs and stride of each block. The second and third stages start by halving."""
    for index, (inputs, outputs) in enumerate(zip([first, *widths], widths, strict=False)):
        yield inputs, outputs, 2 if index and index % (len(widths) // STAGES) == 0 else 1


def doubling_widths(blocks_per_stage: int, max_filters: int) -> list[int]:
    return [max_filters // part for part in (4, 2, 1) for _ in range(blocks_per_stage)]
