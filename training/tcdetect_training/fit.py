"""The training loop for one member."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from tcdetect.errors import InputError
from tcdetect.inference.bundle import Bundle
from tcdetect_training.bagging import bag_of
from tcdetect_training.building import build_network
from tcdetect_training.checkpoints import (
    PARENT,
    checkpoint_path,
    load_checkpoint,
    require_recipe,
    samplers_of,
    save_checkpoint,
)
from tcdetect_training.losses import distillation_loss, member_loss, wind_loss, worst_window_loss
from tcdetect_training.networks import Heads, split_heads
from tcdetect_training.optimiser import Optimiser
from tcdetect_training.origin import Origin
from tcdetect_training.published.mobilenet import MobileNet
from tcdetect_training.recipe import Recipe
from tcdetect_training.samples import Samples
from tcdetect_training.sampling import Batch, Sampler
from tcdetect_training.teacher import teacher_of
from tcdetect_training.team import ALONE, Team

# Windows are too small to share among threads.
cv2.setNumThreads(0)


def _learns_wind(files: list[Samples], recipe: Recipe, teacher: Bundle | None) -> bool:
    if recipe.network != "window_exact" or not recipe.wind_weight:
        return False
    if teacher:
        return "wind" in teacher.manifest.outputs
    return any(np.isfinite(file.positives["wind_1min"]).any() for file in files)


def fit_member(
    files: list[Samples],
    recipe: Recipe,
    member: int,
    run: Path,
    device: torch.device,
    origin: Origin | None = None,
    team: Team = ALONE,
    teacher: Bundle | None = None,
) -> Iterator[tuple[int, float]]:
    """Train from the last checkpoint, yielding the steps done and the loss after each step.

    With a `teacher`, the member learns that bundle's outputs instead of the batch's labels.
    """
    teach = teacher_of(teacher, device) if teacher else None
    path, start = checkpoint_path(run, member), 0
    state = load_checkpoint(path) if path.exists() else None
    wind = state["wind"] if state else _learns_wind(files, recipe, teacher)
    torch.manual_seed(recipe.seed * 1000 + member)
    network = build_network(recipe, wind).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if origin:
        network.start_from(origin.members[member])
    # A bundle's norms are folded in, so their statistics must stay as they are.
    live = origin is None or recipe.thaw
    optimiser = Optimiser(network, recipe, member)
    seed = [recipe.seed, member, team.rank] if team.rank else [recipe.seed, member]
    ratio = recipe.hard_negative_ratios[member]
    share = team.share_of(recipe)
    sampler = Sampler(bag_of(files, recipe, member), share, ratio, seed)
    if origin and recipe.thaw:
        windows = np.concatenate([sampler.draw().windows for _ in range(4)])
        network.thaw(torch.from_numpy(windows[:, None]).to(device))
    network.train(live)
    parts = {"network": network, "optimiser": optimiser}
    identity = {
        "recipe": recipe.model_dump(),
        "data": {file.name: [len(file.positives), int(file.negatives.sum())] for file in files},
        "wind": wind,
        "origin": origin.checksum if origin else None,
        "teacher": teacher.fingerprint if teacher else None,
    }

    if state:
        require_recipe(path, state, recipe)
        if state["data"] != identity["data"]:
            raise InputError(f"{path} was trained on other data. Use another run folder.")
        if any(state.get(key) != identity[key] for key in ("origin", "teacher")):
            raise InputError(
                f"{path} started from other weights. Use the same --from, or another run folder."
            )
        for name, part in parts.items():
            part.load_state_dict(state[name])
        if len(samplers := samplers_of(state)) != team.size:
            raise InputError(
                f"{path} was trained by {len(samplers)} processes, not {team.size}. "
                "Resume with as many, or use another run folder."
            )
        sampler.load_state_dict(samplers[team.rank])
        start = state["step"]
    elif recipe.pretrained and isinstance(network, MobileNet):
        network.load_pretrained(recipe.pretrained)

    if origin and not teacher and team.rank == 0:
        origin.bundle.save(run / PARENT)

    def run_on(images: np.ndarray, module: Callable[..., Tensor], *arguments: int) -> Tensor:
        channels_last = torch.from_numpy(images).to(device)[..., None].permute(0, 3, 1, 2)
        with torch.autocast(device.type, torch.bfloat16, enabled=recipe.bfloat16):
            return module(channels_last, *arguments).float()

    def forward(images: np.ndarray) -> Heads:
        return split_heads(run_on(images, network))

    def on_device(values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(device)

    def loss_of(heads: Heads, batch: Batch, step: int) -> Tensor:
        if teach:
            with torch.no_grad():
                taught = run_on(batch.windows, teach, step)
            return distillation_loss(heads, taught, recipe)
        loss = member_loss(heads, *map(on_device, (batch.label, batch.wind, batch.offset)), recipe)
        return loss + recipe.wind_weight * wind_loss(heads, on_device(batch.wind_1min)) if wind else loss

    def probability(heads: Heads) -> np.ndarray:
        return heads.system_logit.detach().sigmoid()[:, 0].cpu().numpy()

    for step in range(start, recipe.steps):
        if step and recipe.steps_between_sweeps and step % recipe.steps_between_sweeps == 0:
            network.eval()
            with torch.no_grad():
                sampler.sweep(lambda images: probability(forward(images)))
            network.train(live)
        # Dropout, RReLU and Shake-Shake then draw alike in a resumed run.
        torch.manual_seed(np.random.SeedSequence([*seed, step]).generate_state(1)[0])
        batch = sampler.draw()
        heads = forward(batch.windows)
        loss = loss_of(heads, batch, step)
        if wide := sampler.draw_wide():
            # Statistics of negatives alone would tell batch norm their class.
            network.eval()
            worst = worst_window_loss(forward(wide.windows), on_device(wide.safe), recipe)
            loss = loss + worst * (share.wide_crops / share.batch_size)
            network.train(live)
        network.zero_grad()
        loss.backward()
        team.average(network)
        if recipe.bias_blind:
            network.blind()
        optimiser.step(step)
        if recipe.bias_blind:
            network.blind()
        sampler.learn(batch, probability(heads).ravel())
        done = step + 1
        if done % recipe.steps_between_checkpoints == 0 or done == recipe.steps:
            # A resumed run starts from a refresh too, so the two draw alike.
            sampler.refresh()
            samplers = team.gather(sampler.state_dict())
            if team.rank == 0:
                states = {name: part.state_dict() for name, part in parts.items()}
                save_checkpoint(path, identity | {"step": done} | states, samplers)
        yield done, loss.item()
