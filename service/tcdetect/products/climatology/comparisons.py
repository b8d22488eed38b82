"""Two runs, or a run and best tracks, cut to what both can tell of."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tcdetect.calendars import span_text
from tcdetect.errors import InputError
from tcdetect.notices import warn
from tcdetect.products.climatology.exposure import Exposure
from tcdetect.products.climatology.results import Comparison, Pair
from tcdetect.products.climatology.runs import MAKING, Run
from tcdetect.products.climatology.tally import Tally


def against_run(run: Run, first: Run, whole: Mapping[str, Tally]) -> Pair | None:
    """Each on its own years, in the seasons and places that both have."""
    try:
        own, other = (
            _cut(a, a.exposure.limited_to(b.exposure), whole) for a, b in ((run, first), (first, run))
        )
    except InputError:
        warn(f"{run.name} and {first.name} share no season and place, so they are not compared.")
        return None
    if own is not whole[run.name] or other is not whole[first.name]:
        warn(f"{run.name} and {first.name} are compared only in the seasons and places that both cover.")
    stated = [key for key in MAKING if key in run.origin and key in first.origin]
    unlike = tuple(key for key in stated if run.origin[key] != first.origin[key])
    comparison = Comparison("change", run.name, first.name, _period(own), _period(other), unlike=unlike)
    if unlike:
        warn(comparison.caution())
    elif "model" not in stated and run.origin["tracker"] == "tcdetect":
        warn(f"It is not known if {run.name} and {first.name} were made alike. Give their output folders.")
    return comparison, own, other


def against_observed(runs: list[Run], whole: Mapping[str, Tally], best: Run, same_days: bool) -> list[Pair]:
    """Best tracks are cut for each run. They keep their own name if all the cuts are the same."""
    pairs: list[Pair] = []
    cuts: list[tuple[str, Tally]] = []
    for run in runs:
        shares_days = same_days and bool(np.isin(run.exposure.days, best.exposure.days).any())
        try:
            scored = run.exposure.on_days(best.exposure.days) if shares_days else run.exposure
            own = _cut(run, scored.limited_to(best.exposure), whole)
            exposure = own.census.exposure
            seen = exposure.observed(int(best.exposure.patterns.max()))
            seen = seen if shares_days else best.exposure.limited_to(exposure)
        except InputError:
            warn(f"{run.name} and {best.name} share no season and place, so they are not compared.")
            continue
        alike = (cut for cut in cuts if cut[1].census.exposure.equals(seen))
        if (cut := next(alike, None)) is None:
            census = best.census(seen, own.census.times if shares_days else None)
            cuts.append(cut := (f"{best.name}, as for {run.name}", Tally(census)))
        comparison = Comparison("bias", run.name, cut[0], _period(own), _period(cut[1]), shares_days)
        if same_days and not shares_days:
            warn(
                f"{run.name} shares no day with {best.name}, so it is compared with {_period(cut[1])}. "
                "Choose other years with ⟦best_years⟧."
            )
        elif shares_days and len(exposure.days) < len(run.exposure.days):
            warn(f"{run.name} is compared with {best.name} only on the days that both cover, {_period(own)}.")
        if basins := [basin for basin in run.exposure.basins() if basin not in exposure.basins()]:
            warn(f"{best.name} does not cover {', '.join(basins)}, which the biases of {run.name} leave out.")
        pairs.append((comparison, own, cut[1]))
    if len(cuts) == 1:
        return [(replace(comparison, reference=best.name), own, other) for comparison, own, other in pairs]
    return pairs


def _cut(run: Run, exposure: Exposure, whole: Mapping[str, Tally]) -> Tally:
    return whole[run.name] if exposure.equals(run.exposure) else Tally(run.census(exposure))


def _period(tally: Tally) -> str:
    return span_text(tally.census.times)
