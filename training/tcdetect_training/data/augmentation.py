"""Cut one training window out of an image, and vary how it looks.

The four augmentations of Matsuoka (2021) are here (both flips, shift and cutout), with the other entrants'
crops, rotations and random erasing. The rest keep a member from telling sources apart by their range,
noise or resolution, which would give the label away.
"""

import cv2
import numpy as np

from tcdetect.lattice import PIXEL_DEGREES, WINDOW, scale_olr
from tcdetect_training.recipes import Recipe

_RADIUS = np.hypot(*np.indices((WINDOW, WINDOW), dtype=np.float32) - (WINDOW - 1) / 2)
_PASTE_RADII = (22, 36)
_PASTE_SEAM_PIXELS = 8
_LOW_WARMEST_OLR = (225, 258)
_LOW_COLDEST_OLR = (140, 180)
_COARSEST_DEGREES = 1.1
_LONGEST_SMEAR_PIXELS = 20


def placement(
    y: float, x: float, shift: np.ndarray, recipe: Recipe, rng: np.random.Generator, side: int = WINDOW
) -> np.ndarray:
    """A random flip, turn and zoom that puts (y, x) `shift` (rows, columns) from the centre of a crop.

    The matrix takes the crop's (x, y, 1) to the image's (x, y).
    """
    if rng.random() < recipe.rotation_chance:
        angle = rng.uniform(0, 2 * np.pi)
    else:
        angle = np.pi / 2 * rng.integers(4) * recipe.quarter_turns
    # With the shift, this zoom is a random crop that is enlarged to fill the window.
    zoom = recipe.max_zoom ** rng.triangular(-1, 0, 1) * (recipe.crop_pixels / WINDOW)
    x_step, y_step = np.where(rng.random(2) < recipe.flip_chance, -zoom, zoom)
    cos, sin = np.cos(angle), np.sin(angle)
    linear = np.array([[cos * x_step, -sin * y_step], [sin * x_step, cos * y_step]])
    return np.column_stack([linear, (x, y) - linear @ ((side - 1) / 2 + shift[::-1])])


def cut(image: np.ndarray, matrix: np.ndarray, side: int = WINDOW) -> np.ndarray:
    """The square of `side` pixels that a `placement` matrix shows. Beyond its edge, the image is mirrored."""
    # Cubic keeps the sharpness of real input; linear would blur every training window.
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)


def pasted(window: np.ndarray, background: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The window's middle amid another source's cloud, with a grain halfway to that source's."""
    smooth, smooth_background = (cv2.GaussianBlur(image, (5, 5), 1.0) for image in (window, background))
    grain = window - smooth
    ratio = ((background - smooth_background).std() + 1e-4) / (grain.std() + 1e-4)
    window = smooth + grain * np.clip(np.sqrt(ratio), 0.6, 1.5)
    own = np.clip((rng.uniform(*_PASTE_RADII) - _RADIUS) / _PASTE_SEAM_PIXELS + 0.5, 0, 1)
    return background + own * (window - background)


def faded(storm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A storm's spiral with neither warm sea nor deep cloud: a mid-latitude low, of which fields hold few."""
    warmest, coldest = scale_olr(rng.uniform(*np.transpose([_LOW_WARMEST_OLR, _LOW_COLDEST_OLR])))
    return (storm - storm.min()) * ((coldest - warmest) / (np.ptp(storm) + 1e-6)) + warmest


def vary_look(window: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    """A scaled window as another source might show it, by the recipe's chances. It may change in place."""
    if recipe.tone_chance and rng.random() < recipe.tone_chance:
        window = _retoned(window, rng)
    if recipe.blur_chance and rng.random() < recipe.blur_chance:
        window = cv2.GaussianBlur(window, (5, 5), rng.uniform(0.4, 1.1))
    if rng.random() < recipe.sensor_chance:
        window = _as_another_sensor(window, rng)
    if rng.random() < recipe.smear_chance:
        window = _smeared(window, rng)
    if rng.random() < recipe.coarsening_chance:
        window = _coarsened(window, rng)
    if rng.random() < recipe.cutout_chance:
        side = rng.integers(6, 21)
        top, left = rng.integers(0, len(window) - side, size=2)
        window[top : top + side, left : left + side] = 0
    # Without erasing, nothing is drawn, so the other augmentations keep their random numbers.
    if recipe.erasing_chance and rng.random() < recipe.erasing_chance:
        _erase(window, rng)
    return window


def _erase(window: np.ndarray, rng: np.random.Generator) -> None:
    """Fill a rectangle of random area and shape with noise."""
    share, aspect = rng.uniform(0.02, 0.25), 3 ** rng.uniform(-1, 1)
    height, width = (round(WINDOW * np.sqrt(share * stretch)) for stretch in (aspect, 1 / aspect))
    top, left = rng.integers(0, (WINDOW - height + 1, WINDOW - width + 1))
    window[top : top + height, left : left + width] = rng.random((height, width))


def _as_another_sensor(window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sharpen, clip_warm, clip_cold, band, noise = rng.random(5) < (0.3, 0.3, 0.2, 0.15, 0.2)
    if sharpen:
        window = window + rng.uniform(-1, 1) * (window - cv2.GaussianBlur(window, (5, 5), 1.0))
    gain, offset, bend = rng.normal((1, 0, 0), (0.06, 0.03, 0.12)).tolist()
    window = offset + window * (gain + bend - bend * window)
    if clip_warm:
        window = np.maximum(window, rng.uniform(0, 0.15))
    if clip_cold:
        window = np.minimum(window, rng.uniform(0.85, 1.05))
    if band:
        step = rng.uniform(0.02, 0.09)
        window = np.where(window > 0.75, np.round(window / step) * step, window)
    if noise:
        window = window + rng.uniform(0, 0.02) * rng.standard_normal(window.shape, dtype=np.float32)
    return window


def _retoned(window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Like a model's or a picture's cloud: other contrasts at each height, and tops that may be flat."""
    level = rng.uniform(0.55, 0.9)
    return (
        window
        + rng.uniform(-0.1, 0.3) * np.minimum(window, level)
        - rng.uniform(0, 1) * np.maximum(window - level, 0)
    )


def _smeared(window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Like a time mean: clouds blur as they change, and streak as the storm moves."""
    length = int(rng.integers(1, _LONGEST_SMEAR_PIXELS // 2)) * 2 + 1
    streaked = cv2.blur(window, (length, 1) if rng.random() < 0.5 else (1, length))
    return cv2.GaussianBlur(streaked, (0, 0), 0.5 + length / 10)


def _coarsened(window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    cells = round(len(window) * PIXEL_DEGREES / rng.uniform(0.2, _COARSEST_DEGREES))
    coarse = cv2.resize(window, (cells, cells), interpolation=cv2.INTER_AREA)
    return cv2.resize(coarse, window.shape, interpolation=cv2.INTER_LINEAR)
