"""What a file says about averaging in time."""

import re

import numpy as np

from tcdetect.calendars import DAY, HOUR, MONTH, YEAR
from tcdetect.errors import InputError
from tcdetect.fields.names import Habit
from tcdetect.fields.source_variable import SourceVariable, text_of
from tcdetect.fields.time.periods import Periods, around, ending, since_start
from tcdetect.fields.time.records import Records
from tcdetect.fields.values import Quantity
from tcdetect.fields.variables import Choice
from tcdetect.notices import warn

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
_NCL_SUFFIX = r"_(GDS\d+|P\d+|\d+)_\w+_(?P<statistic>ave|avg|acc|min|max)((?P<hours>\d+)h)?$"
_GRIB_STATISTICS = {"ave": "mean", "avg": "mean", "acc": "sum", "min": "minimum", "max": "maximum"}
_CMIP_FREQUENCIES = {"yr": YEAR, "mon": MONTH, "day": DAY, "6hr": 6 * HOUR, "3hr": 3 * HOUR, "1hr": HOUR}
_LONGEST_SCAN = 3 * HOUR


def stated_periods(choice: Choice, records: Records) -> Periods | None:
    """The periods, if the file says that its values are means or sums over time."""
    source = choice.source
    method = time_method(source, records)
    if method in ("minimum", "maximum", "standard_deviation", "variance"):
        raise InputError(
            f"{source.name} is a {method} over time; expected snapshots, means or sums. Use the original "
            "steps."
        )
    if method == "point":
        return None
    if exact := _exact_periods(choice, records, method):
        return exact
    if "mixed_intervals" in source.name.lower():
        raise InputError(
            f"{source.name} holds means over differing periods, and their bounds are missing. Keep the "
            "time's bounds in the file. In Python, pass the whole Dataset."
        )
    lengths = _described_lengths(choice, records, method)
    if 28 * DAY <= records.spacing <= 31 * DAY and np.unique(records.time).size > 2:
        lengths.append(MONTH)
    if lengths:
        return around(records.time, max(lengths))
    if method == "mean" and records.spacing < DAY:
        _warn_of_lost_bounds(source, records)
    if method == "sum":
        return ending(records.time, records.spacing) if records.spacing > 0 else None
    return around(records.time, records.spacing) if method else None


def contradiction(choice: Choice, records: Records, told: float | str) -> str | None:
    """What the file plainly says of its periods, if the user's `accumulation` says otherwise."""
    method = time_method(choice.source, records)
    if method == "point" or choice.source.text("GRIB_stepType") == "instant":
        # GRIB 1 files ECMWF's running sums as instants.
        return "that it holds snapshots" if told and choice.unit.quantity is not Quantity.ENERGY else None
    if choice.unit.quantity is Quantity.ENERGY and method == "mean":
        return None
    if exact := _exact_periods(choice, records, method):
        lengths = np.unique(exact.end - exact.start)
        agrees = np.ptp(exact.start) == 0 if isinstance(told, str) else np.allclose(lengths, told, rtol=0.1)
    elif described := _described_lengths(choice, records, method):
        lengths = np.array([max(described)])
        agrees = not isinstance(told, str) and np.allclose(lengths, told, rtol=0.1)
    else:
        return f"that it holds each period's {method}" if method and not told else None
    hours = " to ".join(dict.fromkeys(f"{length / HOUR:.4g}" for length in lengths[[0, -1]]))
    return None if agrees else f"that each value covers {hours} h"


def _exact_periods(choice: Choice, records: Records, method: str | None) -> Periods | None:
    """From bounds, or from the name and attribute that NCL gives a GRIB message's period."""
    source = choice.source
    bounded = method or _bounds_imply_a_period(records, choice.unit.quantity)
    if records.bounds and bounded and not _bounds_were_averaged(records):
        return Periods(*records.bounds)
    if (suffix := re.search(_NCL_SUFFIX, source.name)) and suffix["hours"]:
        return ending(records.time, int(suffix["hours"]) * HOUR)
    if source.text("statistical_process_duration") == "initial time to forecast time":
        return since_start(source, records)
    return None


def _warn_of_lost_bounds(source: SourceVariable, records: Records) -> None:
    """Times on whole multiples of the step are more likely the periods' ends than their middles."""
    lost = text_of(source.variables[records.time_name], "bounds")
    if lost and lost not in source.variables and not (records.time % records.spacing).any():
        warn(
            f"{source.name} lacks its time bounds, {lost}, so its times may be half a step out. In Python, "
            "pass the whole Dataset."
        )


def _described_lengths(choice: Choice, records: Records, method: str | None) -> list[float]:
    source = choice.source
    words = " ".join(
        [_description(source), *re.findall(_MEAN_IN_TITLE, str(source.attrs.get("title")).lower())]
    )
    lengths = [length for pattern, length in _LENGTH_WORDS.items() if re.search(pattern, words)]
    frequency = _CMIP_FREQUENCIES.get(str(source.attrs.get("frequency")), 0)
    if frequency >= DAY or (frequency and method and not records.spacing >= DAY):
        lengths.append(frequency)
    if noted := _noted_length(choice, records):
        lengths.append(noted)
    # The Climate Data Store's daily statistics keep the attributes of the hourly data, and add only this.
    if records.clock and "time_shift" in source.variables[records.time_name].attrs:
        lengths.append(DAY)
    return lengths


def _description(source: SourceVariable) -> str:
    return f"{source.name.lower()} {source.text('long_name', 'description', 'statistic', 'GRIB_stepType')}"


def states_snapshots(source: SourceVariable, records: Records) -> bool:
    """Whether the file says so, in CF's or GRIB's terms, in words, or by the short span of a scan."""
    is_scan = records.bounds and (records.bounds[1] - records.bounds[0]).max() <= _LONGEST_SCAN
    return bool(
        time_method(source, records) == "point"
        or re.search(_SNAPSHOT_WORDS, _description(source))
        or str(source.attrs.get("frequency")).endswith("Pt")
        or (is_scan and not _bounds_were_averaged(records))
    )


def time_method(source: SourceVariable, records: Records) -> str | None:
    method = _cell_method(source, records)
    # CDO's means get bounds, but may get no method, or keep their input's "time: point".
    doubtful = method == "point" or (method is None and records.bounds)
    return "mean" if doubtful and re.search(_CDO_TIME_MEAN, str(source.attrs.get("history"))) else method


def _cell_method(source: SourceVariable, records: Records) -> str | None:
    methods = re.sub(r"\(.*?\)", "", source.text("cell_methods"))
    for axes, method in reversed(re.findall(r"((?:\w+:\s*)+)(\w+)", methods)):
        if {"time", records.time_name.lower()} & set(re.findall(r"\w+", axes)):
            return str(method)
    # THREDDS and NCL keep GRIB's word for it.
    statistic = source.text("Grib_Statistical_Interval_Type", "type_of_statistical_processing")
    if not statistic and (suffix := re.search(_NCL_SUFFIX, source.name)):
        statistic = suffix["statistic"]
    return _GRIB_STATISTICS.get(statistic[:3])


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
