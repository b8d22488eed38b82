"""The processes that `torchrun` starts to train each member together. Without it there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil

import torch
from torch import distributed

from tcdetect.errors import DeviceError, InputError
from tcdetect.inference.backends.devices import parse_device
from tcdetect_training.recipes import Recipe


@contextmanager
def join_processes(device: str) -> Iterator[torch.device]:
    """Gives this process's own device, for "auto", "cpu", "cuda" or "cuda:N"."""
    (kind, gpu, _), gpus = parse_device(device), torch.cuda.device_count()
    index = (gpu or 0) + int(os.environ.get("LOCAL_RANK", 0))
    on_gpu = kind == "cuda" or (kind == "auto" and gpus > 0)
    # One process on the CPU beside others on GPUs would hang them all.
    if on_gpu and index >= gpus:
        raise DeviceError(
            f"torch sees {gpus} GPUs, so not cuda:{index}. Use --device cpu, or fewer processes."
        )
    own = torch.device("cuda", index) if on_gpu else torch.device("cpu")
    if on_gpu:
        torch.cuda.set_device(own)
    if "LOCAL_RANK" in os.environ:
        distributed.init_process_group(distributed.get_default_backend_for_device(own))
    try:
        yield own
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


def rank_and_size() -> tuple[int, int]:
    """This process's number, from 0, and how many there are."""
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def share_of(recipe: Recipe, processes: int) -> Recipe:
    """The recipe for one process's part of each batch."""
    if recipe.batch_size % (2 * processes):
        raise InputError(
            f"A batch of {recipe.batch_size} cannot be shared among {processes} processes, each half "
            f"positive. Set batch_size to a multiple of {2 * processes}."
        )
    parts = {name: ceil(getattr(recipe, name) / processes) for name in ("batch_size", "wide_crops")}
    return recipe.model_copy(update=parts)
