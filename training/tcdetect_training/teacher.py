"""A bundle whose outputs a smaller network learns to give."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from tcdetect.inference.bundle import Bundle
from tcdetect.inference.session import Session
from tcdetect_training.ensemble import Ensemble
from tcdetect_training.graph import fold_batch_norms
from tcdetect_training.origin import ensemble_of

# Takes (image, 1, y, x) and the training step, and gives the graph's channels.
Teacher = Callable[[Tensor, int], Tensor]


def teacher_of(bundle: Bundle, device: torch.device) -> Teacher:
    return (_one_view_each if bundle.manifest.window_exact else _whole_graph)(bundle, device)


def _one_view_each(bundle: Bundle, device: torch.device) -> Teacher:
    """Members take the views in turn. The loss is linear in its targets, so on average nothing is lost."""
    whole = ensemble_of(bundle)
    fold_batch_norms(whole).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    viewed = [
        [Ensemble([member], [1], [view], whole.voting) for view in whole.views] for member in whole.members
    ]

    def teach(images: Tensor, step: int) -> Tensor:
        scores = [
            views[(step + index) % len(views)](images) * record.weight
            for index, (views, record) in enumerate(zip(viewed, bundle.manifest.members, strict=True))
        ]
        return torch.stack(scores).sum(dim=0)

    return teach


def _whole_graph(bundle: Bundle, device: torch.device) -> Teacher:
    session = Session(bundle.graph, "cpu" if device.type == "cpu" else "auto")
    return lambda images, step: torch.from_numpy(session.run(np.asarray(images[:, 0].cpu()))).to(device)
