"""A bundle that costs next to nothing and never changes: cold cloud at a window's centre is a storm."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tcdetect.inference.backends.onnx_runtime import INPUT_NAME, OUTPUT_NAME
from tcdetect.inference.bundle import GRAPH_FILE, Bundle, checksum
from tcdetect.inference.manifest import InputLimits, Manifest, OlrStatistics, Thresholds
from tcdetect.lattice import STRIDE, WINDOW
from tcdetect.outputs import Channels


def save_tiny_bundle(folder: Path, cyclone_threshold: float = 0.5, limits: InputLimits | None = None) -> Path:
    side, channels = WINDOW // STRIDE, Channels()
    bell = np.exp(-((np.arange(side) - (side - 1) / 2) ** 2) / 2)
    weights = np.zeros((channels.count, 1, side, side), np.float32)
    bias = np.full(channels.count, -20, np.float32)
    for channel, cloud_needed in ((channels["probability"], 0.25), (channels["cyclone_probability"], 0.7)):
        weights[channel, 0] = 6 * np.outer(bell, bell) / bell.sum() ** 2
        bias[channel] = -6 * cloud_needed
    bias[channels["grade_probability"].start + 1] = 20
    nodes = [
        helper.make_node(
            "AveragePool", [INPUT_NAME], ["cells"], kernel_shape=[STRIDE] * 2, strides=[STRIDE] * 2
        ),
        helper.make_node("Conv", ["cells", "weights", "bias"], ["logits"]),
        helper.make_node("Sigmoid", ["logits"], [OUTPUT_NAME]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(INPUT_NAME, TensorProto.FLOAT, [None, 1, None, None])],
        [helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, [None] * 4)],
        [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(bias, "bias")],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    content = model.SerializeToString()
    manifest = Manifest(
        name="tiny",
        sha256={GRAPH_FILE: checksum(content)},
        window_exact=True,
        members=[],
        views=["identity"],
        thresholds=Thresholds(recall=0.8, probability=0.5, cyclone_probability=cyclone_threshold),
        limits=limits or InputLimits(max_spacing_degrees=0.5, max_averaging_hours=6),
        training_olr=OlrStatistics(mean=250, std=45),
        validation={},
        recipe={},
    )
    Bundle(manifest, content).save(folder)
    return folder
