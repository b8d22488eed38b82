"""The period that each stored plane covers."""

import re
from typing import NamedTuple

import numpy as np

from tcdetect.calendars import HOUR, seconds_in
from tcdetect.errors import InputError
from tcdetect.fields.source_variable import SourceVariable
from tcdetect.fields.time.members import is_in_ensemble
from tcdetect.fields.time.records import Records

INSTANT, SINCE_START = "instant", "since-start"
ERA5_PERIOD, ERA5_ENSEMBLE_PERIOD = HOUR, 3 * HOUR


class Periods(NamedTuple):
    """`start` and `end` are equal for snapshots. Planes that share a start are running totals or means."""

    start: np.ndarray
    end: np.ndarray
    # The seconds in each sum, where that is not its period: a daily mean of hourly sums.
    summed: float | None = None
    length_known: bool = True
    # By the user or the file, rather than assumed from the maker's habit.
    stated: bool = True
    # Known to run on from a start, even if the file holds one step.
    are_running: bool = False


def parse_accumulation(accumulation: str) -> float | str:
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


def ending(time: np.ndarray, length: float) -> Periods:
    return Periods(time - length, time)


def around(time: np.ndarray, length: float) -> Periods:
    if np.isnan(length):
        return Periods(time, time, length_known=False)
    return Periods(time - length / 2, time + length / 2)


def since_start(source: SourceVariable, records: Records, start: float | None = None) -> Periods:
    if records.lead is not None:
        return Periods(records.time - records.lead, records.time, are_running=True)
    if records.clock is None or start is None or start > records.time.min():
        raise InputError(
            f"{source.name} runs on from the start of the model run, and the file does not say when that "
            f"was. If its time units count from the start, give ⟦accumulation={SINCE_START}⟧. If it is reset "
            "at every output, give that period, such as ⟦accumulation=3h⟧."
        )
    return Periods(np.full_like(records.time, start), records.time, are_running=True)


def era5_period(source: SourceVariable, records: Records) -> float:
    has_members = records.member_labels is not None and records.member_labels.size > 1
    is_ensemble = (is_in_ensemble(source) or has_members) and not (records.time % ERA5_ENSEMBLE_PERIOD).any()
    return ERA5_ENSEMBLE_PERIOD if is_ensemble else ERA5_PERIOD
