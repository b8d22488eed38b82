"""The ensemble as one ONNX graph, and back."""

import logging
import warnings

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from tcdetect.errors import BundleError, InputError
from tcdetect.inference.backends.onnx_runtime import INPUT_NAME, OUTPUT_NAME, OnnxRuntime
from tcdetect.inference.bundle import Bundle
from tcdetect.lattice import STRIDE, WINDOW, pixels_spanned
from tcdetect_training.networks.ensemble import Ensemble, TorchBackend
from tcdetect_training.networks.member import HEAD_CHANNELS, CroppedResidual, Member

TOLERANCE = 1e-4
_OPSET = 18
# A member's convolutions, and those that set its four widths.
_LAYERS, _WIDTH_LAYERS = 11, (0, 3, 6, 7)


def export_graph(ensemble: Ensemble) -> bytes:
    """With a free batch size and, if the ensemble is window-exact, a free height and width."""
    exact = ensemble.window_exact
    example = torch.zeros(2, 1, *((pixels_spanned(3), pixels_spanned(4)) if exact else (WINDOW, WINDOW)))
    # The exporter reports on optional packages and on its own deprecations.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            _crop_by_convolution(ensemble.folded()),
            (example,),
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            dynamic_shapes=[dict.fromkeys((0, 2, 3) if exact else (0,), torch.export.Dim.DYNAMIC)],
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    del graph.value_info[:]
    # The exporter's notes hold stack traces, and so the paths of the machine that exported.
    for part in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        part.ClearField("metadata_props")
    if exact:
        _name_axes(graph.input[0], "height", "width")
        _name_axes(graph.output[0], "rows", "columns")
        _match_residual_shapes(graph)
    onnx.checker.check_model(model)
    return model.SerializeToString()


def check_graph(graph: bytes, ensemble: Ensemble, images: np.ndarray) -> float:
    """Raise unless ONNX Runtime agrees with torch on these scaled images, whole and as single windows."""
    session = OnnxRuntime(graph, "cpu")
    height, width = (pixels - pixels % STRIDE for pixels in images.shape[1:])
    reference, differences = TorchBackend(ensemble), []
    whole = images[:1, :height, : max(width - STRIDE, WINDOW)]
    for batch in (
        images[:, :WINDOW, :WINDOW],
        whole if ensemble.window_exact else whole[:, -WINDOW:, -WINDOW:],
    ):
        differences.append(np.abs(session.run(batch) - reference.run(batch)).max())
    worst = float(np.max(differences))
    if not worst <= TOLERANCE:
        raise BundleError(f"ONNX differs from torch by {worst:.2g}; at most {TOLERANCE} is allowed.")
    return worst


def _crop_by_convolution(network: nn.Module) -> nn.Module:
    """ONNX Runtime would unpack and repack its blocked channels around a crop, which costs a sixth more."""
    for block in list(network.modules()):
        if isinstance(block, CroppedResidual):
            centre_tap = nn.Conv2d(block.width, block.width, 3, dilation=2, groups=block.width, bias=False)
            nn.init.dirac_(centre_tap.weight, groups=block.width)
            block.crop = centre_tap.eval()
    return network


def _match_residual_shapes(graph: onnx.GraphProto) -> None:
    """ONNX Runtime folds a sum and its Relu into a convolution only if it knows both terms' shapes agree."""
    widths = {tensor.name: tensor.dims[0] for tensor in graph.initializer if tensor.dims}
    convolved = {node.output[0]: widths.get(node.input[1]) for node in graph.node if node.op_type == "Conv"}
    for index, node in enumerate(graph.node):
        if node.op_type == "Add" and all(map(convolved.get, node.input)):
            for name in node.input:
                shape = ["batch", convolved[name], f"height_{index}", f"width_{index}"]
                graph.value_info.append(
                    onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
                )


def _name_axes(tensor: onnx.ValueInfoProto, vertical: str, horizontal: str) -> None:
    dims = tensor.type.tensor_type.shape.dim
    dims[0].dim_param, dims[2].dim_param, dims[3].dim_param = "batch", vertical, horizontal


def ensemble_of(bundle: Bundle) -> Ensemble:
    """A window-exact bundle in torch, read back from its graph. Batch norm is folded: keep it in `eval`."""
    manifest, layers = bundle.manifest, _convolutions(bundle.graph)
    model, remedy = f"The model {manifest.name}", "Give a window-exact bundle, or leave --from out."
    if not manifest.window_exact:
        raise InputError(f"{model} is not window-exact, so it cannot be fine-tuned. {remedy}")
    try:
        weights = [member.weight for member in manifest.members]
        members = [_member_of(layers[index * _LAYERS :][:_LAYERS]) for index in range(len(weights))]
        ensemble = Ensemble(members, weights, manifest.views, manifest.recipe.get("voting", "soft"))
        check_graph(bundle.graph, ensemble, np.random.default_rng(0).random((1, WINDOW, WINDOW), "f4"))
    except (BundleError, LookupError, RuntimeError, ValueError) as error:
        raise InputError(f"{model} has layers of another layout. {remedy}") from error
    return ensemble


def _convolutions(graph: bytes) -> list[tuple[Tensor, Tensor]]:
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


def _member_of(layers: list[tuple[Tensor, Tensor]]) -> Member:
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
