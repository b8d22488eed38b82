import os
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from tcdetect import Detector, DeviceError, InputError, batch, find_detections, open_field
from tcdetect.cli import app
from tcdetect.inference.backends.agreement import TOLERANCES
from tcdetect.lattice import STRIDE_DEGREES

START_OPENVINO = """
import sys

events = []
sys.addaudithook(lambda event, _: event.startswith(("socket.", "urllib.")) and events.append(event))
from tcdetect.inference.backends.openvino import _without_telemetry

_without_telemetry().Core().available_devices
print(events, [name for name in sys.modules if "telemetry" in name and "openvino" in name])
"""


@pytest.fixture(scope="module")
def rounding():
    try:
        return Detector.load("fast", "cpu+bf16")
    except DeviceError as error:
        pytest.skip(str(error))


def test_bfloat16_finds_the_same_cyclones_and_is_recorded(rounding, demo_file):
    with open_field(demo_file) as field:
        rounded, exact = rounding.detect(field), Detector.load("fast", "auto").detect(field)
    assert (rounded.attrs["precision"], exact.attrs["precision"]) == ("bf16", "float32")
    assert 0 < abs(rounded["probability"] - exact["probability"]).max() < TOLERANCES["+bf16"]
    found = [
        find_detections(maps).sort_values(["time", "lon"]).query("stage == 'cyclone'")
        for maps in (rounded, exact)
    ]
    moved = abs(np.subtract(*(each[["lat", "lon"]].to_numpy() for each in found)))
    # A storm's map is flat on top, so now and then rounding makes another cell its peak.
    assert len(moved) == 8 and np.median(moved) < 0.02 and moved.max() < STRIDE_DEGREES / 2


def test_a_folder_never_mixes_precisions(rounding, demo_file, tmp_path):
    batch.score(demo_file, tmp_path / "run", model="fast", device="cpu+bf16", workers=1)
    with pytest.raises(InputError, match="in bf16, not float32"):
        batch.score(demo_file, tmp_path / "run", model="fast", device="cpu", workers=1)


def test_openvino_starts_without_its_telemetry(tmp_path):
    # OpenVINO turns its telemetry off by itself where CI is set.
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | {
        "HOME": str(tmp_path)
    }
    done = subprocess.run(
        [sys.executable, "-c", START_OPENVINO], env=environment, capture_output=True, text=True
    )
    assert done.stdout.strip() == "[] []", done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_device_is_checked_against_the_cpu(monkeypatch):
    command = ["check-device", "--device", "cpu", "--model", "fast"]
    result = CliRunner().invoke(app, command)
    assert (result.exit_code, "ms a global field" in result.output) == (0, True)
    monkeypatch.setitem(TOLERANCES, "", -1)
    assert CliRunner().invoke(app, command).exit_code == 1


def test_every_view_has_its_activations_folded_into_convolutions(rounding):
    compiled = Detector.load("ensemble", "cpu+bf16").backend._request.get_compiled_model()
    layers = [node.get_rt_info() for node in compiled.get_runtime_model().get_ops()]
    with_relu = [layer for layer in layers if "node_relu" in layer["originalLayersNames"].astype(str)]
    assert {layer["layerType"].astype(str) for layer in with_relu} == {"Convolution"}
