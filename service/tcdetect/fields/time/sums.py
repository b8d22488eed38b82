"""The period of sums in J m-2. ECMWF writes hourly, three-hourly and running sums under one name."""

from collections.abc import Callable

import numpy as np

from tcdetect.calendars import DAY, HOUR, YEAR
from tcdetect.errors import InputError
from tcdetect.fields.names import Habit
from tcdetect.fields.source_variable import SourceVariable
from tcdetect.fields.time.metadata import stated_periods, time_method
from tcdetect.fields.time.periods import (
    ERA5_ENSEMBLE_PERIOD,
    ERA5_PERIOD,
    SINCE_START,
    Periods,
    around,
    ending,
    era5_period,
    since_start,
)
from tcdetect.fields.time.records import Records
from tcdetect.fields.time.steps import only_a_start
from tcdetect.fields.values import FLUX
from tcdetect.fields.variables import Choice

# A period is inferred from magnitudes only if it gives this much in clear sky, as all the tropics do.
_TROPICAL_CLEAR_FLUX = 230

# Gives the magnitude at the clearest places of a plane. It reads the plane, so it is called only when needed.
Probe = Callable[[int], float]


def periods_of_sums(choice: Choice, records: Records, told: float | str | None, probe: Probe) -> Periods:
    source = choice.source
    if told == SINCE_START:
        return _running_total(source, records, probe)
    if records.lead is not None and not records.lead.any() and probe(0) == 0:
        raise only_a_start(source.name)
    stated = stated_periods(choice, records)
    # CDO bounds a group of ERA5's hours by their first and last stamps, which leaves the first hour out.
    gap = records.spacing - np.median(stated.end - stated.start) if stated else None
    if stated and choice.known.habit is Habit.ECMWF and gap == ERA5_PERIOD:
        stated = stated._replace(start=stated.start - ERA5_PERIOD)
    is_sum = time_method(source, records) == "sum" or (records.bounds and not time_method(source, records))
    if stated and is_sum and told is None:
        return stated
    inferred = told is None
    if inferred and choice.known.habit is Habit.ECMWF:
        if stated is None and _grows(source, records, probe):
            return _running_total(source, records, probe)
        told = _ecmwf_period(source, records, probe, is_mean=stated is not None)
    if not isinstance(told, float) or not told:
        raise InputError(
            f"{source.name} is a sum in J m-2, and neither the file nor its values show over what period. "
            f"Give the period, such as ⟦accumulation=6h⟧, or ⟦accumulation={SINCE_START}⟧ for a forecast."
        )
    if stated and not is_sum:
        return stated._replace(summed=told)
    can_probe = told >= DAY and not source.field.chunks
    if can_probe and _ecmwf_period(source, records, probe, is_mean=True) == ERA5_PERIOD:
        # A long mean of ERA5's hourly sums.
        return around(records.time, told)._replace(summed=ERA5_PERIOD)
    # A day's sum shows its period by its size, but an hour's could be the mean of a day's hours.
    return ending(records.time, told)._replace(stated=not inferred or told >= DAY)


def _fits(magnitude: float, seconds: float, least: float = _TROPICAL_CLEAR_FLUX) -> bool:
    return bool(seconds > 0 and least <= magnitude / seconds <= FLUX.clear_high)


def _in_time_order(records: Records) -> np.ndarray:
    first_member = np.flatnonzero(records.member == records.member[0])
    return first_member[np.argsort(records.time[first_member], kind="stable")]


def _grows(source: SourceVariable, records: Records, probe: Probe) -> bool:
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


def _running_total(source: SourceVariable, records: Records, probe: Probe) -> Periods:
    if records.lead is not None:
        return since_start(source, records)
    first = _in_time_order(records)[0]
    # Differences need no start. The first total is kept only if it is evidently of one step.
    back = records.spacing if _fits(probe(first), records.spacing) else YEAR
    return since_start(source, records, records.time[first] - back if records.spacing > 0 else None)


def _ecmwf_period(source: SourceVariable, records: Records, probe: Probe, is_mean: bool) -> float | None:
    """The one period of ECMWF's that gives a possible flux. They differ threefold, and clear skies less."""
    usual = era5_period(source, records)
    if source.field.chunks and not is_mean:
        # Probing would compute. A wrong period is still caught when a step is read.
        return usual
    magnitudes = (probe(record) for record in _in_time_order(records)[:24])
    magnitude = next((value for value in magnitudes if not np.isnan(value)), np.nan)
    for period in (ERA5_PERIOD, usual, DAY * is_mean):
        if _fits(magnitude, period, FLUX.clear_low):
            return period
    periods = (ERA5_ENSEMBLE_PERIOD, records.spacing)
    return next((period for period in periods if _fits(magnitude, period)), None)
