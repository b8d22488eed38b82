"""`tcdetect calibrate`: a copy of a bundle, with thresholds set on the user's own truth."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tcdetect.cli.console import load_detector, note, readable
from tcdetect.cli.options import (
    Accumulation,
    Device,
    Geography,
    Grid,
    Labels,
    OwnModel,
    Scored,
    Tracks,
    Units,
    Variable,
)
from tcdetect.errors import InputError
from tcdetect.read_options import ReadOptions
from tcdetect.wording import counted


def calibrate(
    path: Scored,
    out: Annotated[Path, typer.Option(help="A new folder for the bundle.", file_okay=False)],
    recall: Annotated[float, typer.Option(help="The share of the truth to find.", min=0.01, max=1)] = 0.8,
    min_storms: Annotated[
        int, typer.Option(help="The fewest storms on which to set a threshold.", min=1)
    ] = 10,
    tracks: Tracks = None,
    labels: Labels = None,
    model: OwnModel = None,
    device: Device = "auto",
    variable: Variable = None,
    units: Units = None,
    accumulation: Accumulation = None,
    grid: Grid = None,
    geography: Geography = None,
) -> None:
    """Set the thresholds for a chosen recall, and write a new bundle."""
    from tcdetect.batch.bundles import own_bundle
    from tcdetect.batch.record import RECORD, FolderRecord
    from tcdetect.evaluation.calibration import calibrated
    from tcdetect.evaluation.cases import FieldCase, open_case
    from tcdetect.inference.bundle import AUTO, DAILY, GRAPH_FILE, Bundle

    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty. Name a new folder, so that no bundle is lost.")
    own = None
    if model in (None, AUTO) and (path / RECORD).exists():
        made_with = FolderRecord.load(path).settings
        if not (own := own_bundle(path, made_with)):
            raise InputError(
                f"{path} was scored with the model {made_with.model} ({made_with.model_fingerprint[:8]}), "
                "which it has no sound copy of and this tcdetect does not ship. Give ⟦model⟧ that bundle's "
                "folder, or score again."
            )
    old = own or Bundle.load(model or AUTO)
    reading, load = ReadOptions(variable, units, accumulation, grid), partial(load_detector, device=device)
    with open_case(path, tracks, labels, model, load, note, reading, geography) as case:
        if not own and model in (None, AUTO) and case.attrs["model"] == DAILY:
            old = Bundle.load(DAILY)
        if isinstance(case, FieldCase) and case.maps.attrs["model_sha256"] != old.manifest.sha256[GRAPH_FILE]:
            raise InputError(
                f"{path} was scored with the model {case.maps.attrs['model']}, which has other weights than "
                f"{old.manifest.name}. Give that one with --model."
            )
        new = calibrated(old, case.rankings(), recall, out.resolve().name, min_storms)
        was, now = (case.skill_at(bundle.manifest.thresholds) for bundle in (old, new))
    new.save(out)
    for name in ("cyclone_probability", "probability"):
        before, after = (getattr(bundle.manifest.thresholds, name) for bundle in (old, new))
        if used := new.manifest.validation["calibration"].get(name):
            targets = f"{counted(used['targets'], 'storm')} in {counted(used['sightings'], 'sighting')}"
            typer.echo(f"{name}: {before} -> {after}, for recall {recall} of {targets}")
        else:
            typer.echo(f"{name}: stays {before}, as the truth has fewer than {min_storms} storms for it")
    typer.echo("Skill on this input, before and after:")
    for name in was:
        typer.echo(f"  {name.replace('_', ' ')}: {readable(was[name])} -> {readable(now[name])}")
    typer.echo(f"Wrote {out}. Use it with --model, and judge it on other data than this.")
