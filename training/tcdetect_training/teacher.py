"""A bundle whose outputs a smaller network learns to give."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from tcdetect.inference.bundle import Bundle
from tcdetect.inference.session import Session
from tcdetect_training.ensemble import Ensemble
from tcdetect_training.graph import fold_batch_norms
from tcdetect_training.origin import Origin

# Takes (image, 1, y, x) and the training step, and gives the graph's channels.
Teacher = Callable[[Tensor, int], Tensor]


def teacher_of(bundle: Bundle, device: torch.device) -> Teacher:
    return (_one_view_each if bundle.manifest.window_exact else _whole_graph)(bundle, device)


def _one_view_each(bundle: Bundle, device: torch.device) -> Teacher:
    """Members take the views in turn. The loss is linear in its targets, so on average nothing is lost."""
    manifest = bundle.manifest
    views, voting = manifest.views, manifest.recipe.get("voting", "soft")
    members = [
        fold_batch_norms(member).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for member in Origin.of(bundle).members
    ]

    def teach(images: Tensor, step: int) -> Tensor:
        scores = [
            Ensemble([member], [1], [views[(step + index) % len(views)]], voting)(images) * record.weight
            for index, (member, record) in enumerate(zip(members, manifest.members, strict=True))
        ]
        return torch.stack(scores).sum(dim=0)

    return teach


def _whole_graph(bundle: Bundle, device: torch.device) -> Teacher:
    session = Session(bundle.graph, "cpu" if device.type == "cpu" else "auto")
    return lambda images, step: torch.from_numpy(session.run(np.asarray(images[:, 0].cpu()))).to(device)
