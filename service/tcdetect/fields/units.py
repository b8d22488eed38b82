"""The spellings of the three kinds of quantity that can become OLR."""

import re
import unicodedata
from enum import Enum
from typing import NamedTuple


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
