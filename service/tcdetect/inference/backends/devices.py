"""What `--device` may say."""

import re
from typing import NamedTuple

from tcdetect.errors import DeviceError


class DeviceChoice(NamedTuple):
    kind: str  # auto, cpu or cuda
    gpu: int | None = None
    tf32: bool = False

    def __str__(self) -> str:
        return self.kind + ("" if self.gpu is None else f":{self.gpu}") + "+tf32" * self.tf32


def parse_device(device: str) -> DeviceChoice:
    match = re.fullmatch(r"auto|cpu|(cuda)(?::(\d{1,3}))?(\+tf32)?", device.lower())
    if not match:
        raise DeviceError(f"Unknown device '{device}'; expected auto, cpu, cuda, cuda:N or cuda[:N]+tf32.")
    return DeviceChoice(match[1] or match[0], None if match[2] is None else int(match[2]), bool(match[3]))
