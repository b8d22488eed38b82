"""The period that each stored plane covers: from the user, the file, or its maker's habit, in that order."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tcdetect.errors import InputError
from tcdetect.fields.choosing import Choice
from tcdetect.fields.emission import FLUX
from tcdetect.fields.names import Habit
from tcdetect.fields.source import Source
from tcdetect.fields.timing.clock import DAY, HOUR, MONTH, YEAR, seconds_in
from tcdetect.fields.timing.records import Records
from tcdetect.fields.units import Quantity

INSTANT, SINCE_START = "instant", "since-start"

# Matched against descriptions of the variable. The last are ecCodes' step types of monthly means.
_LENGTH_WORDS = {
    r"(annual|yearly)[ _-](mean|av)": YEAR,
    r"monthly|\bavg(ad|as|fc|ia|id|ua)\b": MONTH,
    r"pentad": 5 * DAY,
    r"(?<!sub-)(?<!x)(?<!x )(?<!times )daily": DAY,
}
_CMIP_FREQUENCIES = {"yr": YEAR, "mon": MONTH, "day": DAY, "6hr": 6 * HOUR, "3hr": 3 * HOUR, "1hr": HOUR}
_NCEP_BUCKET = 6 * HOUR
_ERA5_PERIOD, _ERA5_ENSEMBLE_PERIOD = HOUR, 3 * HOUR
# A period is inferred from magnitudes only if it gives this much in clear sky, as all the tropics do.
_TROPICAL_CLEAR_FLUX = 230


class Periods(NamedTuple):
    """`start` and `end` are equal for snapshots. Planes that share a start are running totals or means."""

    start: np.ndarray
    end: np.ndarray
    # The seconds in each sum, where that is not its period: a daily mean of hourly sums.
    summed: float | None = None
    length_known: bool = True


Probe = Callable[[int], float]


def find_periods(choice: Choice, records: Records, accumulation: str | None, probe: Probe) -> Periods:
    """`probe` gives the magnitude at the clearest places of a plane, and is called only if it must be."""
    source, known, unit = choice
    told = None if accumulation is None else _parse_accumulation(accumulation)
    if unit.quantity is Quantity.ENERGY:
        return _of_sums(choice, records, told, probe)
    if told == SINCE_START:
        return _since_start(source, records, records.clock.origin() if records.clock else None)
    if isinstance(told, float):
        if records.bounds:
            return _around(np.mean(records.bounds, axis=0), told)
        return (
            _ending(records.time, told)
            if known.habit in (Habit.ECMWF, Habit.NCEP)
            else _around(records.time, told)
        )
    if "averaging_hours" in source.field.attrs:
        return _around(records.time, float(source.field.attrs["averaging_hours"]) * HOUR)
    return _stated(choice, records) or _by_habit(choice, records)


def _parse_accumulation(accumulation: str) -> float | str:
    text = str(accumulation).strip().lower()
    if text in (INSTANT, SINCE_START):
        return 0.0 if text == INSTANT else text
    match = re.fullmatch(r"(\d+\.?\d*)\s*([a-z]*)", text)
    if match and (unit := seconds_in(match[2] or "h")):
        return float(match[1]) * unit
    raise InputError(
        f"The accumulation {accumulation!r} is not understood. Give a period such as 1h, 30min or 3600s, "
        f"or {SINCE_START}, or {INSTANT}."
    )


def _ending(time: np.ndarray, length: float) -> Periods:
    return Periods(time - length, time)


def _around(time: np.ndarray, length: float) -> Periods:
    if np.isnan(length):
        return Periods(time, time, length_known=False)
    return Periods(time - length / 2, time + length / 2)


def _since_start(source: Source, records: Records, start: float | None) -> Periods:
    if records.lead is not None:
        return Periods(records.time - records.lead, records.time)
    if records.clock is None or start is None or start > records.time.min():
        raise InputError(
            f"{source.name} runs on from the start of the model run, and the file does not say when that was. "
            f"If its time units count from the start, give --accumulation {SINCE_START}. If it is reset at "
            "every output, give that period, such as --accumulation 3h."
        )
    return Periods(np.full_like(records.time, start), records.time)


def _time_method(source: Source, records: Records) -> str | None:
    methods = re.sub(r"\(.*?\)", "", source.text("cell_methods"))
    for axes, method in reversed(re.findall(r"((?:\w+:\s*)+)(\w+)", methods)):
        if {"time", records.time_name.lower()} & set(re.findall(r"\w+", axes)):
            return str(method)
    return None


def _stated(choice: Choice, records: Records) -> Periods | None:
    """The periods, if the file says that its values are means or sums over time."""
    source, _, unit = choice
    method = _time_method(source, records)
    if method in ("minimum", "maximum", "standard_deviation", "variance"):
        raise InputError(
            f"{source.name} is a {method} over time; expected snapshots, means or sums. Use the original steps."
        )
    if records.bounds and method != "point":
        start, end = records.bounds
        # Without a method, bounds that end at the time (CAM) or that span a satellite's scan go with snapshots.
        snapshot = (records.time == end).all() or unit.quantity is Quantity.TEMPERATURE
        longest_snapshot = 3 * HOUR if unit.quantity is Quantity.TEMPERATURE else DAY
        if (
            method
            or unit.quantity is Quantity.ENERGY
            or not snapshot
            or (end - start).max() > longest_snapshot
        ):
            return Periods(start, end)
    if method == "point":
        return None

    words = source.text("long_name", "description", "statistic", "GRIB_stepType")
    lengths = [length for pattern, length in _LENGTH_WORDS.items() if re.search(pattern, words)]
    frequency = _CMIP_FREQUENCIES.get(str(source.attrs.get("frequency")), 0)
    if frequency >= DAY or (frequency and method):
        lengths.append(frequency)
    # The Climate Data Store's daily statistics keep the attributes of the hourly data, and add only this.
    if records.clock and "time_shift" in source.variables[records.time_name].attrs:
        lengths.append(DAY)
    if 28 * DAY <= records.spacing <= 31 * DAY and np.unique(records.time).size > 2:
        lengths.append(MONTH)
    if lengths:
        return _around(records.time, max(lengths))
    if method == "sum":
        return _ending(records.time, records.spacing) if records.spacing > 0 else None
    return _around(records.time, records.spacing) if method else None


def _by_habit(choice: Choice, records: Records) -> Periods:
    source, habit, time = choice.source, choice.known.habit, records.time
    averaged = source.text("GRIB_stepType") == "avg"
    if habit is Habit.SINCE_START:
        return _since_start(source, records, None)
    if habit is Habit.ECMWF:
        return _ending(time, _era5_period(records))
    if averaged and records.lead is not None and "ulwrf" in source.name.lower():
        return Periods(time - records.lead + (records.lead - 1) // _NCEP_BUCKET * _NCEP_BUCKET, time)
    if habit is Habit.NCEP:
        return _ending(time, _NCEP_BUCKET)
    return _around(time, records.spacing if averaged or habit is Habit.MEAN_OVER_STEP else 0.0)


def _era5_period(records: Records) -> float:
    ensemble = records.member_labels is not None and records.member_labels.size > 1
    return (
        _ERA5_ENSEMBLE_PERIOD
        if ensemble and not (records.time % _ERA5_ENSEMBLE_PERIOD).any()
        else _ERA5_PERIOD
    )


def _of_sums(choice: Choice, records: Records, told: float | str | None, probe: Probe) -> Periods:
    source = choice.source
    if told == SINCE_START:
        return _running_total(source, records, probe)
    stated = _stated(choice, records)
    is_sum = _time_method(source, records) == "sum" or (records.bounds and not _time_method(source, records))
    if stated and is_sum and told is None:
        return stated
    if told is None and choice.known.habit is Habit.ECMWF:
        if stated is None and _grows(source, records, probe):
            return _running_total(source, records, probe)
        told = _ecmwf_period(source, records, probe, is_mean=stated is not None)
    if not isinstance(told, float) or not told:
        raise InputError(
            f"{source.name} is a sum in J m-2, and neither the file nor its values show over what period. "
            f"Give the period, such as --accumulation 6h, or --accumulation {SINCE_START} for a forecast."
        )
    return stated._replace(summed=told) if stated and not is_sum else _ending(records.time, told)


def _fits(magnitude: float, seconds: float, least: float = _TROPICAL_CLEAR_FLUX) -> bool:
    return bool(seconds > 0 and least <= magnitude / seconds <= FLUX.clear_high)


def _in_time_order(records: Records) -> np.ndarray:
    first_member = np.flatnonzero(records.member == records.member[0])
    return first_member[np.argsort(records.time[first_member], kind="stable")]


def _grows(source: Source, records: Records, probe: Probe) -> bool:
    """Whether the sums run on from a forecast's start. ERA5's are reset, under the same metadata."""
    if records.lead is not None and records.lead.any():
        # cfgrib pads ERA5's first and last forecasts with empty steps.
        for record in np.argsort(-records.lead, kind="stable")[:24]:
            if not np.isnan(magnitude := probe(record)):
                lead = records.lead[record]
                return _fits(magnitude, lead) or (lead > 6 * HOUR and _fits(magnitude, lead, FLUX.clear_low))
    order = _in_time_order(records)
    if order.size < 2 or source.field.chunks:
        return False
    return _fits(probe(order[1]) - probe(order[0]), np.diff(records.time[order[:2]])[0], FLUX.clear_low)


def _running_total(source: Source, records: Records, probe: Probe) -> Periods:
    if records.lead is not None:
        return _since_start(source, records, None)
    first = _in_time_order(records)[0]
    # Differences need no start. The first total is kept only if it is evidently of one step.
    back = records.spacing if _fits(probe(first), records.spacing) else YEAR
    return _since_start(source, records, records.time[first] - back if records.spacing > 0 else None)


def _ecmwf_period(source: Source, records: Records, probe: Probe, is_mean: bool) -> float | None:
    """The one period of ECMWF's that gives a possible flux. They differ threefold, and clear skies less."""
    usual = _era5_period(records)
    if source.field.chunks and not is_mean:
        # Probing would compute. A wrong period is still caught when a step is read.
        return usual
    magnitudes = (probe(record) for record in _in_time_order(records)[:24])
    magnitude = next((value for value in magnitudes if not np.isnan(value)), np.nan)
    for period in (_ERA5_PERIOD, usual, DAY * is_mean):
        if _fits(magnitude, period, FLUX.clear_low):
            return period
    return next(
        (period for period in (_ERA5_ENSEMBLE_PERIOD, records.spacing) if _fits(magnitude, period)), None
    )
