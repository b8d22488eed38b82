"""The five losses of Zheng et al. (2018), under their protocol and with the split made by storm."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import xarray as xr
from sklearn.model_selection import GroupShuffleSplit

from benchmarks.evidence.study import SEEDS, Study, over_seeds
from benchmarks.pages import table
from tcdetect.fields.patches import open_patches
from tcdetect.grades import GRADES, grade_of
from tcdetect.inference.gaps import fill_windows
from tcdetect.lattice import WINDOW, scale_olr
from tcdetect_training.data.folder import data_files
from tcdetect_training.data.samples import POSITIVE, Samples
from tcdetect_training.networks.member import split_heads
from tcdetect_training.recipes import Recipe

STEPS = 500
PUBLISHED = {"mce": 0.7812, "mse": 0.8200, "ce": 0.8338, "m3ce": 0.8459, "ce_fmce": 0.8678}
# The paper has 4,000 training images and 800 to test.
HELD_OUT = 1 / 6


def losses(study: Study) -> str:
    def accuracies(loss: str, unit: str) -> np.ndarray:
        return np.array(
            [study.kept(f"zheng-{unit}-{loss}-{s}", partial(_accuracy, study, loss, unit, s)) for s in SEEDS]
        )

    rows = []
    for loss, published in PUBLISHED.items():
        cells = [f"`{loss}`", f"{published:.3f}"]
        for unit in ("image", "storm"):
            own = accuracies(loss, unit)
            gain = "" if loss == "ce" else over_seeds((own - accuracies("ce", unit)).tolist())
            cells += [over_seeds(own.tolist()), gain]
        rows.append(cells)
    return table(["Loss", "Paper", "Split by image", "Gain over CE", "Split by storm", "Gain over CE"], rows)


def balanced_split(scenes: pd.DataFrame, unit: str, seed: int) -> list[np.ndarray]:
    """The rows to train on and to test on, each with as many of every `grade` as of its rarest."""
    groups = scenes["storm"] if unit == "storm" else np.arange(len(scenes))
    for split in GroupShuffleSplit(100, test_size=HELD_OUT, random_state=seed).split(scenes, groups=groups):
        parts = [scenes.iloc[rows] for rows in split]
        rarest = [np.bincount(part["grade"], minlength=GRADES).min() for part in parts]
        # A few storms hold most of grade 0, so most splits by storm leave one side short of it.
        if abs(rarest[1] / sum(rarest) - HELD_OUT) < HELD_OUT / 4:
            return [
                part.groupby("grade").sample(count, random_state=seed).index.to_numpy()
                for part, count in zip(parts, rarest, strict=True)
            ]
    raise ValueError(f"no split by {unit} leaves every grade on both sides")


@cache
def _pool(data: Path) -> tuple[np.ndarray, pd.DataFrame]:
    """The training and validation scenes. The test files stay out, since this is trained on."""
    windows, tables = [], []
    for path in data_files(data, "storms", "train") + data_files(data, "storms", "val"):
        with open_patches(path) as patches:
            filled, scorable = fill_windows(np.concatenate(list(patches.batches(256))))
            storm = xr.load_dataset(path, drop_variables="olr")["storm_id"].to_numpy()
            known = scorable & patches.truth["wind"].notna().to_numpy()
            windows.append(scale_olr(filled[known]))
            tables.append(patches.truth.assign(storm=storm)[known])
    scenes = pd.concat(tables, ignore_index=True)
    return np.concatenate(windows), scenes.assign(grade=grade_of(scenes["wind"]))


def _accuracy(study: Study, loss: str, unit: str, seed: int) -> float:
    windows, scenes = _pool(study.data)
    train, test = balanced_split(scenes, unit, seed)
    middle = (WINDOW - 1) / 2
    positives = np.array([(row, middle, middle, scenes["wind"][row], np.nan, 1) for row in train], POSITIVE)
    files = [Samples("pool", windows, positives, np.zeros((len(windows), 1, 1), dtype=bool))]
    changes = {"grade_loss": loss, "seed": seed, "steps": study.steps(STEPS)}
    recipe = Recipe.read("zheng-2018").model_copy(update=changes | {"grades_only": True, "offset_weight": 0})
    grader, _ = study.train(f"zheng-{unit}-{loss}-{seed}", files, recipe)
    with torch.no_grad():
        logits = split_heads(grader(torch.from_numpy(windows[test, None]))).grade_logits
    return float(np.mean(logits.flatten(1).argmax(dim=1).numpy() == scenes["grade"].to_numpy()[test]))
