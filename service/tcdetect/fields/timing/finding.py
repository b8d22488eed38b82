"""Periods from the user, the file, or its maker's habit, in that order."""

import numpy as np

from tcdetect.fields.choosing import Choice
from tcdetect.fields.names import Habit
from tcdetect.fields.source import Source
from tcdetect.fields.timing.clock import DAY, HOUR
from tcdetect.fields.timing.periods import (
    SINCE_START,
    Periods,
    around,
    ending,
    era5_period,
    parse_accumulation,
    since_start,
)
from tcdetect.fields.timing.records import Records
from tcdetect.fields.timing.stated import stated_periods, states_snapshots
from tcdetect.fields.timing.sums import Probe, periods_of_sums
from tcdetect.fields.units import Quantity

# A key of the encoding, which survives selection and is lost in averaging.
ONLY_SELECTED = "tcdetect_timed"

_NCEP_BUCKET = 6 * HOUR
_LONGEST_ERA5_LEAD = 18 * HOUR
_TIMED_AT_THE_END = (Habit.ECMWF, Habit.NCEP, Habit.SINCE_START)


def find_periods(choice: Choice, records: Records, accumulation: str | None, probe: Probe) -> Periods:
    source, known, unit = choice
    told = None if accumulation is None else parse_accumulation(accumulation)
    if unit.quantity is Quantity.ENERGY:
        return periods_of_sums(choice, records, told, probe)
    if told == SINCE_START:
        return since_start(source, records, records.clock.origin() if records.clock else None)
    if isinstance(told, float):
        if records.bounds and told:
            return around(np.mean(records.bounds, axis=0), told)
        return (ending if known.habit in _TIMED_AT_THE_END else around)(records.time, told)
    if "averaging_hours" in source.field.attrs:
        return _as_opened(source, records)
    # "time: mean" is true of a mean since the start too, so only bounds can overrule that habit.
    if known.habit is Habit.SINCE_START and not records.bounds:
        return since_start(source, records, None)
    return stated_periods(choice, records) or _by_habit(source, known.habit, records)


def _as_opened(source: Source, records: Records) -> Periods:
    """The periods of a field that `open_field` made, and that the user may have averaged since."""
    attrs = source.field.attrs
    step_hours = attrs.get("step_hours", 0)
    if step_hours and source.field.encoding.get(ONLY_SELECTED):
        stated = True
    else:
        # xarray's `resample(...).mean()` keeps the attributes, and leaves no other trace than longer steps.
        stated = bool(attrs.get("period_stated")) and not 0 < step_hours * HOUR < DAY <= records.spacing
    return around(records.time, float(attrs["averaging_hours"]) * HOUR)._replace(stated=stated)


def _by_habit(source: Source, habit: Habit, records: Records) -> Periods:
    time, lead = records.time, records.lead
    averaged = source.text("GRIB_stepType") == "avg"
    # cfgrib keeps a forecast mean's lead time and drops its start.
    if averaged and lead is not None and lead.any():
        if "ulwrf" in source.name.lower():
            return Periods(time - lead + (lead - 1) // _NCEP_BUCKET * _NCEP_BUCKET, time)
        from_ecmwf = habit is Habit.ECMWF and source.attrs.get("GRIB_centre", "ecmf") == "ecmf"
        if not from_ecmwf or lead.max() > _LONGEST_ERA5_LEAD:
            return since_start(source, records, None)
    if habit is Habit.SINCE_START:
        return since_start(source, records, None)
    if habit in _TIMED_AT_THE_END:
        length = era5_period(records) if habit is Habit.ECMWF else _NCEP_BUCKET
        return ending(time, length)._replace(stated=False)
    if averaged or habit is Habit.MEAN_OVER_STEP:
        return around(time, records.spacing)
    return around(time, 0.0)._replace(stated=states_snapshots(source, records))
