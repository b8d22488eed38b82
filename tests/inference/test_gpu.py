"""The GPU path. All but the last test run its code, or imitate its rounding, on the CPU."""

import itertools

import numpy as np
import onnxruntime as ort
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import Detector, DeviceError
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.inference.backends.devices import GPU_TILE, parse_device
from tcdetect.inference.backends.fixed_shapes import FixedShapes, padded_shape
from tcdetect.inference.backends.onnx_runtime import CPU, CUDA
from tcdetect.inference.bundle import Bundle
from tcdetect.lattice import pixels_spanned, scale_olr
from tcdetect_training.networks.graph import ensemble_of

# Of any probability, as docs/speed.md states them.
TOLERANCES = {"cuda": 1e-4, "cuda+tf32": 1e-2}
MODELS = ["ensemble", "fast"]


@pytest.fixture(scope="module")
def stormy():
    return synthetic_field([DrawnStorm(8, 129)], south_north_west_east=(0, 18, 120, 147), steps=3)


@pytest.mark.parametrize("name", ["auto", "cpu", "cuda", "cuda:0", "cuda:12+tf32", "cuda+tf32"])
def test_a_device_is_written_as_it_is_read(name):
    assert str(parse_device(name.upper())) == name


@pytest.mark.parametrize("name", ["cpu+tf32", "auto+tf32", "cuda+fp8", "cuda:", "cpu:0"])
def test_other_devices_are_refused(name):
    with pytest.raises(DeviceError, match="Unknown device"):
        parse_device(name)


@given(st.integers(1, 500), st.integers(64, 704), st.integers(64, 2616))
def test_padding_never_cuts_and_is_done_once(count, height, width):
    shape = padded_shape(count, height, width)
    assert np.all(np.array(shape) >= (count, height, width))
    assert padded_shape(*shape) == shape


def test_there_are_few_shapes_and_a_global_field_is_one():
    rows, columns = (map(pixels_spanned, range(1, most + 1)) for most in GPU_TILE)
    shapes = {padded_shape(1, height, width) for height, width in itertools.product(rows, columns)}
    assert len(shapes) == 31
    assert (1, 704, 2616) in shapes


def test_bound_and_padded_runs_equal_plain_ones_and_start_one_session_a_shape(stormy):
    plain, started = Detector.load("fast", "cpu").backend.run, []

    def start():
        started.append(ort.InferenceSession(Bundle.load("fast").graph, providers=[CPU]))
        return started[-1]

    bound, images = FixedShapes(start, "cpu", 0), scale_olr(stormy.values)
    inputs = [images, images[:, :64, :64], images[1:, 8:120, :96], images[::-1, 40:104, 40:104], images[:1]]
    results = [bound(each) for each in inputs]
    for each, result in zip(inputs, results, strict=True):
        np.testing.assert_allclose(result, plain(each), atol=1e-5)
    assert len(started) == 4


@pytest.mark.parametrize("model", MODELS)
def test_tf32s_rounding_stays_within_its_tolerance(model, stormy):
    def to_ten_bits(values):
        return ((values.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)

    detector, images = Detector.load(model, "cpu"), scale_olr(stormy.values)
    ensemble = ensemble_of(Bundle.load(model)).folded()
    for layer in ensemble.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.weight.data = to_ten_bits(layer.weight.data)
            layer.register_forward_pre_hook(lambda _, inputs: to_ten_bits(inputs[0]))
    with torch.no_grad():
        difference = ensemble(torch.from_numpy(images[:, None])).numpy() - detector.backend.run(images)
    probabilities = slice(detector.manifest.channels["grade_probability"].stop)
    assert TOLERANCES["cuda"] < np.abs(difference[:, probabilities]).max() < TOLERANCES["cuda+tf32"]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("device", TOLERANCES)
def test_cuda_agrees_with_the_cpu(model, device, stormy):
    if (automatic := Detector.load(model).backend.device).provider != CUDA:
        pytest.skip(f"no GPU: {automatic.cpu_reason}")
    on_gpu, on_cpu = (Detector.load(model, each).detect(stormy) for each in (device, "cpu"))
    for name in ("probability", "cyclone_probability", "grade_probability"):
        np.testing.assert_allclose(on_gpu[name], on_cpu[name], atol=TOLERANCES[device])
