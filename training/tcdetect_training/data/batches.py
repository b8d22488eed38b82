"""Half-positive batches, in which a share of the negatives are the ones that the member gets wrong."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates

from tcdetect.errors import InputError
from tcdetect.lattice import STRIDE, WINDOW, windows_within
from tcdetect_training.data.augmentation import cut, faded, pasted, placement, vary_look
from tcdetect_training.data.samples import Samples
from tcdetect_training.recipes import Recipe

# A storm's nearest window may be off the field's edge.
FAR_SHIFT_PIXELS = 14
_MIDDLE = (WINDOW - 1) / 2
_LEAST_HARDNESS = 1e-4
_SWEEP_SHARE = 0.35
_SWEEP_PIXELS = 200_000


class Batch(NamedTuple):
    """One step's windows and their truth: winds in knots, and offsets in pixels north and east."""

    windows: np.ndarray  # (batch, 64, 64): the positives, then the negatives
    label: np.ndarray  # this, the winds and the offset are NaN where they teach nothing
    wind: np.ndarray
    wind_1min: np.ndarray
    offset: np.ndarray
    negatives: list[tuple[int, int]]  # the file and flat window index of each negative


class WideCrops(NamedTuple):
    """Crops of several windows each, around hard negatives."""

    windows: np.ndarray  # (crop, y, x)
    safe: np.ndarray  # (crop, row, column): True where a window is a safe negative


class Sampler:
    """Draws one member's batches. `hard_ratio` is the share of negatives that are drawn by their hardness."""

    def __init__(self, files: list[Samples], recipe: Recipe, hard_ratio: float, seed: list[int]) -> None:
        self._files, self._recipe, self._hard_ratio = files, recipe, hard_ratio
        self._rng = np.random.default_rng(seed)
        self._safe = [np.flatnonzero(file.negatives) for file in files]
        self._positive_chances = _chances(files, [len(f.positives) for f in files], recipe.positive_shares)
        self._negative_chances = (
            np.zeros(len(files))
            if recipe.grades_only
            else _chances(files, [len(safe) for safe in self._safe], recipe.negative_shares)
        )
        self._wide = np.array([file.negatives[0].size > 1 for file in files])
        self._hardness = [file.negatives * np.float32(_LEAST_HARDNESS) for file in files]
        self.refresh()

    def refresh(self) -> None:
        """Make what has been learnt about hardness count in the next draws."""
        self._cumulative = [hardness.cumsum(dtype=np.float64) for hardness in self._hardness]

    def draw(self) -> Batch:
        """The next batch, augmented."""
        rng, size = self._rng, self._recipe.batch_size
        positives = size if self._recipe.grades_only else size // 2
        windows = np.empty((size, WINDOW, WINDOW), dtype=np.float32)
        wind, wind_1min = np.full((2, size), np.nan, dtype=np.float32)
        offset = np.full((size, 2), np.nan, dtype=np.float32)
        label = np.zeros(size, dtype=np.float32)
        for slot, index in enumerate(rng.choice(len(self._files), positives, p=self._positive_chances)):
            file = self._files[index]
            positive = file.positives[rng.integers(len(file.positives))].item()
            image, y, x, wind[slot], wind_1min[slot], label[slot] = positive
            shift = self._shift(room=min(file.images.shape[1:]) - WINDOW)
            windows[slot] = self._window(file.images[image], y, x, shift)
            # Patches have no wind, and no exact centre either.
            if np.isfinite(wind[slot]):
                offset[slot] = shift
                if self._recipe.fade_chance and rng.random() < self._recipe.fade_chance:
                    windows[slot] = faded(windows[slot], rng)
                    label[slot], wind[slot], wind_1min[slot], offset[slot] = 0, np.nan, np.nan, np.nan
        if self._recipe.grades_only:
            return Batch(windows, label, wind, wind_1min, offset, [])
        sources = rng.choice(len(self._files), size - positives, p=self._negative_chances)
        negatives = [(index, self._pick_negative(index)) for index in sources]
        for slot, (index, window) in enumerate(negatives, start=positives):
            file = self._files[index]
            image, y, x = file.place_of(window)
            windows[slot] = self._window(file.images[image], y, x, self._shift(room=0))
        batch = Batch(windows, label, wind, wind_1min, offset, negatives)
        return _mixed_up(batch, self._recipe.mixup_alpha, rng) if self._recipe.mixup_alpha else batch

    def draw_wide(self) -> WideCrops | None:
        """Crops around hard negatives. On a field, any of their windows could raise the false alarm."""
        recipe, rng, side = self._recipe, self._rng, self._recipe.wide_crop_pixels
        chances = self._negative_chances * self._wide
        if not (recipe.wide_crops and chances.any()):
            return None
        centres = np.indices([windows_within(side)] * 2)[::-1] * STRIDE + _MIDDLE
        images, safe = [], []
        for index in rng.choice(len(self._files), recipe.wide_crops, p=chances / chances.sum()):
            file = self._files[index]
            image, y, x = file.place_of(self._pick_hard(index))
            matrix = placement(y, x, self._shift(room=0), recipe, rng, side)
            images.append(vary_look(cut(file.images[image], matrix, side), recipe, rng))
            shown = np.tensordot(matrix[:, :2], centres, 1) + matrix[:, 2, None, None]
            cells = np.rint((shown[::-1] - _MIDDLE) / STRIDE)
            safe.append(map_coordinates(file.negatives[image], cells, order=0))
        return WideCrops(np.stack(images), np.stack(safe))

    def learn(self, batch: Batch, probability: np.ndarray) -> None:
        """Misclassified negatives become more likely, the more so the worse their batch did."""
        error_rate = np.mean(((probability >= 0.5) != (batch.label >= 0.5)) & np.isfinite(batch.label))
        scores = probability[len(probability) - len(batch.negatives) :]
        for (index, window), score in zip(batch.negatives, scores, strict=True):
            hardness = self._hardness[index].reshape(-1)
            hardness[window] = (hardness[window] + score + (score >= 0.5) * error_rate) / 2

    def sweep(self, score: Callable[[np.ndarray], np.ndarray]) -> None:
        """Score a share of the images in dense passes; batches alone meet few of the rare hard negatives."""
        for file, hardness, chance in zip(self._files, self._hardness, self._negative_chances, strict=True):
            chosen = self._rng.random(len(file.images)) < _SWEEP_SHARE
            useful = np.flatnonzero(chosen & file.negatives.any(axis=(1, 2)))
            if chance == 0 or not useful.size:
                continue
            parts = min(len(useful), 1 + len(useful) * file.images[0].size // _SWEEP_PIXELS)
            for part in np.array_split(useful, parts):
                # Mirrored at random, so that one orientation's blind spots do not hide a negative.
                axes = tuple(axis for axis in (1, 2) if self._rng.random() < 0.5)
                scores = np.flip(score(np.flip(file.images[part], axes).copy()), axes)
                hardness[part] = hardness[part] / 8 + (scores + _LEAST_HARDNESS) * file.negatives[part]
        self.refresh()

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self._rng.bit_generator.state, "hardness": self._hardness}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._hardness = state["hardness"]
        self.refresh()

    def _pick_negative(self, index: int) -> int:
        return self._pick_hard(index) if self._rng.random() < self._hard_ratio else self._pick_any(index)

    def _pick_hard(self, index: int) -> int:
        cumulative = self._cumulative[index]
        return int(cumulative.searchsorted(self._rng.random() * cumulative[-1], side="right"))

    def _pick_any(self, index: int) -> int:
        return int(self._safe[index][self._rng.integers(len(self._safe[index]))])

    def _shift(self, room: int) -> np.ndarray:
        if room >= 2 * FAR_SHIFT_PIXELS and self._rng.random() < self._recipe.far_shift_chance:
            angle = self._rng.uniform(0, 2 * np.pi)
            return FAR_SHIFT_PIXELS * np.sqrt(self._rng.random()) * np.array([np.sin(angle), np.cos(angle)])
        return self._rng.uniform(-self._recipe.shift_pixels, self._recipe.shift_pixels, size=2)

    def _window(self, image: np.ndarray, y: float, x: float, shift: np.ndarray) -> np.ndarray:
        recipe, rng = self._recipe, self._rng
        window = cut(image, placement(y, x, shift, recipe, rng))
        # Both classes are pasted, or the seam would give the label away.
        if recipe.paste_chance and rng.random() < recipe.paste_chance:
            window = pasted(window, self._background(), rng)
        return vary_look(window, recipe, rng)

    def _background(self) -> np.ndarray:
        index = self._rng.choice(len(self._files), p=self._negative_chances)
        file = self._files[index]
        image, y, x = file.place_of(self._pick_any(index))
        return cut(file.images[image], placement(y, x, np.zeros(2), self._recipe, self._rng))


def _mixed_up(batch: Batch, alpha: float, rng: np.random.Generator) -> Batch:
    """Blend each positive with a negative, and that negative with it. Each stays mostly itself."""
    foreign = rng.beta(alpha, alpha, len(batch.label)).astype(np.float32)
    foreign = np.minimum(foreign, 1 - foreign)
    return batch._replace(
        windows=batch.windows + foreign[:, None, None] * (batch.windows[::-1] - batch.windows),
        label=batch.label + foreign * (batch.label[::-1] - batch.label),
    )


def _chances(files: list[Samples], counts: list[int], shares: dict[str, float]) -> np.ndarray:
    """Split each source's share among its files by their sizes."""
    totals: Counter[str] = Counter()
    for file, count in zip(files, counts, strict=True):
        totals[file.source] += count
    chances = np.array(
        [
            shares.get(file.source, shares.get("other", 0)) * count / max(totals[file.source], 1)
            for file, count in zip(files, counts, strict=True)
        ]
    )
    if not chances.any():
        raise InputError("The prepared data lacks positives or negatives; training needs both.")
    return chances / chances.sum()


def bag_of(files: list[Samples], recipe: Recipe, member: int) -> list[Samples]:
    """Bags share no negative until a file's negatives run out."""
    available = sum(int(file.negatives.sum()) for file in files)
    wanted = recipe.bag_negatives_per_positive * sum(len(file.positives) for file in files)
    if not 0 < wanted < available:
        return files
    rng, bag = np.random.default_rng(recipe.seed), []
    for file in files:
        shuffled = rng.permutation(np.flatnonzero(file.negatives))
        count = ceil(len(shuffled) * wanted / available)
        negatives = np.zeros_like(file.negatives)
        negatives.flat[shuffled.take(member * count + np.arange(count), mode="wrap")] = True
        bag.append(replace(file, negatives=negatives))
    return bag
