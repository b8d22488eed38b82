"""The `tcdetect-train` command."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tcdetect.cli.console import note, run
from tcdetect.cli.options import Device
from tcdetect.errors import InputError, TcdetectError

if TYPE_CHECKING:
    from tcdetect_training.fit.parents import Parent
    from tcdetect_training.recipes import Recipe

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Data = Annotated[
    Path, typer.Option(help="A folder with any of patches/, storms/, fields/ and the competition's train/.")
]
Prepared = Annotated[Path, typer.Option(help="The folder of prepared samples.")]
RunFolder = Annotated[Path, typer.Option("--run", help="The folder of checkpoints.")]
Members = Annotated[list[int] | None, typer.Option(help="Train only these members, counted from 0.")]

_DATA, _PREPARED, _RUN = Path("../shared/data"), Path("runs/prepared"), Path("runs/ensemble")


@app.callback()
def require_train_extra() -> None:
    """Train the ensemble: prepare, then fit, then export."""
    if not all(map(find_spec, ("torch", "cv2", "optuna", "onnxscript"))):
        raise TcdetectError('Training needs the train extra. In a clone, run: pip install ".[train]"')


@app.command()
def cut(
    fields: Annotated[
        list[Path], typer.Argument(help="Files of whole fields, in any format that `score` reads.")
    ],
    tracks: Annotated[Path, typer.Option(help="The tracks of every system in those fields.")],
    data: Annotated[Path, typer.Option(help="The data folder, in whose patches/ to write.")],
    source: Annotated[str, typer.Option(help="The first word of the files' names.")] = "cut",
    lead_hours: Annotated[
        int, typer.Option(min=0, help="How long before 34 kt a storm is a precursor.")
    ] = 72,
    negatives_per_frame: Annotated[
        int, typer.Option(min=0, help="Drawn at random, clear of all tracks.")
    ] = 50,
    wind_minutes: Annotated[int, typer.Option(help="The tracks' winds are means over 1 or 10 minutes.")] = 1,
) -> None:
    """Cut labelled patches from fields and tracks, split by storm into train, val and test files."""
    from tcdetect_training.data.folder import tracks_for
    from tcdetect_training.data.patches import Cutter, write_patches

    cutter = Cutter(tracks_for(tracks, fields[0]), lead_hours, negatives_per_frame, wind_minutes)
    counts = write_patches(cutter.patches(fields), data / "patches", source)
    for split in ("train", "val", "test"):
        typer.echo(f"{split}: {counts[split, 1]} positives, {counts[split, 0]} negatives")


@app.command()
def average(
    out: Annotated[Path, typer.Option(help="The new data folder.")],
    data: Data = _DATA,
) -> None:
    """Make a data folder of means of up to 24 hours, on grids of 0.25° to 1°, from one of snapshots."""
    from tcdetect_training.data.means import write_means

    for path in write_means(data, out):
        typer.echo(f"Wrote {path}")


@app.command()
def prepare(
    data: Data = _DATA,
    prepared: Prepared = _PREPARED,
    max_latitude: Annotated[
        float, typer.Option(min=0, help="Storm scenes beyond it are not positives.")
    ] = 90,
) -> None:
    """Put the training files on the model's grid and label their windows."""
    from tcdetect_training.data.shards import prepare

    for samples in prepare(data, max_latitude):
        samples.save(prepared)
        typer.echo(f"{samples.name}: {len(samples.positives)} positives, {samples.negatives.sum()} negatives")
        del samples  # or two shards would be in memory at once


@app.command()
def fit(
    prepared: Prepared = _PREPARED,
    run_folder: RunFolder = _RUN,
    recipe: Annotated[
        str | None, typer.Option(help="A shipped recipe's name, or a TOML file of settings.")
    ] = None,
    bundle: Annotated[
        str | None, typer.Option("--from", help="Fine-tune this bundle: a name or a folder.")
    ] = None,
    member: Members = None,
    device: Device = "auto",
) -> None:
    """Train the members. Run it again to resume from the last checkpoints."""
    from tcdetect.inference.bundle import Bundle
    from tcdetect_training.fit.parents import for_fine_tuning
    from tcdetect_training.recipes import Recipe

    if bundle:
        settings, parent = for_fine_tuning(Bundle.load(bundle), Recipe.read(recipe or "fine-tune"))
    else:
        settings, parent = Recipe.read(recipe) if recipe else Recipe(), None
    _train(prepared, run_folder, settings, parent, member, device)
    if parent:
        note(f"`tcdetect-train export --run {run_folder}` prints the skill before and after.")


@app.command()
def distil(
    bundle: Annotated[
        str, typer.Option("--from", help="The teacher: a bundle's name or folder.")
    ] = "ensemble",
    prepared: Prepared = _PREPARED,
    run_folder: RunFolder = Path("runs/fast"),
    recipe: Annotated[
        str, typer.Option(help="A shipped recipe's name, or a TOML file of settings.")
    ] = "fast",
    member: Members = None,
    device: Device = "auto",
) -> None:
    """Train fewer or narrower members to give a bundle's outputs. Then `export` makes a bundle of them."""
    from tcdetect.inference.bundle import Bundle
    from tcdetect_training.fit.parents import for_distilling
    from tcdetect_training.recipes import Recipe

    _train(prepared, run_folder, *for_distilling(Bundle.load(bundle), Recipe.read(recipe)), member, device)


def _train(
    prepared: Path,
    folder: Path,
    recipe: "Recipe",
    parent: "Parent | None",
    chosen_members: list[int] | None,
    device: str,
) -> None:
    from rich.progress import Progress

    from tcdetect_training.data.samples import load_prepared
    from tcdetect_training.fit.loop import fit_member
    from tcdetect_training.fit.processes import join_processes, rank_and_size

    members = range(len(recipe.hard_negative_ratios))
    if not set(chosen_members or []) <= set(members):
        raise InputError(f"--member must be from 0 to {members[-1]}; got {chosen_members}.")
    with join_processes(device) as chosen, Progress(disable=rank_and_size()[0] > 0) as progress:
        note(f"Training on {chosen}")
        files = load_prepared(prepared)
        for index in chosen_members or members:
            task, losses = progress.add_task(f"member {index}", total=recipe.steps), []
            for done, loss in fit_member(files, recipe, index, folder, chosen, parent):
                progress.update(task, completed=done)
                losses.append(loss)
                if done % recipe.steps_between_checkpoints == 0 and not progress.disable:
                    mean, losses = sum(losses) / len(losses), []
                    progress.console.print(f"member {index}: step {done} of {recipe.steps}, loss {mean:.3f}")
            progress.update(task, completed=recipe.steps)


@app.command()
def export(
    out: Annotated[Path, typer.Option(help="The bundle's folder. Its name is the model's name.")],
    run_folder: RunFolder = _RUN,
    data: Data = _DATA,
) -> None:
    """Weight the members, export them to ONNX, and set thresholds and limits on the validation files."""
    from tcdetect_training.export.bundles import export_bundle

    bundle = export_bundle(run_folder, data, out.resolve().name, note)
    bundle.save(out)
    typer.echo(f"Wrote {out}: {bundle.manifest.thresholds} {bundle.manifest.limits}")


def main() -> None:
    run(app)
