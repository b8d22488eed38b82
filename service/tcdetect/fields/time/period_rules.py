"""Periods from the user, the file, or its maker's habit, in that order."""

import re

import numpy as np

from tcdetect.calendars import DAY, HOUR
from tcdetect.fields.names import Habit
from tcdetect.fields.source_variable import SourceVariable, number_in
from tcdetect.fields.time.forecasts import LONGEST_REANALYSIS_LEAD
from tcdetect.fields.time.metadata import contradiction, stated_periods, states_snapshots
from tcdetect.fields.time.periods import (
    SINCE_START,
    Periods,
    around,
    ending,
    era5_period,
    parse_accumulation,
    since_start,
)
from tcdetect.fields.time.records import Records
from tcdetect.fields.time.sums import Probe, periods_of_sums
from tcdetect.fields.values import Quantity
from tcdetect.fields.variables import Choice
from tcdetect.notices import warn

# A key of the encoding, which survives selection and is lost in averaging.
ONLY_SELECTED = "tcdetect_timed"

_NCEP_BUCKET = 6 * HOUR
_TIMED_AT_THE_END = (Habit.ECMWF, Habit.NCEP, Habit.MEAN_UNTIL_TIME, Habit.SINCE_START)


def find_periods(choice: Choice, records: Records, accumulation: str | None, probe: Probe) -> Periods:
    source, known, unit = choice
    told = None if accumulation is None else parse_accumulation(accumulation)
    if told is not None and (said := contradiction(choice, records, told)):
        warn(f"{source.name} is read with accumulation {accumulation}, as asked, but the file says {said}.")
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
        return since_start(source, records)
    return stated_periods(choice, records) or _by_habit(source, known.habit, records)


def _as_opened(source: SourceVariable, records: Records) -> Periods:
    """The periods of a field that `open_field` made, and that the user may have averaged since."""
    attrs = source.field.attrs
    step_hours = number_in(attrs, "step_hours")
    if step_hours > 0 and source.field.encoding.get(ONLY_SELECTED):
        stated = True
    else:
        # xarray's `resample(...).mean()` keeps the attributes, and leaves no other trace than longer steps.
        stated = number_in(attrs, "period_stated") == 1 and not 0 < step_hours * HOUR < DAY <= records.spacing
    return around(records.time, number_in(attrs, "averaging_hours") * HOUR)._replace(stated=stated)


def _by_habit(source: SourceVariable, habit: Habit, records: Records) -> Periods:
    time, lead = records.time, records.lead
    averaged = source.text("GRIB_stepType") == "avg"
    # cfgrib keeps a forecast mean's lead time and drops its start.
    if averaged and lead is not None and lead.any():
        if "ulwrf" in source.name.lower():
            return _ncep_means(source, records)
        from_ecmwf = habit is Habit.ECMWF and source.attrs.get("GRIB_centre", "ecmf") == "ecmf"
        if not from_ecmwf or lead.max() > LONGEST_REANALYSIS_LEAD:
            return since_start(source, records)
    if habit is Habit.SINCE_START:
        return since_start(source, records)
    if habit is Habit.ECMWF:
        return ending(time, era5_period(source, records))._replace(stated=False)
    if averaged or habit is Habit.MEAN_OVER_STEP:
        return around(time, records.spacing)
    snapshots = states_snapshots(source, records)
    if habit is Habit.NCEP and not snapshots and not _is_regional(source):
        return _ncep_means(source, records)._replace(stated=False)
    if habit is Habit.MEAN_UNTIL_TIME and not snapshots:
        return ending(time, float(np.fmin(records.spacing, _NCEP_BUCKET)))._replace(stated=False)
    return around(time, 0.0)._replace(stated=snapshots)


def _ncep_means(source: SourceVariable, records: Records) -> Periods:
    """GFS restarts its mean every six hours of a forecast, and starts one at 00, 06, 12 and 18 UTC."""
    # The model's own output states the hours between restarts.
    hours = number_in(source.attrs, "fhzero")
    bucket = hours * HOUR if hours > 0 else _NCEP_BUCKET
    if records.clock is None:
        return ending(records.time, bucket)
    if records.lead is None:
        return Periods((records.time - 1) // bucket * bucket, records.time, are_running=True)
    return Periods(records.time - records.lead + (records.lead - 1).clip(0) // bucket * bucket, records.time)


def _is_regional(source: SourceVariable) -> bool:
    """HRRR and RAP write snapshots under GFS's name. wgrib2 keeps their grid, and NOMADS their title."""
    title = str(source.attrs.get("title")).lower()
    return "x" in source.field.dims or bool(re.search(r"\bhrrr\b|rapid refresh", title))
