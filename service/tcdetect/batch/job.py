"""What `tcdetect score` does."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from tcdetect.batch.allocation import WorkersOnDemand
from tcdetect.batch.bundles import check_daily_is_needed, choose_bundle
from tcdetect.batch.inputs import find_inputs
from tcdetect.batch.passes import Passes, Progress
from tcdetect.batch.record import TRACKS, FolderRecord, InputEntry, ScoringSettings
from tcdetect.batch.retention import Retention
from tcdetect.batch.summary import (
    Summary,
    describe_alike,
    describe_failures,
    mean_scored_fraction,
    warnings_of,
)
from tcdetect.batch.timeline import check_periods, joint_calendar, scored_times
from tcdetect.batch.workspace import Workspace, claimed
from tcdetect.errors import BlankStartError, InputError, NeedsDailyError
from tcdetect.inference.backends.devices import parse_device, precision_of
from tcdetect.inference.bundle import AUTO, DAILY, ENSEMBLE
from tcdetect.notices import warn
from tcdetect.outputs import CYCLONE
from tcdetect.read_options import ReadOptions
from tcdetect.storms import LinkRules
from tcdetect.storms.geography import weighed_by_geography
from tcdetect.storms.tracks import link
from tcdetect.wording import Message, counted, name_some


def score(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    model: str | Path | None = None,
    device: str = "auto",
    variable: str | None = None,
    units: str | None = None,
    accumulation: str | None = None,
    grid: str | Path | None = None,
    geography: bool | None = None,
    keep_precursors: bool | None = None,
    scheduler: Any = None,
    workers: int | None = None,
    append: bool = False,
    overwrite: bool = False,
    progress: Progress = lambda doing, done, total: None,
    **rules: float,
) -> Summary:
    """Score fields into an output folder of maps, detections and tracks, resuming what it already holds.

    Without `scheduler`, a large job starts worker processes here. A script must therefore call this under
    `if __name__ == "__main__"`, or pass `workers=1`.

    Args:
        inputs: NetCDF or GRIB files, Zarr stores, folders or globs.
        out: The output folder.
        model: A shipped model's name, or a bundle's folder. By default the one that `out` was made with,
            or else `auto`: `ensemble`, or `daily` if none of the inputs suits `ensemble`.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        variable: The variable to read, as for `open_field`.
        units: Its units, as for `open_field`.
        accumulation: The period that each value covers, as for `open_field`.
        grid: A file with the cells' positions, as for `open_field`. It may lie among the inputs.
        geography: Weigh detections by land, latitude and season. By default as `out` was made, or else on.
        keep_precursors: Also keep the tracks that never reach the cyclone stage.
        scheduler: A running Dask cluster: its address, the cluster or a client.
        workers: Processes on this machine. A large job gets one for each core or GPU.
        append: Keep the folder's results for other inputs.
        overwrite: Delete its results for other inputs, models or options.
        progress: Called with what is being done, how much of it is finished, and how much there is.
        **rules: Fields of `LinkRules`, in hours and km/h. They and `keep_precursors` stay with the folder.

    Returns:
        What the folder now holds. Bad inputs are in its `failures`, and its `warnings` also go to Python's.

    Raises:
        InputError: No input can be scored, the inputs do not join into one series, or results would be lost.
        BundleError: The model is missing or damaged.
        DeviceError: The device is not available.

    Examples:
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> synthetic_field(steps=2).to_netcdf("olr.nc")
        >>> summary = score("olr.nc", "scored", model="fast")
        >>> summary.fields, summary.variables, summary.failures
        (2, [('olr', 'W m-2')], {})
    """
    parse_device(device)
    if workers is not None and (workers < 1 or scheduler is not None):
        raise InputError(
            "⟦workers⟧ takes 1 or more, and is for this machine alone. Leave it out with ⟦scheduler⟧."
        )
    changes: dict[str, Any] = {**rules} | (
        {} if keep_precursors is None else {"keep_precursors": keep_precursors}
    )
    LinkRules(**changes)  # A wrong rule is refused before anything is scored.
    listing = find_inputs([inputs] if isinstance(inputs, str | Path) else inputs)
    folder, reading = Path(out).expanduser().resolve(), ReadOptions(variable, units, accumulation, grid)
    paths = [path for path in listing.inputs if not grid or path.resolve() != reading.grid]

    with claimed(folder) as record:
        continued = None if overwrite and not append else record
        is_auto = model in (None, AUTO)
        choices = [model, DAILY] if is_auto and not continued else [model]
        for choice in choices:
            bundle, was_shipped, notes = choose_bundle(
                folder, continued.settings if continued else None, choice
            )
            settings = ScoringSettings(
                model=bundle.manifest.name,
                model_fingerprint=bundle.fingerprint,
                model_was_shipped=was_shipped,
                reading=reading,
                precision=precision_of(device),
            )
            workspace = Workspace(
                folder, record or FolderRecord(settings=settings), settings, bundle, overwrite
            )
            retention = Retention(workspace, append, overwrite)
            with closing(
                Passes(retention, WorkersOnDemand(bundle, device, scheduler, workers), progress)
            ) as passes:
                passes.failures |= listing.refused
                try:
                    entries, calendar = _score(passes, retention, paths, is_auto)
                    break
                except NeedsDailyError:
                    if choice == choices[-1]:
                        raise
        progress("Linking", 0, 0)
        linked_before = continued if continued and continued.link_rules else None
        if geography is None:
            geography = linked_before is None or linked_before.geography
        detections = peaks = workspace.peaks(entries, calendar)
        if geography:
            detections = weighed_by_geography(peaks, bundle.manifest.thresholds.cyclone_probability)
        kept_rules = (linked_before and linked_before.link_rules) or LinkRules()
        linked = link(detections, replace(kept_rules, **changes), scored_times(entries, calendar))
        workspace.finish(entries, calendar, detections, linked, geography)

    notes += workspace.notes
    if linked.rules.for_step(0) != LinkRules(**changes).for_step(0):
        notes.append(
            f"{TRACKS} keeps the other settings that it was linked with; `tcdetect track` resets them."
        )
    cyclones, unweighed = (int((table["stage"] == CYCLONE).sum()) for table in (detections, peaks))
    if cyclones < unweighed:
        notes.append(
            f"Left out {counted(unweighed - cyclones, 'cyclone peak')} as out of place or season. For an "
            "aquaplanet or another world, give ⟦geography=False⟧."
        )
    if not geography:
        notes.append("Land, latitude and season are left out. ⟦geography⟧ weighs the detections by them.")
    if choice != model:
        notes.append(f"The input is too coarse, or too long a mean, for {ENSEMBLE}, so {DAILY} scored it.")
    if coarse := [path for path, error in passes.failures.items() if isinstance(error, NeedsDailyError)]:
        notes.append(
            f"A folder never mixes models. Give {name_some(coarse)} another ⟦out⟧, or score all inputs "
            f"with ⟦model={DAILY}⟧ and ⟦overwrite⟧."
        )
    if untimed := [entry.path for entry in entries if not entry.seconds]:
        notes.append(f"There are no times, and so no tracks, in {name_some(untimed)}.")
    if stale := [entry.path for entry in entries if entry.path in passes.failures]:
        notes.append(f"The folder keeps its earlier results for {name_some(stale)}.")
    blank = {path: error for path, error in passes.failures.items() if isinstance(error, BlankStartError)}
    warnings = [*listing.warnings, *describe_alike(blank), *warnings_of(workspace.record)]
    for sentence in warnings:
        warn(sentence)
    return Summary(
        linked=linked,
        cyclone_detections=cyclones,
        precursor_detections=len(detections) - cyclones,
        inputs=len(entries),
        fields=sum(entry.steps * entry.member_count for entry in entries),
        fields_scored=passes.fields_scored,
        scored_fraction=mean_scored_fraction(entries),
        variables=list(dict.fromkeys((entry.variable, entry.units) for entry in entries if entry.variable)),
        model=settings.model,
        device=passes.device,
        failures={
            path: Message(error) for path, error in sorted(passes.failures.items()) if path not in blank
        },
        warnings=list(map(Message, warnings)),
        notes=list(map(Message, notes)),
    )


def _score(
    passes: Passes, retention: Retention, paths: list[Path], is_auto: bool
) -> tuple[list[InputEntry], str]:
    """The inputs that the folder is to hold, and their calendar. Refusals come before scoring if they can."""
    opened = passes.survey(dict.fromkeys([*paths, *retention.unfinished()]))
    with _naming(passes.failures):
        if is_auto and retention.workspace.settings.model == DAILY:
            check_daily_is_needed(retention.workspace.earlier.values(), opened)
        others = retention.others(opened, passes.failures)
        for entry in others:
            # It is named again, and was deleted after it was scored.
            if not os.path.lexists(entry.path):
                passes.failures.pop(entry.path, None)
        planned = [*opened, *others, *retention.of_failed(passes.failures, opened)]
        calendar = joint_calendar(planned)
        check_periods(planned)
    retention.workspace.begin(planned, calendar)
    scored = passes.score(opened)
    with _naming(passes.failures):
        kept = [*others, *retention.of_failed(passes.failures, scored)]
        calendar = joint_calendar([*scored, *kept])
    for entry in kept:
        if entry.scored_fraction is None:
            retention.workspace.sum_up(entry)
    return [*scored, *kept], calendar


@contextmanager
def _naming(failures: dict[Path, InputError]) -> Iterator[None]:
    """A refusal also names the inputs that have failed so far."""
    try:
        yield
    except InputError as error:
        if not failures:
            raise
        lines = [
            f"{error.marked}\n{counted(len(failures), 'input')} cannot be scored:",
            *describe_failures(failures),
        ]
        raise InputError("\n  ".join(lines)) from error
