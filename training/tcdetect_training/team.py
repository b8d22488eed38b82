"""The processes that `torchrun` starts to train each member together. Without it, a team of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from typing import Any

import torch
from torch import distributed, nn

from tcdetect.errors import InputError
from tcdetect_training.recipe import Recipe


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    def share_of(self, recipe: Recipe) -> Recipe:
        """The recipe for this process's part of each batch."""
        if recipe.batch_size % (2 * self.size):
            raise InputError(
                f"A batch of {recipe.batch_size} cannot be shared among {self.size} processes, each half "
                f"positive. Set batch_size to a multiple of {2 * self.size}."
            )
        parts = {name: ceil(getattr(recipe, name) / self.size) for name in ("batch_size", "wide_crops")}
        return recipe.model_copy(update=parts)

    def average(self, network: nn.Module) -> None:
        """Of gradients and of batch norm's statistics, so that every process holds the same network."""
        if self.size == 1:
            return
        tensors = [weight.grad for weight in network.parameters() if weight.grad is not None]
        tensors += [buffer for buffer in network.buffers() if buffer.is_floating_point()]
        flat = torch.cat([tensor.reshape(-1) for tensor in tensors]) / self.size
        distributed.all_reduce(flat)
        for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view_as(tensor))

    def gather(self, own: Any) -> list[Any]:
        everyone = [own] * self.size
        if self.size > 1:
            distributed.all_gather_object(everyone, own)
        return everyone


ALONE = Team()


def local_rank() -> int | None:
    """This process's place on its machine, if `torchrun` started it."""
    return int(os.environ["LOCAL_RANK"]) if "LOCAL_RANK" in os.environ else None


@contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    if local_rank() is None:
        yield ALONE
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group(distributed.get_default_backend_for_device(device))
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
