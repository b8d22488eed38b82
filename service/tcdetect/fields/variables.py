"""Which variable is the OLR, and in which unit."""

import re
from typing import NamedTuple

import numpy as np

from tcdetect.errors import BlankStartError, InputError
from tcdetect.fields import names
from tcdetect.fields.imagers import calibrated
from tcdetect.fields.names import Known
from tcdetect.fields.source_variable import SourceVariable, text_of
from tcdetect.fields.values import UNSTATED, Quantity, Unit, parse_unit
from tcdetect.notices import warn
from tcdetect.read_options import ReadOptions
from tcdetect.wording import name_some

_EXPECTED = "top-of-atmosphere longwave flux (W m-2 or J m-2) or 11 µm brightness temperature (K)"
_MICRONS = re.compile(r"(\d+\.?\d*)(?:\s*-\s*(\d+\.?\d*))?\s*(?:[uµμ]m\b|micro(?:n|met))")
_MOST_LISTED = 12
# GRIB's forecasts: single, control, perturbed, or both of those.
_FORECAST_TYPES = ("fc", "cf", "pf", "cp")


class Choice(NamedTuple):
    source: SourceVariable
    known: Known
    unit: Unit


def choose(sources: list[SourceVariable], options: ReadOptions) -> Choice:
    """The variable that the user named, or else the only one that fits best."""
    variable, units, sources = options.variable, options.units, list(map(calibrated, sources))
    source = _best(sources, units) if variable is None else _named(sources, variable)
    if lookalike := _lookalike(source):
        raise InputError(f"{source.name} is {lookalike}; expected {_EXPECTED}. Choose another variable.")
    known = _recognise(source)
    unit = _unit(source, known, units)
    return Choice(source, known or Known(unit.quantity, doubtful=True), unit)


def _named(sources: list[SourceVariable], variable: str) -> SourceVariable:
    for source in sources:
        if source.name == variable:
            return source
    # Several GRIB variables can share a short name, and then usually only one is at the top.
    namesakes = [source for source in sources if _short_name(source) == variable.lower()]
    if not namesakes:
        raise _absence(
            sources, f"There is no variable {variable!r}. Give ⟦variable⟧ one of: {_listed(sources)}."
        )
    return namesakes[0] if len(namesakes) == 1 else _best(namesakes, None)


def _best(sources: list[SourceVariable], units: str | None) -> SourceVariable:
    recognised = [(source, known) for source in sources if (known := _recognise(source))]
    usable = [(source, known) for source, known in recognised if not _lookalike(source)]
    # A field whose unit is wrong is chosen only as the last one left, so that the message is about its unit.
    usable = [(source, known) for source, known in usable if units or _has_usable_unit(source)] or usable
    if not usable:
        found = [f"{source.name} is {_lookalike(source)}" for source, _ in recognised[:_MOST_LISTED]]
        raise _absence(
            sources,
            f"No OLR among the variables: {'; '.join([_listed(sources), *found])}. Expected {_EXPECTED}. "
            "If one of them is that, name it with ⟦variable⟧, and give ⟦units⟧ if it has none.",
        )
    rank = min(known.rank for _, known in usable)
    best = [source for source, known in usable if known.rank == rank]
    if len(best) > 1:
        raise InputError(f"Several variables could be the OLR: {_listed(best)}. Choose one with ⟦variable⟧.")
    return best[0]


def _absence(sources: list[SourceVariable], message: str) -> InputError:
    """A forecast's first file is delivered with the others, and GFS's has no radiation."""
    if sources and all(
        source.text("GRIB_typeOfProcessedData") in _FORECAST_TYPES
        and not source.variables["step"].values.any()
        for source in sources
    ):
        return BlankStartError("It holds only a forecast's start, which has no OLR. Use a later step.")
    return InputError(message)


def _listed(sources: list[SourceVariable]) -> str:
    return name_some([source.name for source in sources], _MOST_LISTED) or "none"


def _short_name(source: SourceVariable) -> str:
    return source.name.lower().partition("@")[0]


def _description(source: SourceVariable) -> str:
    return source.text("standard_name", "long_name", "description").replace("_", " ")


def _recognise(source: SourceVariable) -> Known | None:
    searches = (
        (names.NAMES, re.fullmatch, _short_name(source)),
        (names.NAMES, re.fullmatch, source.text("GRIB_shortName")),
        (names.STANDARD_NAMES, re.fullmatch, source.text("standard_name")),
        (names.DESCRIPTIONS, re.search, f"{_description(source)} {_level(source)}"),
    )
    matches = (known for table, match, text in searches for key, known in table.items() if match(key, text))
    known = next(matches, None) or _plainly_named(source.name)
    is_ncep = any(re.search(sign, source.text(key)) for key, sign in names.NCEP_SIGNS.items())
    if known and is_ncep and "ulwrf" in source.name.lower():
        return known._replace(habit=names.Habit.NCEP)
    if known and known.doubtful and (microns := _microns(source)):
        return known._replace(doubtful=False, rank=known.rank + (microns > names.CLEANEST_WINDOW_MICRONS))
    return known


def _plainly_named(name: str) -> Known | None:
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]
    is_plain = all(re.fullmatch(names.PLAIN_WORDS, word) for word in words)
    return Known(Quantity.FLUX, rank=3) if is_plain and re.search(names.PLAIN_NAME, " ".join(words)) else None


def _level(source: SourceVariable) -> str:
    level = source.text("GRIB_typeOfLevel", "level", "level_type", "level_desc", "Grib2_Level_Desc")
    return level.replace("nominaltop", "nominal top")


def _lookalike(source: SourceVariable) -> str | None:
    """What the variable is, if its metadata show that it is not the wanted field."""
    text = f"{source.name.lower().replace('_', ' ')} {_description(source)}"
    for pattern, what in names.LOOKALIKES.items():
        if re.search(pattern, text):
            return what
    # ECMWF files its top fluxes under the surface level, and ecCodes calls NCEP's top flux "surface upward".
    placed = f"{text} {_level(source)}"
    if re.search(names.SURFACE, placed) and not re.search(names.TOP_LEVEL, placed):
        known = _recognise(source)
        if re.search(names.SURFACE, text) or not (known and known.habit is names.Habit.ECMWF):
            return "a surface field"
    low, high = names.WINDOW_MICRONS
    is_flux = (unit := parse_unit(source.text("units"))) and unit.quantity is not Quantity.TEMPERATURE
    if not is_flux and (microns := _microns(source)) and not low <= microns <= high:
        band = source.variables.get("band_id")
        named = f"band {band.values.item():g}, " if band is not None and band.size == 1 else ""
        return f"{named}a {microns:.3g} µm channel, outside the infrared window"
    if source.text("standard_name").startswith("toa_outgoing_radiance"):
        return "a radiance without the Planck constants that GOES level 1b files carry"
    return None


def _microns(source: SourceVariable) -> float | None:
    """The channel's central wavelength, if anything states it."""
    listed = source.text("coordinates").split()
    bands = {name.lower(): band for name, band in source.variables.items() if "wavelength" in name.lower()}
    stated = [band for name, band in bands.items() if band.size == 1 and (name in listed or len(bands) == 1)]
    for value in (source.field.attrs.get("wavelength"), *(band.values for band in stated)):
        if np.asarray(value).dtype.kind == "f":
            centre = float(np.median(np.asarray(value)))
            return centre * 1e6 if centre < 1e-3 else centre
    for text in (source.text("wavelength", "long_name", "description"), str(source.attrs.get("title", ""))):
        if match := _MICRONS.search(text):
            return float(np.mean([float(end) for end in match.groups() if end]))
    return None


def _has_usable_unit(source: SourceVariable) -> bool:
    return source.text("units") in UNSTATED or parse_unit(source.text("units")) is not None


def _warn_if_overruled(source: SourceVariable, known: Known | None, unit: Unit) -> None:
    asked, stated = f"{source.name} is read in {unit.name}, as asked, but", text_of(source.field, "units")
    if parse_unit(stated) not in (None, unit):
        warn(f"{asked} the file says {stated}.")
    elif known and not parse_unit(stated) and _are_unlike(known, unit):
        warn(f"{asked} its name or description means {known.quantity.value}.")


def _are_unlike(known: Known, unit: Unit) -> bool:
    return (known.quantity is Quantity.TEMPERATURE) != (unit.quantity is Quantity.TEMPERATURE)


def asked_unit(units: str) -> Unit:
    """The unit that a user has named. Raises InputError if it is not known."""
    if unit := parse_unit(units):
        return unit
    raise InputError(f"The units {units!r} are not known. Give ⟦units⟧ as 'W m-2', 'J m-2', K or degC.")


def _unit(source: SourceVariable, known: Known | None, units: str | None) -> Unit:
    if units is not None:
        _warn_if_overruled(source, known, asked := asked_unit(units))
        return asked
    stated = text_of(source.field, "units")
    unit = Unit(known.quantity) if known and stated.lower() in UNSTATED else parse_unit(stated)
    found = f"{source.name} has the units {stated!r}" if stated else f"{source.name} has no units"
    if unit is None:
        raise InputError(
            f"{found}, so it is not known to be OLR or a temperature; expected {_EXPECTED}. "
            "If it is one of these, give ⟦units⟧."
        )
    if known and _are_unlike(known, unit):
        raise InputError(
            f"{found}, but its name or description means {known.quantity.value}, and the two have similar "
            "values. Say which is right with ⟦units⟧."
        )
    return unit
