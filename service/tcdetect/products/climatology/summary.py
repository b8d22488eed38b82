"""What `tcdetect climatology` computes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tcdetect import __version__
from tcdetect.area import Area
from tcdetect.calendars import STAMP_YEAR, Period
from tcdetect.errors import InputError
from tcdetect.notices import collected_warnings, warn
from tcdetect.products.climatology.comparisons import against_observed, against_run
from tcdetect.products.climatology.correlations import correlations
from tcdetect.products.climatology.densities import density_maps
from tcdetect.products.climatology.estimates import difference, estimates, with_intervals
from tcdetect.products.climatology.results import Climatology
from tcdetect.products.climatology.runs import Run, read_run
from tcdetect.products.climatology.tally import ALL, AMOUNTS, Tally
from tcdetect.storms.basins import BASINS
from tcdetect.wording import Message

# Shares of the days of a year.
_WHOLE_YEAR, _MONTH = 0.97, 0.075

Source = str | Path


def storm_climatology(
    runs: Source | Sequence[Source] | Mapping[str, Source],
    *,
    start: str | None = None,
    end: str | None = None,
    best_tracks: Source | None = None,
    best_years: tuple[int, int] | None = None,
    wind_minutes: int | None = None,
    area: tuple[float, float, float, float] | None = None,
    calendar: str | None = None,
    cell: float = 5,
) -> Climatology:
    """Count the storms of runs, and compare each with the first and with best tracks.

    Args:
        runs: Output folders, whose maps are not needed, or track files. A mapping gives them names.
        start: The first time, day, month or year of every run, such as "1991" or "2017-09-05".
        end: The last, which is included whole.
        best_tracks: Observed tracks. They count only on the days and at the places that a run scored.
        best_years: The first and last observed year, to compare climates and not the same days.
        wind_minutes: What the best tracks' winds are means over, 1 or 10. By default as headed, or 1.
        area: The south, north, west and east edges in degrees, outside which nothing counts.
        calendar: The CF calendar of the runs that are text files and do not state theirs.
        cell: The side of a density's cell in degrees. It must divide 90.

    Returns:
        Tables and maps. Winds are 1-minute means in knots, and ACE is in 10⁴ kt².

    Raises:
        InputError: A run cannot be read, or has nothing in the period and the area.

    Examples:
        >>> rows = ["A,2001-09-01 06:00,15,140,100", "B,2002-09-01 06:00,15,140,100"]
        >>> _ = Path("found.csv").write_text("\\n".join(["track_id,time,lat,lon,wind", *rows]))
        >>> summary = storm_climatology({"mine": "found.csv"}, start="2001", end="2002").summary
        >>> summary.query("basin == 'WP' and metric in ('storms_per_year', 'ace_per_year')")["value"].tolist()
        [1.0, 1.0]
    """
    if not (0.5 <= cell <= 30 and np.isclose(90 / cell, round(90 / cell))):
        raise InputError(f"⟦cell⟧ is {cell:g}; expected degrees from 0.5 to 30 that divide 90, such as 2.5.")
    if wind_minutes not in (None, 1, 10):
        raise InputError(f"⟦wind_minutes⟧ is {wind_minutes}; expected 1 or 10.")
    if (best_years or wind_minutes) and not best_tracks:
        raise InputError("⟦best_years⟧ and ⟦wind_minutes⟧ are for best tracks. Give them with ⟦best_tracks⟧.")
    period, chosen, paths = Period.parse(start, end), Area.parse(*area) if area else None, _named(runs)
    try:
        with collected_warnings() as notices:
            read, best = [], None
            for name, path in paths.items():
                with _naming(name):
                    read.append(read_run(name, path, period, chosen, calendar))
            if best_tracks:
                path = Path(best_tracks).expanduser()
                name = _plain(path.stem) + " (best tracks)" * (_plain(path.stem) in paths)
                scored = Period(min(run.times[0] for run in read), max(run.times[-1] for run in read))
                years = Period.parse(*(f"{year:04d}" for year in best_years)) if best_years else Period()
                with _naming(name):
                    best = read_run(
                        name,
                        path,
                        years,
                        chosen,
                        wind_minutes=wind_minutes,
                        matters=None if best_years else scored,
                    )
            result = _compiled(read, best, best_years is None, cell)
    finally:
        notices.pass_on()
    return replace(result, warnings=list(map(Message, notices.sentences())))


def _compiled(runs: list[Run], best: Run | None, same_days: bool, cell: float) -> Climatology:
    tallies = {run.name: Tally(run.census(run.exposure)) for run in runs}
    origins = {run.name: run.origin for run in runs}
    units = {name: _unit(tally, warns=True) for name, tally in tallies.items()}
    for name, tally in tallies.items():
        if not tally.has_winds:
            warn(f"{name} has no winds, as its model gives none, so its hurricanes and ACE are missing.")
    pairs = against_observed(runs, tallies, best, same_days) if best else []
    for comparison, own, observed in pairs:
        tallies[comparison.reference], units[comparison.reference] = observed, _unit(own)
        origins[comparison.reference] = best.origin | {"period": comparison.reference_period} if best else {}
    pairs += filter(None, (against_run(run, runs[0], tallies) for run in runs[1:]))

    rows = [(name, _own_rows(tally, units[name])) for name, tally in tallies.items()]
    for comparison, own, reference in pairs:
        table = with_intervals(difference(estimates(own), estimates(reference)))
        rows.append((comparison.run, _renamed(table, _unit(own), f"_{comparison.kind}")))
        if comparison.kind == "bias":
            rows.append((comparison.run, correlations(own, reference, comparison.same_days)))
        else:
            index = pd.MultiIndex.from_tuples([(ALL, "made_differently")], names=["basin", "metric"])
            rows.append((comparison.run, pd.DataFrame({"value": float(bool(comparison.unlike))}, index)))
    summary = pd.concat([table.reset_index().assign(run=name) for name, table in rows], ignore_index=True)
    storms = pd.concat({name: tally.storms for name, tally in tallies.items()}, names=["run"]).reset_index()
    densities = density_maps(tallies, pairs, cell, units).assign_attrs(source=f"tcdetect {__version__}")
    return Climatology(
        storms=storms.round({"ace": 4}),
        summary=summary[["run", "basin", "metric", "value", "low", "high"]].round(6),
        densities=densities,
        by_month=pd.concat({name: tally.by_month for name, tally in tallies.items()}, names=["run"]),
        by_year=pd.concat({name: tally.by_year for name, tally in tallies.items()}, names=["run"]),
        origins=origins,
        comparisons=[comparison for comparison, *_ in pairs],
        area=runs[0].exposure.shown_with([run.exposure for run in runs[1:]]),
        warnings=[],
    )


def _unit(tally: Tally, warns: bool = False) -> str:
    """Part of one year says nothing of a year. The same season of several is their yearly season."""
    census = tally.census
    share = census.exposure.share_of_year()
    if share >= _WHOLE_YEAR:
        return "per_year"
    is_season = census.is_yearly and share >= _MONTH
    if warns:
        what = "its yearly figures are for those days alone" if is_season else "it has no yearly figures"
        warn(f"{census.name} covers {share:.0%} of the days of a year, so {what}.")
    return "per_year" if is_season else "in_period"


def _own_rows(tally: Tally, unit: str) -> pd.DataFrame:
    table = with_intervals(estimates(tally))
    table = _renamed(table.assign(low=table["low"].clip(lower=0)), unit)
    metrics = table.index.unique("metric")
    metrics = metrics.append(pd.Index(f"{name}_per_year" for name in AMOUNTS)).unique()
    table = table.reindex(pd.MultiIndex.from_product([[ALL, *BASINS], metrics], names=table.index.names))
    table.loc[(ALL, "years"), "value"] = len(np.unique(tally.census.times // STAMP_YEAR))
    table.loc[(ALL, "members"), "value"] = tally.census.members
    table.loc[(ALL, "share_of_year"), "value"] = tally.census.exposure.share_of_year()
    return table


def _renamed(table: pd.DataFrame, unit: str, suffix: str = "") -> pd.DataFrame:
    return table.rename(lambda name: name + f"_{unit}" * (name in AMOUNTS) + suffix, level="metric")


def _named(runs: Source | Sequence[Source] | Mapping[str, Source]) -> dict[str, Path]:
    """By default a run has the name of its folder or file, and of its parent too where that is taken."""
    runs = [runs] if isinstance(runs, str | Path) else runs
    if not runs:
        raise InputError("There is no run; expected an output folder or a track file.")
    if isinstance(runs, Mapping):
        return {_plain(str(name)): Path(path).expanduser() for name, path in runs.items()}
    paths = [Path(path).expanduser() for path in runs]
    names = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    for longer in (lambda path: path.name, lambda path: f"{path.resolve().parent.name}/{path.name}", str):
        taken = Counter(names)
        names = [longer(path) if taken[name] > 1 else name for name, path in zip(names, paths, strict=True)]
    if len(set(names)) < len(names):
        raise InputError(f"{Counter(names).most_common(1)[0][0]} is given twice; expected each run once.")
    return dict(zip(map(_plain, names), paths, strict=True))


def _plain(name: str) -> str:
    """A file's name need not be UTF-8, and what is written must."""
    return name.encode(errors="replace").decode()


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error if name in error.marked else type(error)(f"{name}: {error.marked}") from None
