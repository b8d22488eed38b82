import contextlib
import itertools
import re

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import torch
from typer.testing import CliRunner

from tcdetect import BundleError, Detector, InputError
from tcdetect.inference.bundle import Bundle, checksum
from tcdetect_training.cli import app
from tcdetect_training.export import bundles
from tcdetect_training.fit.checkpoints import load_members
from tcdetect_training.fit.loop import fit_member
from tcdetect_training.fit.parents import for_fine_tuning
from tcdetect_training.networks.ensemble import Ensemble
from tcdetect_training.networks.graph import check_graph, ensemble_of, export_graph
from tcdetect_training.recipes import Recipe

CPU = torch.device("cpu")
SHORT = Recipe(
    hard_negative_ratios=(0.5,),
    widths=(4, 4, 8, 8),
    steps=12,
    batch_size=8,
    steps_between_sweeps=3,
    steps_between_checkpoints=4,
    bfloat16=False,
    wide_crops=2,
    paste_chance=0.3,
)


def weights_after(samples, run, *interruptions, recipe=SHORT):
    for steps in (*interruptions, None):
        list(itertools.islice(fit_member(samples, recipe, 0, run, CPU), steps))
    return torch.cat([tensor.flatten() for tensor in load_members(run)[0][0].state_dict().values()])


def test_a_resumed_run_equals_an_unbroken_one_and_the_seed_matters(samples, tmp_path):
    unbroken = weights_after(samples, tmp_path / "a")
    assert torch.equal(weights_after(samples, tmp_path / "b", 6, 5), unbroken)
    reseeded = SHORT.model_copy(update={"seed": 1})
    assert not torch.equal(weights_after(samples, tmp_path / "c", recipe=reseeded), unbroken)


def test_a_run_folder_is_never_mixed(samples, tmp_path):
    list(itertools.islice(fit_member(samples, SHORT, 0, tmp_path, CPU), 4))
    with pytest.raises(InputError, match="4 of 12 steps"):
        load_members(tmp_path)
    with pytest.raises(InputError, match=r"other settings \(steps\)"):
        next(fit_member(samples, SHORT.model_copy(update={"steps": 99}), 0, tmp_path, CPU))
    with pytest.raises(InputError, match="other data"):
        next(fit_member(samples[:1], SHORT, 0, tmp_path, CPU))
    (tmp_path / "member-0.pt").write_bytes(b"cut short")
    with pytest.raises(InputError, match="not a readable checkpoint"):
        load_members(tmp_path)


def test_a_misspelt_setting_is_refused(tmp_path):
    (tmp_path / "recipe.toml").write_text("stesp = 5")
    with pytest.raises(InputError, match="stesp"):
        Recipe.read(tmp_path / "recipe.toml")


def train(*commands):
    for command in commands:
        assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    """A folder with prepared data, a run, and the bundle `mine`."""
    folder = tmp_path_factory.mktemp("trained")
    (folder / "short.toml").write_text(
        "hard_negative_ratios = [0.2, 0.5]\nwidths = [4, 8, 8, 8]\nsteps = 80\n"
        "batch_size = 16\nbfloat16 = false"
    )
    with contextlib.chdir(folder):
        train(f"prepare --data {data}", "fit --recipe short.toml", f"export --data {data} --out mine")
    return folder


def test_prepare_fit_and_export_make_a_bundle_that_has_learnt(trained):
    bundle = Bundle.load(trained / "mine")
    detector = Detector.load(bundle, "cpu")
    skill = detector.manifest.validation["drawn-val"]
    assert detector.manifest.name == "mine"
    assert skill["recall_at_threshold"] >= 0.8
    assert skill["precision_at_threshold"] == 1
    assert str(trained).encode() not in bundle.graph
    assert b"tcdetect_training" not in bundle.graph

    members, _ = load_members(trained / "runs" / "ensemble")
    other = Ensemble(members, [1, 0], detector.manifest.views)
    with pytest.raises(BundleError, match="ONNX differs from torch"):
        check_graph(bundle.graph, other, np.random.default_rng(0).random((2, 80, 96), np.float32))


@pytest.mark.parametrize("rate", [0, 1e-3])
def test_fine_tuning_starts_from_the_bundles_own_outputs(trained, tmp_path, monkeypatch, rate):
    monkeypatch.chdir(trained)
    (tmp_path / "tune.toml").write_text(
        f"steps = 3\nbatch_size = 8\nlearning_rate = {rate}\nbfloat16 = false"
    )
    train(f"fit --from mine --recipe {tmp_path}/tune.toml --run {tmp_path}")
    detector = Detector.load("mine", "cpu")
    weights = [member.weight for member in detector.manifest.members]
    tuned = Ensemble(load_members(tmp_path)[0], weights, detector.manifest.views)
    images = torch.rand(2, 1, 72, 80)
    same = np.allclose(tuned(images).detach(), detector.backend.run(images[:, 0].numpy()), atol=1e-4)
    assert same == (rate == 0)


def test_a_bundle_trained_with_winds_gives_them_in_order(trained, samples):
    detector = Detector.load(trained / "mine", "cpu")
    scores = detector.backend.run(np.array(samples[-1].images)).swapaxes(0, 1)
    low, wind, high = (scores[detector.manifest.channels[name]] for name in ("wind_low", "wind", "wind_high"))
    assert ((low >= 0) & (low <= wind) & (wind <= high)).all()
    assert detector.manifest.validation["wide-val"]["wind_storms"] == 1


def test_fine_tuning_says_what_it_changed_and_one_storm_sets_no_threshold(
    trained, samples, data, tmp_path, monkeypatch
):
    monkeypatch.setattr(bundles, "choose_limits", lambda *_: (bundles.PROMISED, []))
    mine, said = Bundle.load(trained / "mine"), []
    settings = {"steps": 2, "batch_size": 8, "views": "single", "member_weights": "plain"}
    recipe, parent = for_fine_tuning(
        mine, Recipe(**settings, bias_blind=True, renormalise=True, wind_weight=0)
    )
    for member in range(2):
        list(fit_member(samples, recipe, member, tmp_path, CPU, parent))
    tuned = bundles.export_bundle(tmp_path, data, "tuned", said.append)
    assert "cyclone_probability: 3 validation images of 1 storms" in said
    assert tuned.manifest.thresholds == mine.manifest.thresholds
    assert re.search(r"wide-val +wind RMSE, kt +[\d.]+ +none", said[-1])

    def moved_by_a_bias(bundle):
        run, images = Detector.load(bundle, "cpu").backend.run, np.array(samples[0].images)
        return abs(run(images + 0.05) - run(images)).max()

    assert moved_by_a_bias(tuned) < 1e-3 < moved_by_a_bias(mine)


def test_fine_tuning_refuses_other_layouts_and_other_starts(trained, samples, tmp_path):
    bundle = Bundle.load(trained / "mine")
    with pytest.raises(InputError, match="the bundle has 2 window_exact members"):
        for_fine_tuning(bundle, SHORT)
    recipe, parent = for_fine_tuning(bundle, Recipe(steps=1, batch_size=4, bfloat16=False))
    list(fit_member(samples, recipe, 0, tmp_path, CPU))
    with pytest.raises(InputError, match="started from other weights"):
        next(fit_member(samples, recipe, 0, tmp_path, CPU, parent))
    manifest = bundle.manifest
    reordered = manifest.model_copy(update={"views": ["transpose"]})
    Bundle(reordered, bundle.graph).save(tmp_path / "other")
    with pytest.raises(InputError, match="another layout"):
        ensemble_of(Bundle.load(tmp_path / "other"))


@pytest.mark.parametrize("window_exact", [True, False])
def test_a_student_comes_to_give_its_teachers_outputs(trained, samples, tmp_path, window_exact):
    """The teacher is made to say no to storms, so that the labels cannot stand in for it."""
    members, recipe = load_members(trained / "runs" / "ensemble")
    for member in members:
        for parameter in member[-1].parameters():
            parameter.data[0] *= -1
    mine = Bundle.load(trained / "mine").manifest
    graph = export_graph(Ensemble(members, [record.weight for record in mine.members], mine.views))
    changes = {"window_exact": window_exact, "sha256": {"model.onnx": checksum(graph)}}
    Bundle(mine.model_copy(update=changes), graph).save(tmp_path / "teacher")
    (tmp_path / "fast.toml").write_text(
        'based_on = "fast"\nsteps = 80\nbatch_size = 16\nbfloat16 = false\nwide_crops = 0\n'
        f"widths = {list(recipe.widths)}\nlearning_rate = {1e-3 if window_exact else 8e-3}"
    )
    with contextlib.chdir(tmp_path):
        train(f"distil --from teacher --recipe fast.toml --prepared {trained}/runs/prepared")
    (student,), made_by = load_members(tmp_path / "runs" / "fast")
    windows = np.array(samples[0].images)
    taught = Detector.load(tmp_path / "teacher", "cpu").backend.run(windows)[:, 0]
    learnt = Ensemble([student], [1], ["identity"])(torch.from_numpy(windows[:, None]))[:, 0].detach()
    assert made_by.views == "single"
    assert taught[:6].max() < 0.5 < taught[6:].min()
    assert np.abs(learnt.numpy() - taught).mean() < 0.15


def test_residual_sums_are_folded_into_convolutions(tmp_path):
    options = ort.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimised.onnx"), 3
    ort.InferenceSession(Bundle.load("fast").graph, options, ["CPUExecutionProvider"])
    nodes = onnx.load(tmp_path / "optimised.onnx").graph.node
    if not any(node.domain == "com.microsoft.nchwc" for node in nodes):
        pytest.skip("ONNX Runtime has no blocked convolutions for this processor")
    kinds = [node.op_type for node in nodes]
    # After the last convolution, the wind has sums of its own.
    assert not {"Add", "Relu"} & set(kinds[: len(kinds) - kinds[::-1].index("Conv")])
