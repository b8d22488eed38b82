"""What a file says about averaging in time."""

import re

import numpy as np

from tcdetect.errors import InputError
from tcdetect.fields.choosing import Choice
from tcdetect.fields.names import Habit
from tcdetect.fields.source import Source, text_of
from tcdetect.fields.timing.clock import DAY, HOUR, MONTH, YEAR
from tcdetect.fields.timing.periods import Periods, around, ending
from tcdetect.fields.timing.records import Records
from tcdetect.fields.units import Quantity

# Matched against descriptions of the variable. The last are ecCodes' step types of monthly means.
_LENGTH_WORDS = {
    r"(annual|yearly)[ _-](mean|av)": YEAR,
    r"monthly|\bavg(ad|as|fc|ia|id|ua)\b": MONTH,
    r"pentad": 5 * DAY,
    r"(?<!sub-)(?<!x)(?<!x )(?<!times )daily": DAY,
}
_MEAN_IN_TITLE = r"\b(?:daily|monthly)[ -](?:mean|average)"
_NOTES = ("title", "long_name", "description", "comment", "history")
# Matched against those notes, unless steps are under a day apart. The last are CDO's operators.
_LONG_MEAN_NOTED = (
    r"\b(daily|day|24[ -]?h(ou)?r?)[ ._-]?(mean|av(e|g))|\b(mon|seas|year|tim|timsel)(mean|avg)\b"
)
_CDO_TIME_MEAN = r"\b(hour|day|mon|seas|year|tim|timsel|run)(mean|avg)\b"
_MEAN_OF_VARIABLE = r"(?<!ensemble )\b(mean|average)"
# The last is NICAM's prefix.
_SNAPSHOT_WORDS = r"\binstant|snapshot|^ss_"
_CMIP_FREQUENCIES = {"yr": YEAR, "mon": MONTH, "day": DAY, "6hr": 6 * HOUR, "3hr": 3 * HOUR, "1hr": HOUR}
_LONGEST_SCAN = 3 * HOUR


def stated_periods(choice: Choice, records: Records) -> Periods | None:
    """The periods, if the file says that its values are means or sums over time."""
    source, _, unit = choice
    method = time_method(source, records)
    if method in ("minimum", "maximum", "standard_deviation", "variance"):
        raise InputError(
            f"{source.name} is a {method} over time; expected snapshots, means or sums. Use the original "
            "steps."
        )
    if method == "point":
        return None
    bounded = method or _bounds_imply_a_period(records, unit.quantity)
    if records.bounds and bounded and not _bounds_were_averaged(records):
        return Periods(*records.bounds)

    words = source.text("long_name", "description", "statistic", "GRIB_stepType")
    words = " ".join([words, *re.findall(_MEAN_IN_TITLE, str(source.attrs.get("title")).lower())])
    lengths = [length for pattern, length in _LENGTH_WORDS.items() if re.search(pattern, words)]
    frequency = _CMIP_FREQUENCIES.get(str(source.attrs.get("frequency")), 0)
    if frequency >= DAY or (frequency and method and not records.spacing >= DAY):
        lengths.append(frequency)
    if noted := _noted_length(choice, records):
        lengths.append(noted)
    # The Climate Data Store's daily statistics keep the attributes of the hourly data, and add only this.
    if records.clock and "time_shift" in source.variables[records.time_name].attrs:
        lengths.append(DAY)
    if 28 * DAY <= records.spacing <= 31 * DAY and np.unique(records.time).size > 2:
        lengths.append(MONTH)
    if lengths:
        return around(records.time, max(lengths))
    if method == "sum":
        return ending(records.time, records.spacing) if records.spacing > 0 else None
    return around(records.time, records.spacing) if method else None


def states_snapshots(source: Source, records: Records) -> bool:
    """Whether the file says so, in CF's or GRIB's terms, in words, or by the short span of a scan."""
    described = (
        f"{source.name.lower()} {source.text('long_name', 'description', 'statistic', 'GRIB_stepType')}"
    )
    is_scan = records.bounds and (records.bounds[1] - records.bounds[0]).max() <= _LONGEST_SCAN
    return bool(
        time_method(source, records) == "point"
        or re.search(_SNAPSHOT_WORDS, described)
        or str(source.attrs.get("frequency")).endswith("Pt")
        or (is_scan and not _bounds_were_averaged(records))
    )


def time_method(source: Source, records: Records) -> str | None:
    method = _cell_method(source, records)
    # CDO's means get bounds, but may get no method, or keep their input's "time: point".
    doubtful = method == "point" or (method is None and records.bounds)
    return "mean" if doubtful and re.search(_CDO_TIME_MEAN, str(source.attrs.get("history"))) else method


def _cell_method(source: Source, records: Records) -> str | None:
    methods = re.sub(r"\(.*?\)", "", source.text("cell_methods"))
    for axes, method in reversed(re.findall(r"((?:\w+:\s*)+)(\w+)", methods)):
        if {"time", records.time_name.lower()} & set(re.findall(r"\w+", axes)):
            return str(method)
    return None


def _noted_length(choice: Choice, records: Records) -> float:
    """The period of means over a day or more that only a loose remark reveals, or else 0."""
    source, known, _ = choice
    if records.clock is None or records.spacing < DAY:
        return 0.0
    # NOAA PSL's period, as years-months-days.
    in_days = re.match(r"[0-]*[1-9][\d-]*( |$)", text_of(source.variables[records.time_name], "avg_period"))
    notes = " ".join(str(attrs.get(key)) for attrs in (source.field.attrs, source.attrs) for key in _NOTES)
    # ECMWF and NCEP call their fluxes means at any step.
    described = source.text("long_name", "description", "statistic") if known.habit is Habit.INSTANT else ""
    is_mean_over_step = records.spacing >= DAY and re.search(_MEAN_OF_VARIABLE, described)
    if in_days or is_mean_over_step or re.search(_LONG_MEAN_NOTED, notes.lower()):
        return float(np.fmax(records.spacing, DAY))
    return 0.0


def _bounds_were_averaged(records: Records) -> bool:
    """xarray's `resample` averages bounds like any variable, which leaves each day's time outside them."""
    return bool(records.bounds and records.spacing >= DAY and (records.time < records.bounds[0]).all())


def _bounds_imply_a_period(records: Records, quantity: Quantity) -> bool:
    """Bounds may also go with snapshots: CAM's end at the time, and a satellite's span its scan."""
    if records.bounds is None:
        return False
    start, end = records.bounds
    longest = (end - start).max()
    if quantity is Quantity.TEMPERATURE:
        return bool(longest > _LONGEST_SCAN)
    return bool(quantity is Quantity.ENERGY or longest > DAY or (records.time != end).any())
