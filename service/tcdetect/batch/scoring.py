"""What `tcdetect score` does."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tcdetect.batch.inputs import find_inputs
from tcdetect.batch.keeping import others_to_keep
from tcdetect.batch.pool import Pool
from tcdetect.batch.record import ReadOptions, Settings
from tcdetect.batch.run import Progress, Run
from tcdetect.batch.timeline import joint_calendar, name_some
from tcdetect.batch.workspace import open_workspace
from tcdetect.errors import InputError
from tcdetect.inference.bundle import DEFAULT_MODEL, Bundle
from tcdetect.inference.devices import parse_device
from tcdetect.storms import LinkRules
from tcdetect.storms.tracks import Linked, link


@dataclass(frozen=True)
class Summary:
    linked: Linked
    cyclone_detections: int
    precursor_detections: int
    inputs: int
    fields: int
    fields_scored: int  # by this run; the others were there already
    model: str
    device: str | None  # None if there was nothing to score
    failures: dict[Path, str]
    notes: list[str]


def score(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    model: str | Path = DEFAULT_MODEL,
    device: str = "auto",
    variable: str | None = None,
    units: str | None = None,
    accumulation: str | None = None,
    keep_precursors: bool = False,
    scheduler: Any = None,
    workers: int | None = None,
    append: bool = False,
    overwrite: bool = False,
    progress: Progress = lambda doing, done, total: None,
) -> Summary:
    """Score files, folders, globs and Zarr stores into the folder `out`, resuming what it already holds.

    `scheduler` is a Dask address, cluster or client. Without it a large job starts worker processes here,
    so a script must call this under `if __name__ == "__main__"`, or pass `workers=1`.
    Bad inputs are listed in the summary's `failures`; if all are bad, this raises InputError.
    """
    parse_device(device)
    if workers is not None and (workers < 1 or scheduler is not None):
        raise InputError(
            "--workers takes 1 or more, and is for this machine alone. Leave it out with --scheduler."
        )
    paths = find_inputs([inputs] if isinstance(inputs, str | Path) else inputs)
    bundle, rules = Bundle.load(model), LinkRules(keep_precursors=keep_precursors)
    reading = ReadOptions(variable=variable, units=units, accumulation=accumulation)
    settings = Settings(model=bundle.manifest.name, model_fingerprint=bundle.fingerprint, reading=reading)

    with open_workspace(Path(out).expanduser().resolve(), settings, overwrite) as workspace:
        with closing(Run(workspace, Pool(bundle, device, scheduler, workers), progress)) as run:
            surveys = run.survey(paths, reading)
            others = others_to_keep(workspace, paths, surveys, append, overwrite)
            run.score(surveys, others, joint_calendar([*surveys, *others]))
        progress("Linking", 0, 0)
        detections = workspace.detections()
        linked = link(detections, rules)
        workspace.finish(detections, linked.tracks, rules)

    published = workspace.record.published
    if untimed := [entry.path for entry in published if not entry.seconds]:
        workspace.notes.append(f"There are no times, and so no tracks, in {name_some(untimed)}.")
    cyclones = int((detections["stage"] == "cyclone").sum())
    return Summary(
        linked=linked,
        cyclone_detections=cyclones,
        precursor_detections=len(detections) - cyclones,
        inputs=len(published),
        fields=sum(entry.steps * entry.member_count for entry in published),
        fields_scored=run.fields_scored,
        model=settings.model,
        device=run.device,
        failures={path: str(error) for path, error in sorted(run.failures.items())},
        notes=workspace.notes,
    )
