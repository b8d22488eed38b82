"""Whether the inputs join into one series in time."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from tcdetect.batch.record import InputEntry, MemberLabel, Survey, member_labels
from tcdetect.calendars import REAL_CALENDAR, date_text, from_seconds
from tcdetect.errors import InputError
from tcdetect.fields import check_steps_unambiguous
from tcdetect.wording import counted, name_some

# Scans start a little early or late, so only a step this much longer than usual is a gap.
_GAP_STEPS = 1.5
# This many longer steps of one length in a row are a slower pace, as late in a forecast.
_PACE_STEPS = 3


def joint_calendar(surveys: Sequence[Survey]) -> str:
    """Raise InputError unless each time of each member is in one input, and all share a calendar."""
    _check_members(surveys)
    timed = [survey for survey in surveys if survey.seconds]
    files: dict[str, list[Path]] = {}
    for survey in timed:
        # These two agree from 1582 on.
        files.setdefault("standard" if survey.calendar == REAL_CALENDAR else survey.calendar, []).append(
            survey.path
        )
    if len(files) > 1:
        found = "; ".join(f"{calendar} in {name_some(paths)}" for calendar, paths in files.items())
        raise InputError(f"The inputs mix calendars: {found}. Expected one. Score each into its own folder.")
    _check_repeats(timed)
    return next((survey.calendar for survey in timed if survey.calendar != REAL_CALENDAR), REAL_CALENDAR)


def check_periods(surveys: Sequence[Survey]) -> None:
    """Raise InputError if the inputs together are as ambiguous as one file of daily steps would be."""
    unstated = [survey for survey in surveys if survey.period_stated is False and survey.seconds]
    seconds = [second for survey in unstated for second in survey.seconds or ()]
    check_steps_unambiguous(seconds, name_some([survey.path for survey in unstated]))


def _check_members(surveys: Sequence[Survey]) -> None:
    ensembles = [survey.path for survey in surveys if survey.members]
    labels = {str(label) for survey in surveys for label in survey.members or ()}
    # One label throughout names a single run, which other files of it may leave out.
    if len(labels) > 1 and len(ensembles) < len(surveys):
        single = [survey.path for survey in surveys if not survey.members]
        raise InputError(
            f"There are ensemble members in {name_some(ensembles)}, and none in {name_some(single)}; "
            "expected them in all inputs or none. Give all the members together, or score each kind into its "
            "own folder."
        )


def _check_repeats(surveys: Sequence[Survey]) -> None:
    holders: dict[MemberLabel, dict[int, Survey]] = {}
    for survey, members in zip(surveys, member_labels(surveys), strict=True):
        for member in members or [""]:
            held = holders.setdefault(member, {})
            if repeats := held.keys() & (survey.seconds or ()):
                raise _repeated(held[min(repeats)], survey)
            held.update(dict.fromkeys(survey.seconds or (), survey))


def _repeated(first: Survey, second: Survey) -> InputError:
    shared = sorted(set(first.seconds or ()) & set(second.seconds or ()))
    date = _date(shared[0], first.calendar)
    others = f" and {len(shared) - 1:,} more times" * (len(shared) > 1)
    return InputError(
        f"{first.path} and {second.path} both hold {date}{others}; expected no repeated times. Leave one out "
        "or cut the overlap. Score separate runs, regions or forecasts into separate folders."
    )


def describe_gaps(surveys: Sequence[Survey], calendar: str) -> list[str]:
    """Sentences on the times that the series, or some of its members, lack."""
    by_member: dict[MemberLabel, set[int]] = {}
    for survey, members in zip(surveys, member_labels(surveys), strict=True):
        for member in members or [""]:
            by_member.setdefault(member, set()).update(survey.seconds or ())
    seconds = np.array(sorted(set().union(*by_member.values())))
    sentences = []
    # A member that lacks a file of running means has one longer mean, between the others' times.
    if gaps := _gaps(seconds, pace=sorted(max(by_member.values(), key=len, default=()))):
        spans = [f"between {_date(start, calendar)} and {_date(end, calendar)}" for start, end in gaps]
        sentences.append(
            f"The times have {counted(len(gaps), 'gap')}, in which no storm can be found: {name_some(spans)}."
        )
    if short := [member for member, held in by_member.items() if len(held) < len(seconds)]:
        lacking = sum(len(seconds) - len(by_member[member]) for member in short)
        sentences.append(
            f"Some members lack times that others have ({counted(lacking, 'field')}): {name_some(short)}."
        )
    return sentences


def _gaps(seconds: np.ndarray, pace: list[int]) -> list[tuple[int, int]]:
    """The times on either side of each gap, the longest first. The times in `pace` show the usual step."""
    lengths = np.diff(seconds)
    if not lengths.size:
        return []
    steps = lengths / np.quantile(np.diff(pace) if len(pace) > 1 else lengths, 0.5, method="lower")
    places = []
    for _, same in groupby(range(len(steps)), key=steps.round().__getitem__):
        if len(run := list(same)) < _PACE_STEPS:
            places += [place for place in run if steps[place] > _GAP_STEPS]
    return [(seconds[place], seconds[place + 1]) for place in sorted(places, key=lambda at: -lengths[at])]


def _date(second: int, calendar: str) -> str:
    return date_text(from_seconds([second], calendar)[0])


def scored_times(entries: Sequence[InputEntry], calendar: str) -> np.ndarray:
    """The times at which any window of any member was scored."""
    seconds = [
        np.compress(
            np.reshape(entry.scored_fraction or [1] * entry.steps, (entry.steps, -1)).any(axis=1),
            entry.seconds,
        )
        for entry in entries
        if entry.seconds
    ]
    return from_seconds(np.unique(np.concatenate([[], *seconds])), calendar)
