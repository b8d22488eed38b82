"""Learning from a bundle: fine-tuning its members, or distilling its outputs into cheaper ones."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tcdetect.errors import InputError
from tcdetect.inference.backends.onnx_runtime import OnnxRuntime
from tcdetect.inference.bundle import GRAPH_FILE, Bundle
from tcdetect_training.networks.ensemble import Ensemble, channels_last, run_on
from tcdetect_training.networks.graph import ensemble_of
from tcdetect_training.networks.narrowing import can_narrow
from tcdetect_training.recipes import Recipe

_INHERITED = ("views", "member_weights", "voting", "bias_blind")


class Parent(NamedTuple):
    """The bundle that a run learns from, and the members that the run's own start as, if any."""

    bundle: Bundle
    members: Sequence[Any]
    teaches: bool  # the run learns the bundle's outputs instead of the labels

    def identity(self) -> dict[str, str | None]:
        """What a checkpoint records, so that it resumes only from the same parent."""
        return {
            "origin": self.bundle.manifest.sha256[GRAPH_FILE] if self.members else None,
            "teacher": self.bundle.fingerprint if self.teaches else None,
        }


def for_fine_tuning(bundle: Bundle, recipe: Recipe) -> tuple[Recipe, Parent]:
    """The recipe, with the bundle's widths, members, views and voting wherever it names none."""
    kept, manifest = slice(recipe.members_kept or None), bundle.manifest
    members = list(ensemble_of(bundle).members)[kept]
    ratios = tuple(member.hard_negative_ratio for member in manifest.members[kept])
    inherited = {"widths": members[0].widths, "hard_negative_ratios": ratios}
    inherited |= {name: manifest.recipe[name] for name in _INHERITED if name in manifest.recipe}
    recipe = _inheriting(recipe, inherited)
    found = f"{len(recipe.hard_negative_ratios)} {recipe.network} members of widths {recipe.widths}"
    expected = f"{len(ratios)} window_exact members of widths {inherited['widths']}"
    if found != expected:
        raise InputError(f"The recipe has {found}; the bundle has {expected}. Leave those settings out.")
    return recipe, Parent(bundle, members, teaches=False)


def for_distilling(teacher: Bundle, recipe: Recipe) -> tuple[Recipe, Parent]:
    """A lone student starts as its teacher's heaviest member, and several as one member each.

    A student whose layout cannot be made from that member's starts from nothing.
    """
    students, manifest = len(recipe.hard_negative_ratios), teacher.manifest
    if students != 1 and not (manifest.window_exact and students == len(manifest.members)):
        raise InputError(
            f"The recipe has {students} members; a student is one, or one for each member of a window-exact "
            'teacher. Start it with based_on = "fast".'
        )
    members: list[Any] = []
    if manifest.window_exact and recipe.network == "window_exact":
        ensemble = ensemble_of(teacher)
        members = (
            [ensemble.members[int(np.argmax(ensemble.weights))]] if students == 1 else [*ensemble.members]
        )
        blind = manifest.recipe.get("bias_blind", False)
        recipe = _inheriting(recipe, {"widths": members[0].widths, "bias_blind": blind})
        members = members if can_narrow(members[0].widths, recipe.widths) else []
    return recipe, Parent(teacher, members, teaches=True)


def _inheriting(recipe: Recipe, settings: dict[str, Any]) -> Recipe:
    return recipe.model_copy(update={k: v for k, v in settings.items() if k not in recipe.model_fields_set})


def teacher_of(
    bundle: Bundle, device: torch.device, bfloat16: bool, only_member: int | None = None
) -> Callable[[np.ndarray, int], Tensor]:
    """A function from a batch's windows and the step's number to the bundle's channels, or one member's.

    Members take the views in turn. The loss is nearly linear in its targets, so on average little is lost.
    """
    if not bundle.manifest.window_exact:
        session = OnnxRuntime(bundle.graph, "cpu" if device.type == "cpu" else "auto")
        return lambda windows, step: torch.from_numpy(session.run(windows)).to(device)
    whole = ensemble_of(bundle).folded().requires_grad_(False)
    if only_member is not None:
        whole = Ensemble([whole.members[only_member]], [1], whole.views, whole.voting)
    channels_last(whole, device)

    def teach(windows: np.ndarray, step: int) -> Tensor:
        views = (whole.views[turn % len(whole.views)] for turn in count(step))
        alone = (Ensemble([member], [1], [next(views)], whole.voting) for member in whole.members)
        scores = [
            run_on(each, windows, bfloat16) * weight
            for each, weight in zip(alone, whole.weights, strict=True)
        ]
        return torch.stack(scores).sum(dim=0)

    return teach
