"""What release 0.1.0 stored still opens.

That release wrote `format-1/` from two generated ramps: prepared samples, a run stopped after four of its
eight steps, and the bundle of the same run when finished.
"""

import shutil
from pathlib import Path

import numpy as np
import torch

from tcdetect import Detector
from tcdetect.inference.bundle import Bundle
from tcdetect_training.data.samples import load_prepared
from tcdetect_training.fit.checkpoints import load_checkpoint, load_members
from tcdetect_training.fit.loop import fit_member
from tcdetect_training.fit.parents import for_fine_tuning
from tcdetect_training.networks.ensemble import Ensemble
from tcdetect_training.recipes import Recipe

STORED = Path(__file__).parent / "format-1"


def test_a_stopped_run_resumes_and_ends_where_it_would_have(tmp_path):
    run, samples = shutil.copytree(STORED / "run", tmp_path / "run"), load_prepared(STORED / "prepared")
    recipe = Recipe.model_validate(load_checkpoint(run / "member-0.pt")["recipe"])
    assert [step for step, _ in fit_member(samples, recipe, 0, run, torch.device("cpu"))] == [5, 6, 7, 8]
    images = np.array(samples[0].images)
    resumed = Ensemble(load_members(run)[0], [1], ["identity"])(torch.from_numpy(images[:, None])).detach()
    # Muon works in bfloat16, whose rounding differs between processors.
    np.testing.assert_allclose(
        resumed, Detector.load(STORED / "bundle", "cpu").backend.run(images), atol=0.01
    )


def test_a_bundle_can_still_be_fine_tuned_on_samples_that_know_no_1_minute_wind(tmp_path):
    recipe, parent = for_fine_tuning(Bundle.load(STORED / "bundle"), Recipe(steps=1, batch_size=4))
    list(fit_member(load_prepared(STORED / "prepared"), recipe, 0, tmp_path, torch.device("cpu"), parent))
    assert [(member.widths, member.wind) for member in load_members(tmp_path)[0]] == [((2, 2, 2, 2), False)]


def test_prepared_samples_open_whole():
    (samples,) = load_prepared(STORED / "prepared")
    with np.load(STORED / "prepared" / "drawn-train.npz") as stored:
        np.testing.assert_array_equal(samples.images, stored["images"])
        np.testing.assert_array_equal(samples.negatives, stored["negatives"])
        for name in ("image", "y", "x", "wind"):
            np.testing.assert_array_equal(samples.positives[name], stored["positives"][name])
