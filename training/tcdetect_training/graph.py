"""The ensemble as one ONNX graph with a free batch size and, if it is window-exact, height and width."""

import copy
import logging
import warnings

import numpy as np
import onnx
import torch
from torch import nn

from tcdetect.errors import BundleError
from tcdetect.inference.session import INPUT_NAME, OUTPUT_NAME, Session
from tcdetect.lattice import STRIDE, WINDOW, pixels_spanned
from tcdetect_training.ensemble import Ensemble
from tcdetect_training.networks import CroppedResidual

TOLERANCE = 1e-4
_OPSET = 18


def export_graph(ensemble: Ensemble) -> bytes:
    exact = ensemble.window_exact
    example = torch.zeros(2, 1, *((pixels_spanned(3), pixels_spanned(4)) if exact else (WINDOW, WINDOW)))
    # The exporter reports on optional packages and on its own deprecations.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            _crop_by_convolution(fold_batch_norms(copy.deepcopy(ensemble).eval())),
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
    session = Session(graph, "cpu")
    height, width = (pixels - pixels % STRIDE for pixels in images.shape[1:])
    differences = []
    whole = images[:1, :height, : max(width - STRIDE, WINDOW)]
    for batch in (
        images[:, :WINDOW, :WINDOW],
        whole if ensemble.window_exact else whole[:, -WINDOW:, -WINDOW:],
    ):
        with torch.no_grad():
            expected = ensemble.eval()(torch.from_numpy(batch[:, None].copy())).numpy()
        differences.append(np.abs(session.run(batch) - expected).max())
    worst = float(np.max(differences))
    if not worst <= TOLERANCE:
        raise BundleError(f"ONNX differs from torch by {worst:.2g}; at most {TOLERANCE} is allowed.")
    return worst


def fold_batch_norms(network: nn.Module) -> nn.Module:
    """Left to the exporter, folding would store each member's weights once for every view."""
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential):
            for index, (conv, norm) in enumerate(zip(list(block), list(block)[1:], strict=False)):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    block[index], block[index + 1] = nn.utils.fuse_conv_bn_eval(conv, norm), nn.Identity()
    return network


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
