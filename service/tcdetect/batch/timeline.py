"""Whether the inputs join into one series in time."""

from collections.abc import Sequence
from pathlib import Path

from tcdetect.batch.record import Survey
from tcdetect.errors import InputError
from tcdetect.storms.calendars import REAL_CALENDAR, from_seconds

_NAMES_SHOWN = 3


def name_some(paths: Sequence[Path]) -> str:
    others = len(paths) - _NAMES_SHOWN
    return ", ".join(map(str, paths[:_NAMES_SHOWN])) + f" and {others:,} more" * (others > 0)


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


def _check_members(surveys: Sequence[Survey]) -> None:
    ensembles = [survey.path for survey in surveys if survey.members]
    if 0 < len(ensembles) < len(surveys):
        single = [survey.path for survey in surveys if not survey.members]
        raise InputError(
            f"There are ensemble members in {name_some(ensembles)}, and none in {name_some(single)}; "
            "expected them in all inputs or none. Score each kind into its own folder."
        )


def _check_repeats(surveys: Sequence[Survey]) -> None:
    holders: dict[int, list[Survey]] = {}
    for survey in surveys:
        members = set(survey.members or [""])
        for second in survey.seconds or ():
            for other in holders.setdefault(second, []):
                if not members.isdisjoint(other.members or [""]):
                    raise _repeated(other, survey)
            holders[second].append(survey)


def _repeated(first: Survey, second: Survey) -> InputError:
    shared = sorted(set(first.seconds or ()) & set(second.seconds or ()))
    date = str(from_seconds(shared[:1], first.calendar)[0])[:19]
    others = f" and {len(shared) - 1:,} more times" * (len(shared) > 1)
    return InputError(
        f"{first.path} and {second.path} both hold {date}{others}; expected no repeated times. Leave one out "
        "or cut the overlap. Score separate runs, regions or forecasts into separate folders."
    )
