"""The units of what can become OLR, and turning a step into OLR, checked against what the Earth can emit."""

import re
import unicodedata
from enum import Enum
from typing import NamedTuple

import numpy as np

from tcdetect.bands import in_bands
from tcdetect.errors import BlankStartError, InputError


class Quantity(Enum):
    FLUX = "W m-2"
    ENERGY = "J m-2"
    TEMPERATURE = "K"


class Unit(NamedTuple):
    """A value times `scale`, plus `offset`, is in the quantity's own unit."""

    quantity: Quantity
    scale: float = 1.0
    offset: float = 0.0

    @property
    def name(self) -> str:
        """One spelling of it, which `parse_unit` reads."""
        return "degC" if self.offset else _MULTIPLES.get(self.scale, self.quantity.value)


_MULTIPLES = {1e3: "kJ m-2", 1e6: "MJ m-2", 3600: "W h m-2"}
_METRE = r"m(eters?|etres?)?"
_PER_AREA = rf"({_METRE}-2|/m/m|/\(m2\)|(per|/)((square|sq){_METRE}|{_METRE}(2|squared)))"
_SPELLINGS = {
    rf"w(atts?)?{_PER_AREA}|jm-2s-1|js-1m-2|j/m2/s": Unit(Quantity.FLUX),
    rf"(j(oules?)?|ws){_PER_AREA}|wm-2s": Unit(Quantity.ENERGY),
    rf"kj{_PER_AREA}": Unit(Quantity.ENERGY, 1e3),
    rf"mj{_PER_AREA}": Unit(Quantity.ENERGY, 1e6),
    rf"wh{_PER_AREA}": Unit(Quantity.ENERGY, 3600.0),
    r"(°|deg(rees?)?)?k(elvins?)?": Unit(Quantity.TEMPERATURE),
    r"(°|deg(rees?)?)?c(elsius)?": Unit(Quantity.TEMPERATURE, offset=273.15),
}
UNSTATED = ("", "unknown", "none", "-", "~")


def parse_unit(text: str) -> Unit | None:
    """The unit, or None if it is not that of a flux, an energy per area or a temperature."""
    plain = re.sub(r"[\s^*._·{}\[\]]", "", unicodedata.normalize("NFKC", text).replace("−", "-").lower())
    return next((unit for spelling, unit in _SPELLINGS.items() if re.fullmatch(spelling, plain)), None)


class Bounds(NamedTuple):
    """Any one value lies from `low` to `high`. A scene's clearest part lies in the narrower range."""

    low: float
    high: float
    clear_low: float
    clear_high: float
    unit: str


FLUX = Bounds(30, 500, 130, 410, "W m-2")
_TEMPERATURE = Bounds(150, 350, 235, 345, "K")
# Water-vapour channels never see the ground, so they stay colder than this.
_PROVEN_WINDOW = _TEMPERATURE._replace(clear_low=265)

MAX_IMPOSSIBLE_SHARE = 0.01
_UNDECLARED_FILLS = np.array(
    [0, -1, -99, -99.9, -99.99, -999, -999.9, -9999, -9999.9, -99999, 999, 9999, -9.99e8], np.float32
)
_HUGE = 1e19
_SAMPLE = 20_000
# A smaller or flatter scene may lie wholly under one cloud.
_FEWEST_CELLS_TO_JUDGE = 1000
_LEAST_CONTRAST = 0.1


def bounds_of(unit: Unit, doubtful: bool = False) -> Bounds:
    """A `doubtful` temperature must show by its values that it is of a window channel."""
    return FLUX if unit.quantity is not Quantity.TEMPERATURE else _PROVEN_WINDOW if doubtful else _TEMPERATURE


def clearest(values: np.ndarray) -> float:
    """The magnitude at the scene's clearest places, or NaN if all is missing."""
    sample = np.abs(_sample(values))
    sample = sample[~_is_fill(sample) | (sample == 0)]
    return float(np.percentile(sample, 99)) if sample.size else np.nan


def to_olr(values: np.ndarray, unit: Unit, bounds: Bounds, what: str) -> np.ndarray:
    """OLR from values in `unit`, which it overwrites. Impossible ones become NaN, or raise InputError."""
    quantity, scale, offset = unit
    # Nearly every patch is plainly sound, and the full checks take longer than reading it.
    is_patch = values.size <= _SAMPLE and (scale, offset) == (1, 0)
    if not (is_patch and bounds.clear_low <= values.min() and values.max() <= bounds.clear_high):
        scale = _screen(values, unit, bounds, what)
    if scale != 1:
        values *= scale
    if offset:
        values += offset
    values = np.ascontiguousarray(values, np.float32)
    return _ohring(values) if quantity is Quantity.TEMPERATURE else values


def _screen(values: np.ndarray, unit: Unit, bounds: Bounds, what: str) -> float:
    """Hide the impossible values. Returns the unit's scale, with the sign that makes them positive."""
    quantity, scale, offset = unit
    sample = _sample(values)
    sample = sample[~_is_fill(sample)]
    # The Earth always emits, so a negative flux can only be the net downward one.
    if quantity is not Quantity.TEMPERATURE and sample.size and np.median(sample) < 0:
        scale = -scale
    low, high = sorted((end - offset) / scale for end in (bounds.low, bounds.high))

    def is_outside(cells: np.ndarray) -> np.ndarray:
        outside = (cells < low) | (cells > high)
        if offset:
            # In degrees Celsius these lie among the possible values.
            outside |= (cells <= -99) & (cells > -100) & _is_fill(cells)
        return outside

    if any(in_bands(lambda band: is_outside(values[band]).any(), values)):
        outside = is_outside(values)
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
            shown = sample if sample.size else strays[:_SAMPLE]
            raise _implausible(shown * scale + offset, quantity, bounds, what)
        values[outside] = np.nan
    sample = sample * scale + offset
    if not _has_clear_sky(
        sample, bounds, mostly_present=2 * sample.size > values.size // _stride(values.size)
    ):
        raise _implausible(sample, quantity, bounds, what)
    return scale


def hide_fills(values: np.ndarray) -> None:
    """Make the common undeclared fills NaN."""
    values[_is_fill(values)] = np.nan


def _ohring(kelvin: np.ndarray) -> np.ndarray:
    """Ohring et al. (1984). In place, because mosaics are large."""

    def convert(band: slice) -> None:
        piece = kelvin[band]
        piece *= 1.228 - 1.106e-3 * piece
        piece *= piece
        piece *= 5.67e-8 * piece

    in_bands(convert, kelvin)
    return kelvin


def _stride(size: int) -> int:
    # Odd, so that it seldom divides the length of a row.
    return size // _SAMPLE | 1


def _sample(values: np.ndarray) -> np.ndarray:
    sample = values.reshape(-1)[:: _stride(values.size)]
    return sample[~np.isnan(sample)].astype(np.float64)


def _is_fill(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (np.abs(values) >= _HUGE) | np.isin(values.astype(np.float32), _UNDECLARED_FILLS)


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


def _implausible(found: np.ndarray, quantity: Quantity, bounds: Bounds, what: str) -> InputError:
    extent = f"{found.min():.4g} to {found.max():.4g} {bounds.unit}"
    return InputError(f"{what} has implausible values, {extent}; {expected_values(quantity, bounds)}")


def expected_values(quantity: Quantity, bounds: Bounds) -> str:
    return (
        f"expected {bounds.low} to {bounds.high} {bounds.unit}, and {bounds.clear_low} to "
        f"{bounds.clear_high} where the sky is clearest. {_REMEDIES[quantity]}"
    )
