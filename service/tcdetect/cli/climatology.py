"""`tcdetect climatology`: the storms of runs, against best tracks and each other."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from tcdetect.cli.console import as_flag, note
from tcdetect.errors import InputError


def climatology(
    runs: Annotated[
        list[Path],
        Argument(
            metavar="RUN...", help="Output folders or track files. Changes are from the first.", exists=True
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the tables, figures and report.")],
    start: Annotated[str | None, Option(metavar="DATE", help="Such as 1991, 2017-09 or 2017-09-05.")] = None,
    end: Annotated[str | None, Option(metavar="DATE", help="The last day, month or year.")] = None,
    best_tracks: Annotated[Path | None, Option(help="Observed tracks, for biases and correlations.")] = None,
    best_years: Annotated[
        tuple[int, int] | None, Option(metavar="FIRST LAST", help="The observed years, if not the run's own.")
    ] = None,
    wind_minutes: Annotated[
        int | None,
        Option(
            metavar="1|10", help="What the best tracks' winds are means over.", show_default="as headed, or 1"
        ),
    ] = None,
    area: Annotated[
        tuple[float, float, float, float] | None,
        Option(metavar="S N W E", help="Count only within these edges, which may cross the date line."),
    ] = None,
    name: Annotated[list[str] | None, Option(help="A run's name. Give one for each, in order.")] = None,
    calendar: Annotated[
        str | None, Option(help="The CF calendar of runs that are text, such as noleap.")
    ] = None,
    cell: Annotated[float, Option(help="A density cell's side in degrees.")] = 5,
) -> None:
    """Count storms, hurricanes and ACE by basin, compare runs, and write a report."""
    if name and not len(set(name)) == len(name) == len(runs):
        raise InputError(f"Expected a different ⟦name⟧ for each of the {len(runs)} runs, or none at all.")

    from tcdetect.plots.report import REPORT, check_folder, write_climatology
    from tcdetect.products import storm_climatology

    check_folder(out)
    result = storm_climatology(
        dict(zip(name, runs, strict=True)) if name else runs,
        start=start,
        end=end,
        best_tracks=best_tracks,
        best_years=best_years,
        wind_minutes=wind_minutes,
        area=area,
        calendar=calendar,
        cell=cell,
    )
    write_climatology(result, out, as_flag)
    whole = result.summary[result.summary["basin"] == "ALL"].dropna(subset="value")
    headlines = whole[whole["metric"].str.match(r"(storms|ace)_(per_year|in_period)")]
    for reading in dict.fromkeys(filter(None, (origin.get("reading") for origin in result.origins.values()))):
        note(reading)
    for run, origin in result.origins.items():
        echo(f"{run}, {origin['period']}" + (f"; {origin['coverage']}" if "coverage" in origin else ""))
        for row in headlines[headlines["run"] == run].itertuples():
            interval = f" ({row.low:.1f} to {row.high:.1f})" if row.low <= row.high else ""
            echo(f"  {row.metric.replace('_', ' ')}: {row.value:.1f}{interval}")
    echo(f"Wrote {out}. Open {out / REPORT}.")
