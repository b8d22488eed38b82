from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, echo

from tcdetect.cli import link_options as rules
from tcdetect.cli.console import note, with_flags
from tcdetect.cli.options import Accumulation, Device, Geography, Grid, OwnModel, Units, Variable
from tcdetect.wording import counted, marked


def score(
    context: Context,
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="NetCDF or GRIB files, Zarr stores, folders or globs.")
    ],
    out: Annotated[Path, Option(help="The folder for maps and tables. The same command resumes it.")],
    model: OwnModel = None,
    device: Device = "auto",
    variable: Variable = None,
    units: Units = None,
    accumulation: Accumulation = None,
    grid: Grid = None,
    geography: Geography = None,
    keep_precursors: rules.KeepPrecursors = None,
    max_speed_kmh: rules.MaxSpeed = None,
    max_gap_hours: rules.MaxGap = None,
    min_life_hours: rules.MinLife = None,
    min_cyclone_hours: rules.MinCyclone = None,
    max_lead_hours: rules.MaxLead = None,
    max_decay_hours: rules.MaxDecay = None,
    workers: Annotated[
        int | None,
        Option(min=1, help="Processes on this machine. A large job gets one for each core or GPU."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Score on a running Dask cluster instead.")
    ] = None,
    append: Annotated[bool, Option("--append", help="Keep the folder's results for other inputs.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Delete its results for other inputs, models or settings.")
    ] = False,
) -> None:
    """Find cyclones in fields: write maps, detections and tracks."""
    from tcdetect import batch
    from tcdetect.batch.summary import describe_failures
    from tcdetect.cli.progress import progress_bar
    from tcdetect.inference.coverage import percent
    from tcdetect.notices import collected_warnings

    # The warnings are printed after the results that they qualify.
    with progress_bar() as progress, collected_warnings():
        summary = batch.score(
            inputs,
            out,
            model=model,
            device=device,
            variable=variable,
            units=units,
            accumulation=accumulation,
            grid=grid,
            geography=geography,
            scheduler=scheduler,
            workers=workers,
            append=append,
            overwrite=overwrite,
            progress=progress,
            **rules.given(context),
        )
    echo(
        f"{counted(summary.cyclone_detections, 'cyclone detection')} and "
        f"{counted(summary.precursor_detections, 'precursor')} in {counted(summary.fields, 'field')} "
        f"from {counted(summary.inputs, 'input')}."
    )
    if summary.variables:
        echo(f"Read {', '.join(' in '.join(filter(None, pair)) for pair in summary.variables)}.")
    if summary.scored_fraction < 1:
        echo(f"Scored {percent(min(summary.scored_fraction, 0.999))} of their windows; the rest is missing.")
    echo(rules.describe_tracks(summary.linked))
    if summary.device:
        reused = summary.fields - summary.fields_scored
        echo(
            f"Model {summary.model} on {summary.device}."
            + f" {reused:,} fields were already done." * (reused > 0)
        )
    else:
        fields = "other fields" if summary.failures else "fields"
        echo(f"All {fields} were already done, with the model {summary.model}.")
    for line in summary.notes:
        echo(with_flags(line))
    echo(f"Wrote {out}")
    for sentence in summary.warnings:
        note(f"Warning: {marked(sentence)}")
    if summary.failures:
        note(f"Error: {counted(len(summary.failures), 'input')} could not be scored.")
        for line in describe_failures(summary.failures):
            note(f"  {line}")
        raise Exit(1)
