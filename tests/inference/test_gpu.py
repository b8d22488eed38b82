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
from tcdetect.inference.backends import agreement, onnx_runtime
from tcdetect.inference.backends.devices import GPU_TILE, parse_device
from tcdetect.inference.backends.fixed_shapes import FixedShapes, padded_shape
from tcdetect.inference.backends.onnx_runtime import CPU, CUDA
from tcdetect.inference.bundle import Bundle
from tcdetect.lattice import pixels_spanned, scale_olr
from tcdetect_training.networks.graph import ensemble_of

TOLERANCES = {f"cuda{precision}": agreement.TOLERANCES[precision] for precision in ("", "+tf32")}
MODELS = ["ensemble", "fast"]


@pytest.fixture(scope="module")
def stormy():
    return synthetic_field([DrawnStorm(8, 129)], south_north_west_east=(0, 18, 120, 147), steps=3)


@pytest.mark.parametrize(
    "name", ["auto", "auto:1", "cpu", "cpu+bf16", "cuda", "cuda:0", "cuda:12+tf32", "cuda+tf32"]
)
def test_a_device_is_written_as_it_is_read(name):
    assert str(parse_device(name.upper())) == name


@pytest.mark.parametrize("name", ["cpu+tf32", "auto+tf32", "cuda+fp8", "cuda:", "cpu:0"])
def test_other_devices_are_refused(name):
    with pytest.raises(DeviceError, match="Unknown device"):
        parse_device(name)


@given(st.integers(1, 500), st.integers(64, 704), st.integers(64, 2616))
def test_padding_never_cuts_is_done_once_and_stays_within_a_global_field(count, height, width):
    shape = padded_shape(count, height, width)
    assert np.all(np.array(shape) >= (1, height, width))
    assert np.prod(shape) <= 704 * 2616
    assert padded_shape(*shape) == shape


def test_there_are_few_shapes_and_a_global_field_is_one():
    rows, columns = (map(pixels_spanned, range(1, most + 1)) for most in GPU_TILE)
    shapes = {padded_shape(1, height, width) for height, width in itertools.product(rows, columns)}
    assert len(shapes) == 31
    assert (1, 704, 2616) in shapes


def test_patches_take_few_shapes():
    assert len({padded_shape(count, 64, 64) for count in range(1, 500)}) == 4


def test_a_batch_too_large_for_the_device_runs_in_parts(stormy):
    graph, images = Bundle.load("fast").graph, scale_olr(stormy.values)[:, :72, :72].repeat(3, axis=0)
    bound = FixedShapes(lambda: ort.InferenceSession(graph, providers=[CPU]), "cpu", 0)
    np.testing.assert_allclose(bound(images), Detector.load("fast", "cpu").backend.run(images), atol=1e-3)


@pytest.fixture
def gpu_that(monkeypatch):
    """A driver, and a session on which runs go as `run(true_scores)` says."""
    on_cpu = Detector.load("fast", "cpu").backend.run

    def gpu_that(run):
        monkeypatch.setattr(onnx_runtime, "visible_gpus", lambda: 2)
        monkeypatch.setattr(ort, "get_available_providers", lambda: [CUDA, CPU])
        monkeypatch.setattr(ort, "preload_dlls", lambda: None)
        monkeypatch.setattr(onnx_runtime, "FixedShapes", lambda *_: lambda images: run(on_cpu(images)))

    return gpu_that


def failing(message):
    def run(_):
        raise RuntimeError(message)

    return run


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (failing("Failed to load libcudnn.so.9"), "without the cuDNN library"),
        (failing("cudaErrorNoKernelImageForDevice"), "has no kernels"),
        (lambda scores: scores * 0.9, "changed a probability"),
        (lambda scores: scores * np.nan, "changed a probability"),
    ],
)
def test_a_gpu_that_starts_and_cannot_score_is_not_used(gpu_that, run, cause):
    gpu_that(run)
    device = Detector.load("fast", "auto:1").backend.device
    assert (device.name, "GPU 1" in device.cpu_reason, cause in device.cpu_reason) == ("cpu", True, True)
    with pytest.raises(DeviceError, match=f"{cause}.*compute capability"):
        Detector.load("fast", "cuda")


def test_a_gpu_that_agrees_is_used(gpu_that):
    gpu_that(lambda scores: scores)
    assert Detector.load("fast", "auto:1").backend.device.name == "cuda:1"


def test_bound_and_padded_runs_equal_plain_ones_and_start_one_session_a_shape(stormy):
    plain, started = Detector.load("fast", "cpu").backend.run, []

    def start():
        started.append(ort.InferenceSession(Bundle.load("fast").graph, providers=[CPU]))
        return started[-1]

    bound, images = FixedShapes(start, "cpu", 0), scale_olr(stormy.values)
    inputs = [images, images[:, :64, :64], images[1:, 8:120, :96], images[::-1, 40:104, 40:104], images[:1]]
    results = [bound(each) for each in inputs]
    for each, result in zip(inputs, results, strict=True):
        np.testing.assert_allclose(result, plain(each), atol=1e-5, rtol=1e-5)
    assert len(started) == 3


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
