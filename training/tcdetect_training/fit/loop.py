"""The training loop for one member."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from tcdetect_training.data.batches import Batch, Sampler, WideCrops, bag_of
from tcdetect_training.data.samples import Samples
from tcdetect_training.fit.checkpoints import (
    PARENT,
    checkpoint_path,
    checkpoint_to_resume,
    samplers_of,
    save_checkpoint,
)
from tcdetect_training.fit.losses import distillation_loss, member_loss, wind_loss, worst_window_loss
from tcdetect_training.fit.optimiser import Optimiser
from tcdetect_training.fit.parents import Parent, teacher_of
from tcdetect_training.fit.processes import rank_and_size, share_of
from tcdetect_training.networks.ensemble import channels_last, run_on
from tcdetect_training.networks.member import Heads, split_heads
from tcdetect_training.networks.narrowing import narrowed
from tcdetect_training.networks.published import build_network
from tcdetect_training.recipes import Recipe

# Windows are too small to share among threads.
cv2.setNumThreads(0)
_RENORMALISING_BATCHES, _NARROWING_BATCHES = 4, 32


def fit_member(
    files: list[Samples],
    recipe: Recipe,
    member: int,
    run: Path,
    device: torch.device,
    parent: Parent | None = None,
) -> Iterator[tuple[int, float]]:
    """Train from the last checkpoint, yielding the steps done and the loss after each step.

    Args:
        files: The prepared samples.
        recipe: The run's settings.
        member: Which of the recipe's members to train, counted from 0.
        run: The folder of checkpoints.
        device: Where this process trains.
        parent: The bundle to fine-tune or to distil, if any.
    """
    (rank, size), path = rank_and_size(), checkpoint_path(run, member)
    identity: dict[str, Any] = {
        "recipe": recipe.model_dump(),
        "data": {file.name: [len(file.positives), int(file.negatives.sum())] for file in files},
        **(parent.identity() if parent else {"origin": None, "teacher": None}),
    }
    state = checkpoint_to_resume(path, identity, size) if path.exists() else None
    identity["wind"] = state["wind"] if state else _learns_wind(files, recipe, parent)
    seed, share = [recipe.seed, member, rank] if rank else [recipe.seed, member], share_of(recipe, size)
    sampler = Sampler(bag_of(files, recipe, member), share, recipe.hard_negative_ratios[member], seed)

    torch.manual_seed(recipe.seed * 1000 + member)
    network: Any = channels_last(build_network(recipe, identity["wind"]), device)
    if parent and parent.members:
        origin = parent.members[member]
        if origin.widths != recipe.widths:
            origin = narrowed(origin, recipe.widths, _windows(sampler, _NARROWING_BATCHES))
        network.start_from(origin)
        if recipe.renormalise:
            network.renormalise(_windows(sampler, _RENORMALISING_BATCHES).to(device), recipe.bias_blind)
    elif recipe.pretrained and not state:
        network.load_pretrained(recipe.pretrained)
    parts = {"network": network, "optimiser": (optimiser := Optimiser(network, recipe, member))}
    if state:
        for name, part in parts.items():
            part.load_state_dict(state[name])
        sampler.load_state_dict(samplers_of(state)[rank])
    if parent and not parent.teaches and rank == 0:
        parent.bundle.save(run / PARENT)

    objective = _Objective(network, share, parent, member)
    shared = DistributedDataParallel(objective) if size > 1 else objective
    for step in range(state["step"] if state else 0, recipe.steps):
        if step and recipe.steps_between_sweeps and step % recipe.steps_between_sweeps == 0:
            sampler.sweep(objective.probability)
        # Dropout, RReLU and Shake-Shake then draw alike in a resumed run.
        torch.manual_seed(np.random.SeedSequence([*seed, step]).generate_state(1)[0])
        batch = sampler.draw()
        loss, probability = shared(batch, sampler.draw_wide(), step)
        network.zero_grad()
        loss.backward()
        optimiser.step(step)
        sampler.learn(batch, probability)
        if (done := step + 1) % recipe.steps_between_checkpoints == 0 or done == recipe.steps:
            # A resumed run starts from a refresh too, so the two draw alike.
            sampler.refresh()
            samplers = [sampler.state_dict()] * size
            if size > 1:
                distributed.all_gather_object(samplers, samplers[rank])
            if rank == 0:
                states = {name: part.state_dict() for name, part in parts.items()}
                save_checkpoint(path, identity | {"step": done} | states, samplers)
        yield done, loss.item()


def _windows(sampler: Sampler, batches: int) -> Tensor:
    return torch.from_numpy(np.concatenate([sampler.draw().windows for _ in range(batches)])[:, None])


def _learns_wind(files: list[Samples], recipe: Recipe, parent: Parent | None) -> bool:
    if recipe.network != "window_exact" or not recipe.wind_weight:
        return False
    if parent and parent.teaches:
        return "wind" in parent.bundle.manifest.outputs
    return any(np.isfinite(file.positives["wind_1min"]).any() for file in files)


class _Objective(nn.Module):
    """A whole step's loss in one call, which is what `DistributedDataParallel` expects."""

    def __init__(self, network: nn.Module, recipe: Recipe, parent: Parent | None, member: int) -> None:
        super().__init__()
        self.network, self._recipe, self._device = network, recipe, next(network.parameters()).device
        # A bundle's norms are folded in, so their statistics must stay as they are.
        self._live_norms = not (parent and parent.members)
        self._teach = None
        if parent and parent.teaches:
            # Students that all learnt the whole bundle would make the same mistakes.
            own = member if len(recipe.hard_negative_ratios) > 1 else None
            self._teach = teacher_of(parent.bundle, self._device, recipe.bfloat16, own)

    def forward(self, batch: Batch, wide: WideCrops | None, step: int) -> tuple[Tensor, np.ndarray]:
        recipe, heads = self._recipe, self._heads(batch.windows, self._live_norms)
        if self._teach:
            loss = distillation_loss(heads, self._teach(batch.windows, step), recipe)
        else:
            label, wind, offset = map(self._tensor, (batch.label, batch.wind, batch.offset))
            loss = member_loss(heads, label, wind, offset, recipe)
            if heads.winds.shape[1]:
                loss = loss + recipe.wind_weight * wind_loss(heads, self._tensor(batch.wind_1min))
        if wide:
            # Statistics of negatives alone would tell batch norm their class.
            on_crops = self._heads(wide.windows, False)
            more = worst_window_loss(on_crops, self._tensor(wide.safe), recipe)
            if self._teach and recipe.wide_crops_taught:
                taught = distillation_loss(on_crops, self._teach(wide.windows, step), recipe)
                more = more.lerp(taught, recipe.wide_crops_taught)
            loss = loss + more * (recipe.wide_crops / recipe.batch_size)
        return loss, heads.system_logit.detach().sigmoid().cpu().numpy().ravel()

    @torch.no_grad()
    def probability(self, images: np.ndarray) -> np.ndarray:
        return self._heads(images, False).system_logit.sigmoid()[:, 0].cpu().numpy()

    def _heads(self, images: np.ndarray, training: bool) -> Heads:
        return split_heads(run_on(self.network.train(training), images, self._recipe.bfloat16))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self._device)
