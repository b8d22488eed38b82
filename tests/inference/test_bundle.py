import json

import pytest

from tcdetect import BundleError, Detector
from tcdetect.inference.bundle import Bundle, checksum


@pytest.fixture
def folder(tmp_path):
    Bundle.load().save(tmp_path / "copy")
    return tmp_path / "copy"


def edit(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_saved_bundle_loads_the_same(folder):
    assert Bundle.load(folder) == Bundle.load()
    assert sorted(path.name for path in folder.iterdir()) == ["manifest.json", "model.onnx"]


def test_the_shipped_bundle_is_the_published_ensemble(detector):
    manifest = detector.manifest
    assert [member.hard_negative_ratio for member in manifest.members] == [0.05, 0.2, 0.35, 0.5, 0.65]
    assert sum(member.weight for member in manifest.members) == pytest.approx(1)
    assert len(manifest.views) == 5
    assert manifest.validation["nicam-val"]["recall_at_threshold"] == pytest.approx(0.8, abs=0.015)
    assert b".py" not in Bundle.load().graph[:20_000]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.onnx").write_bytes(b"cut"), "does not match its checksum"),
        (lambda folder: (folder / "model.onnx").unlink(), "Cannot read .*model.onnx"),
        (lambda folder: (folder / "manifest.json").unlink(), "Cannot read .*manifest.json"),
        (lambda folder: (folder / "manifest.json").write_text('{"format'), "expected JSON"),
        (lambda folder: (folder / "manifest.json").write_bytes(b"\xff[]"), "expected JSON"),
        (lambda folder: edit(folder, format_version=99), "has format 99"),
        (lambda folder: edit(folder, thresholds={"recall": 7}), "damaged at thresholds.recall"),
        (lambda folder: edit(folder, scaling={"offset": 0, "scale": 1}), "needs .*offset=0"),
    ],
)
def test_damage_is_named(folder, damage, message):
    damage(folder)
    with pytest.raises(BundleError, match=message):
        Detector.load(folder)


def test_a_graph_that_is_not_onnx_is_refused(folder):
    (folder / "model.onnx").write_bytes(b"text")
    edit(folder, sha256={"model.onnx": checksum(b"text")})
    with pytest.raises(BundleError, match="cannot load the model"):
        Detector.load(folder, "cpu")


def test_an_unknown_name_lists_the_shipped_models():
    with pytest.raises(BundleError, match="one of auto, daily, ensemble"):
        Detector.load("ensmble")


def test_a_padded_network_runs_window_by_window_only(folder):
    edit(folder, window_exact=False)
    assert not Detector.load(folder, "cpu").dense
    with pytest.raises(BundleError, match="not window-exact"):
        Detector.load(folder, "cpu", dense=True)
