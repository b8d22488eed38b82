"""When each stored plane is valid, which period it covers, and how planes make steps."""

from tcdetect.fields.time.attributes import with_stated_times
from tcdetect.fields.time.axes import time_dims
from tcdetect.fields.time.forecasts import RUNNING, RunningPeriods, forecast_starts, running_periods
from tcdetect.fields.time.period_rules import ONLY_SELECTED, find_periods
from tcdetect.fields.time.records import find_records
from tcdetect.fields.time.steps import Baselines, Steps, check_steps_unambiguous, plan_steps

__all__ = [
    "ONLY_SELECTED",
    "RUNNING",
    "Baselines",
    "RunningPeriods",
    "Steps",
    "check_steps_unambiguous",
    "find_periods",
    "find_records",
    "forecast_starts",
    "plan_steps",
    "running_periods",
    "time_dims",
    "with_stated_times",
]
