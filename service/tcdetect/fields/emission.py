"""Turning one step into OLR, and checking it against what the Earth can emit."""

from typing import NamedTuple

import numpy as np

from tcdetect.errors import BlankStartError, InputError
from tcdetect.fields.units import Quantity


class Bounds(NamedTuple):
    """Any one value lies from `low` to `high`. A scene's clearest part lies in the narrower range."""

    low: float
    high: float
    clear_low: float
    clear_high: float


FLUX = Bounds(30, 500, 130, 410)
TEMPERATURE = Bounds(150, 350, 235, 345)
# Water-vapour channels never see the ground, so they stay colder than this.
PROVEN_WINDOW = TEMPERATURE._replace(clear_low=265)

MAX_IMPOSSIBLE_SHARE = 0.01
_UNDECLARED_FILLS = np.array(
    [0, -1, -99, -99.9, -99.99, -999, -999.9, -9999, -9999.9, -99999, 999, 9999, -9.99e8]
)
_HUGE = 1e19
_SAMPLE = 20_000
_PIECE = 30_000
# A smaller or flatter scene may lie wholly under one cloud.
_FEWEST_CELLS_TO_JUDGE = 1000
_LEAST_CONTRAST = 0.1


def clearest(values: np.ndarray) -> float:
    """The magnitude at the scene's clearest places, or NaN if all is missing."""
    sample = np.abs(_sample(values))
    sample = sample[~_is_fill(sample) | (sample == 0)]
    return float(np.percentile(sample, 99)) if sample.size else np.nan


def to_olr(
    values: np.ndarray, quantity: Quantity, scale: float, offset: float, bounds: Bounds, what: str
) -> np.ndarray:
    """OLR from `values * scale + offset`, which is in W m-2 or K. Overwrites `values`."""
    sample = _sample(values)
    sample = sample[~_is_fill(sample)]
    # The Earth always emits, so a negative flux can only be the net downward one.
    if quantity is not Quantity.TEMPERATURE and sample.size and np.median(sample) < 0:
        scale = -scale
    low, high = sorted((end - offset) / scale for end in (bounds.low, bounds.high))
    outside = (values < low) | (values > high)
    if offset:
        # In degrees Celsius these lie among the possible values.
        outside |= (values <= -99) & (values > -100) & _is_fill(values)
    if outside.any():
        strays = values[outside]
        present = values.size - np.count_nonzero(np.isnan(values))
        # Any one value that is all over the impossible places is a fill too.
        fills = np.count_nonzero(_is_fill(strays) | (strays == strays[strays.size // 2]))
        sample = sample[sample != strays[strays.size // 2]]
        if strays.size == present and not strays.any():
            raise BlankStartError(
                f"{what} holds only zeros, as when a model has yet to compute radiation. Use a later step."
            )
        too_many = strays.size - fills > MAX_IMPOSSIBLE_SHARE * (present - fills)
        if too_many or (strays.size == present and (np.abs(strays) < _HUGE).any()):
            raise _implausible(
                sample if sample.size else strays[:_SAMPLE], quantity, scale, offset, bounds, what
            )
        values[outside] = np.nan
    if not _has_clear_sky(
        sample * scale + offset, bounds, mostly_present=2 * sample.size > _sampled(values.size)
    ):
        raise _implausible(sample, quantity, scale, offset, bounds, what)
    if scale != 1:
        values *= scale
    if offset:
        values += offset
    values = np.ascontiguousarray(values, np.float32)
    return _ohring(values) if quantity is Quantity.TEMPERATURE else values


def hide_fills(values: np.ndarray) -> None:
    """Make the common undeclared fills NaN."""
    values[_is_fill(values)] = np.nan


def _ohring(kelvin: np.ndarray) -> np.ndarray:
    """Ohring et al. (1984). In place, in pieces that fit the processor's cache, because mosaics are large."""
    for piece in np.array_split(kelvin.reshape(-1), kelvin.size // _PIECE + 1):
        piece *= 1.228 - 1.106e-3 * piece
        piece *= piece
        piece *= 5.67e-8 * piece
    return kelvin


def _stride(size: int) -> int:
    # Odd, so that it seldom divides the length of a row.
    return size // _SAMPLE | 1


def _sampled(size: int) -> int:
    return size // _stride(size)


def _sample(values: np.ndarray) -> np.ndarray:
    sample = values.reshape(-1)[:: _stride(values.size)]
    return sample[~np.isnan(sample)].astype(np.float64)


def _is_fill(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (np.abs(values) >= _HUGE) | np.isin(
            values.astype(np.float32), _UNDECLARED_FILLS.astype(np.float32)
        )


def _has_clear_sky(sample: np.ndarray, bounds: Bounds, mostly_present: bool) -> bool:
    if sample.size < _FEWEST_CELLS_TO_JUDGE:
        return True
    cloudiest, clear = np.percentile(sample, [1, 99])
    telling = mostly_present and clear - cloudiest > _LEAST_CONTRAST * clear
    return clear <= bounds.clear_high and (clear >= bounds.clear_low or not telling)


_REMEDIES = {
    Quantity.FLUX: "Check ⟦variable⟧ and ⟦units⟧; if the values are sums over time, give ⟦units=J m-2⟧.",
    Quantity.ENERGY: "Give the period of the sums, such as ⟦accumulation=3h⟧, or ⟦accumulation=since-start⟧.",
    Quantity.TEMPERATURE: "Check that it is a calibrated 11 µm channel (⟦variable⟧), and its ⟦units⟧.",
}


def _implausible(
    sample: np.ndarray, quantity: Quantity, scale: float, offset: float, bounds: Bounds, what: str
) -> InputError:
    unit = "K" if quantity is Quantity.TEMPERATURE else "W m-2"
    found = sample * scale + offset
    return InputError(
        f"{what} has implausible values, {found.min():.4g} to {found.max():.4g} {unit}; "
        + expected_values(quantity, bounds)
    )


def expected_values(quantity: Quantity, bounds: Bounds) -> str:
    unit = "K" if quantity is Quantity.TEMPERATURE else "W m-2"
    return (
        f"expected {bounds.low} to {bounds.high} {unit}, and {bounds.clear_low} to {bounds.clear_high} where "
        f"the sky is clearest. {_REMEDIES[quantity]}"
    )
