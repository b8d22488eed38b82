"""A member's training state on disk."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from tcdetect.errors import InputError
from tcdetect.files import atomic_path
from tcdetect_training.networks.published import build_network
from tcdetect_training.recipes import Recipe

# Format 1 has no wind.
FORMAT_VERSION = 2
# The folder in which a run keeps the bundle that it fine-tunes.
PARENT = "parent"


def checkpoint_path(run: Path, member: int) -> Path:
    """Of a member, counted from 0, in the `run` folder."""
    return run / f"member-{member}.pt"


def save_checkpoint(path: Path, state: dict[str, Any], samplers: list[dict[str, Any]]) -> None:
    """Write the `state` atomically, with each process's sampler."""
    first, *others = (
        sampler | {"hardness": [torch.from_numpy(h) for h in sampler["hardness"]]} for sampler in samplers
    )
    with atomic_path(path) as scratch:
        torch.save(
            state | {"format_version": FORMAT_VERSION, "sampler": first, "other_samplers": others}, scratch
        )


def load_checkpoint(path: Path) -> dict[str, Any]:
    """The state in a file of any format so far, on the CPU."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Run `tcdetect-train fit` first.") from None
    except Exception as error:  # torch raises a different class for each kind of damage
        raise InputError(f"{path} is not a readable checkpoint. Delete it and fit again.") from error
    if state.get("format_version") not in (1, FORMAT_VERSION):
        raise InputError(
            f"{path} has checkpoint format {state.get('format_version')}; expected {FORMAT_VERSION}. "
            "Upgrade tcdetect."
        )
    for sampler in samplers_of(state):
        sampler["hardness"] = [np.array(hardness.numpy()) for hardness in sampler["hardness"]]
    return {"wind": False} | state


def samplers_of(state: dict[str, Any]) -> list[dict[str, Any]]:
    """One for each process that trained the member."""
    return [state["sampler"], *state.get("other_samplers", [])]


def load_members(run: Path) -> tuple[list[torch.nn.Module], Recipe]:
    """Every finished member of a run, ready for inference."""
    recipe = Recipe.model_validate(load_checkpoint(checkpoint_path(run, 0))["recipe"])
    members = []
    for index in range(len(recipe.hard_negative_ratios)):
        path = checkpoint_path(run, index)
        state = load_checkpoint(path)
        _require_recipe(path, state, recipe)
        if state["step"] < recipe.steps:
            raise InputError(
                f"{path} has had {state['step']} of {recipe.steps} steps. Run `tcdetect-train fit` to finish."
            )
        member = build_network(recipe, state["wind"])
        member.load_state_dict(state["network"])
        members.append(member.eval())
    return members, recipe


def checkpoint_to_resume(path: Path, identity: dict[str, Any], processes: int) -> dict[str, Any]:
    """Refuses one with another recipe, data or parent than the `identity`'s, or other processes."""
    state = load_checkpoint(path)
    _require_recipe(path, state, Recipe.model_validate(identity["recipe"]))
    if state["data"] != identity["data"]:
        raise InputError(f"{path} was trained on other data. Use another run folder.")
    if any(state.get(key) != identity[key] for key in ("origin", "teacher")):
        raise InputError(f"{path} started from other weights. Use the same --from, or another run folder.")
    if (count := len(samplers_of(state))) != processes:
        raise InputError(
            f"{path} was trained by {count} processes, not {processes}. "
            "Resume with as many, or use another run folder."
        )
    return state


def _require_recipe(path: Path, state: dict[str, Any], recipe: Recipe) -> None:
    stored = Recipe.model_validate(state["recipe"])
    changed = [name for name, value in recipe if getattr(stored, name) != value]
    if changed:
        raise InputError(
            f"{path} was trained with other settings ({', '.join(changed)}). "
            "Use the same recipe, or another run folder."
        )
