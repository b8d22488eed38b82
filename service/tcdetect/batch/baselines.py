"""Which file of a forecast holds the step before another's, for running totals and means."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from math import inf
from operator import attrgetter
from pathlib import Path

from tcdetect.batch.record import Baseline, Survey
from tcdetect.errors import BlankStartError

_second = attrgetter("second")


def find_baselines(surveys: Sequence[Survey]) -> dict[Path, tuple[Baseline, ...]]:
    """For each input, the files with its members' last steps before it in the same running value."""
    runs: dict[Hashable, list[Baseline]] = defaultdict(list)
    for survey in surveys:
        if survey.running:
            since, until = survey.running.last
            for run in _runs(survey, since, place=-1):
                runs[run].append(Baseline(path=survey.path, signature=survey.signature, second=until))
    for files in runs.values():
        files.sort(key=_second)

    def before(survey: Survey) -> Iterator[Baseline]:
        if survey.running:
            since, until = survey.running.first
            for run in _runs(survey, since, place=0):
                if count := bisect_left(runs[run], until, key=_second):
                    yield runs[run][count - 1]

    return {survey.path: tuple(dict.fromkeys(before(survey))) for survey in surveys}


def is_improved_by(survey: Survey, baselines: Sequence[Baseline]) -> bool:
    """Whether one is new, and no further back than those it has. Its results outlive its baselines' files."""
    return any(
        baseline not in survey.baselines
        and baseline.second >= min(map(_second, survey.baselines), default=-inf)
        for baseline in baselines
    )


def no_step_before(survey: Survey) -> BlankStartError:
    return BlankStartError(
        "It gives no map: without the forecast's step before it, it is a mean over "
        f"{survey.averaging_hours:.4g} hours, which smears moving storms. Give that step's file too."
        + " Or use the model daily, which takes means of up to 24 hours."
        * ((survey.averaging_hours or 0) <= 24)
    )


def _runs(survey: Survey, since: int, place: int) -> list[Hashable]:
    """What the files of one running value share, for each member."""
    start = survey.starts[place] if survey.starts else None
    members: Sequence[Hashable] = survey.members or [survey.first_member]
    return [(member, start, since, survey.units, survey.cells) for member in members]
