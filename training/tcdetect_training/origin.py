"""The members of a bundle, read back from its ONNX graph to be fine-tuned."""

from dataclasses import dataclass

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from tcdetect.errors import BundleError, InputError
from tcdetect.inference.bundle import GRAPH_FILE, Bundle
from tcdetect.inference.manifest import Manifest
from tcdetect.lattice import WINDOW
from tcdetect_training.ensemble import Ensemble
from tcdetect_training.graph import check_graph
from tcdetect_training.networks import HEAD_CHANNELS, Member
from tcdetect_training.recipe import Recipe

Convolution = tuple[Tensor, Tensor]

# Which of a member's convolutions set its four widths.
_WIDTH_LAYERS = (0, 3, 6, 7)
_LAYERS = 11
_REMEDY = "Give a bundle of window-exact members made by `tcdetect-train export`, or leave --from out."


@dataclass(frozen=True)
class Origin:
    """Where fine-tuning starts. The members give the bundle's outputs only in `eval` mode."""

    bundle: Bundle
    members: list[Member]

    @classmethod
    def read(cls, model: str) -> "Origin":
        return cls.of(Bundle.load(model))

    @classmethod
    def of(cls, bundle: Bundle) -> "Origin":
        manifest, model = bundle.manifest, bundle.manifest.name
        if not manifest.window_exact:
            raise InputError(f"The model {model} is not window-exact, so it cannot be fine-tuned. {_REMEDY}")
        layers = _convolutions(bundle.graph)
        try:
            starts = range(0, len(manifest.members) * _LAYERS, _LAYERS)
            members = [_member_of(layers[start : start + _LAYERS]) for start in starts]
            ensemble = _joined(members, manifest)
            check_graph(bundle.graph, ensemble, np.random.default_rng(0).random((1, WINDOW, WINDOW), "f4"))
        except (BundleError, LookupError, RuntimeError, ValueError) as error:
            raise InputError(f"The model {model} has layers of another layout. {_REMEDY}") from error
        return cls(bundle, members)

    @property
    def checksum(self) -> str:
        return self.bundle.manifest.sha256[GRAPH_FILE]

    def fitted(self, recipe: Recipe) -> Recipe:
        """The recipe, with the bundle's widths, members and voting wherever it names none."""
        ratios = tuple(member.hard_negative_ratio for member in self.bundle.manifest.members)
        inherited = {"widths": self.members[0].widths, "hard_negative_ratios": ratios}
        kept = self.bundle.manifest.recipe
        inherited |= {
            name: kept[name] for name in ("views", "member_weights", "voting", "bias_blind") if name in kept
        }
        recipe = recipe.model_copy(
            update={k: v for k, v in inherited.items() if k not in recipe.model_fields_set}
        )
        found = f"{len(recipe.hard_negative_ratios)} {recipe.network} members of widths {recipe.widths}"
        expected = f"{len(ratios)} window_exact members of widths {inherited['widths']}"
        if found != expected:
            raise InputError(f"The recipe has {found}; the bundle has {expected}. Leave those settings out.")
        return recipe


def ensemble_of(bundle: Bundle) -> Ensemble:
    """A window-exact bundle in torch."""
    return _joined(Origin.of(bundle).members, bundle.manifest)


def _joined(members: list[Member], manifest: Manifest) -> Ensemble:
    weights = [member.weight for member in manifest.members]
    return Ensemble(members, weights, manifest.views, manifest.recipe.get("voting", "soft"))


def student_of(teacher: Bundle, recipe: Recipe) -> tuple[Recipe, Origin | None]:
    """A student starts as its teacher's heaviest member, unless their layouts differ."""
    if len(recipe.hard_negative_ratios) != 1:
        raise InputError(
            f"The recipe has {len(recipe.hard_negative_ratios)} members; a student is one. "
            'Start it with based_on = "fast".'
        )
    if not teacher.manifest.window_exact or recipe.network != "window_exact":
        return recipe, None
    weights = [member.weight for member in teacher.manifest.members]
    heaviest = Origin.of(teacher).members[int(np.argmax(weights))]
    if "widths" in recipe.model_fields_set and recipe.widths != heaviest.widths:
        return recipe, None
    return recipe.model_copy(update={"widths": heaviest.widths}), Origin(teacher, [heaviest])


def _convolutions(graph: bytes) -> list[Convolution]:
    """Kernels and biases in the order in which they first run, without the dilated ones that only crop."""
    model = onnx.load_from_string(graph).graph
    stored = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in model.initializer}
    layers = {}
    for node in model.node:
        dilated = any(field.name == "dilations" and max(field.ints) > 1 for field in node.attribute)
        if node.op_type == "Conv" and not dilated and node.input[1] in stored:
            # The exporter drops a bias of zeros.
            kernel, *bias = (stored[name] for name in node.input[1:] if name in stored)
            layers[node.input[1]] = (kernel, bias[0] if bias else torch.zeros(len(kernel)))
    return list(layers.values())


def _member_of(layers: list[Convolution]) -> Member:
    """The graph has batch norm folded in, so here each norm only adds its convolution's bias."""
    fine, middle, coarse, head = (len(layers[index][0]) for index in _WIDTH_LAYERS)
    member = Member((fine, middle, coarse, head), wind=len(layers[-1][0]) > sum(HEAD_CHANNELS)).eval()
    convolutions = [layer for layer in member.modules() if isinstance(layer, nn.Conv2d)]
    norms = [layer for layer in member.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.running_var = torch.full((norm.num_features,), 1 - norm.eps)
    with torch.no_grad():
        for conv, biased, (kernel, bias) in zip(
            convolutions, [*norms, convolutions[-1]], layers, strict=True
        ):
            conv.weight.copy_(kernel)
            biased.get_parameter("bias").copy_(bias)
    return member
