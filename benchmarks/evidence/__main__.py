"""Measure the tables of docs/evidence.md, and write them there."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.evidence import shipped
from benchmarks.evidence.cache import digest
from benchmarks.evidence.geography import geography_losses
from benchmarks.evidence.scored import Scored
from benchmarks.pages import ROOT, fill

BUNDLES = ("ensemble", "fast")
_OF_FIELDS = (shipped.skill, shipped.without_geography, shipped.tracks, shipped.bias, shipped.early_marks)
_OF_PATCHES = (shipped.wind, shipped.grades, shipped.precursors, shipped.calibration)
SHIPPED = {table.__name__: table for table in (*_OF_FIELDS, *_OF_PATCHES, geography_losses)}
# Each with its module, which needs torch or tobac and so is imported on use.
SLOW = {name: name for name in ("threshold_detector", "ingredients", "hard_negatives", "networks")}
SLOW["losses"] = "zheng"


def main(
    tables: Annotated[
        list[str] | None,
        typer.Argument(help=f"By default {', '.join(SHIPPED)}. The slow ones are {', '.join(SLOW)}."),
    ] = None,
    data: Path = ROOT / "../shared/data",
    runs: Annotated[Path, typer.Option(help="Keeps results, so that a rerun resumes.")] = ROOT
    / "runs/evidence",
    effort: Annotated[float, typer.Option(min=0, help="Multiplies every training budget.")] = 1,
    page: Path = ROOT / "docs/evidence.md",
) -> None:
    if unknown := set(tables or []) - {*SHIPPED, *SLOW}:
        raise typer.BadParameter(f"there is no table {', '.join(unknown)}")
    folder = runs / digest(data, ROOT / "service/tcdetect", Path(__file__).with_name("scored.py"))
    bundles = [Scored(model, data, folder) for model in BUNDLES]
    for name in tables or SHIPPED:
        content = SHIPPED[name](bundles) if name in SHIPPED else _slow_study(name, data, folder, effort)
        fill(page, name, content)
        print(f"\n{name}\n\n{content}\n", flush=True)


def _slow_study(name: str, data: Path, folder: Path, effort: float) -> str:
    import torch

    from benchmarks.evidence.study import Study

    # Equal training time is counted in CPU seconds, which idle threads would add to.
    torch.set_num_threads(1)
    code = digest(ROOT / "training/tcdetect_training", ROOT / "benchmarks")
    study = Study(data, folder / f"{code}-effort-{effort:g}", effort)
    return getattr(import_module(f"benchmarks.evidence.{SLOW[name]}"), name)(study)


typer.run(main)
