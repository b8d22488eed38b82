"""Measure every table of docs/evidence.md, and write it there."""

from pathlib import Path
from typing import Annotated

import torch
import typer

from benchmarks.evidence.ingredients import ingredients
from benchmarks.evidence.networks import networks
from benchmarks.evidence.shipped import calibration, skill, southern
from benchmarks.evidence.short_runs import hard_negatives, learning_curves
from benchmarks.evidence.study import Study
from benchmarks.evidence.threshold_detector import threshold_detector
from benchmarks.evidence.zheng import losses
from benchmarks.pages import ROOT, fill

_STUDIES = (skill, southern, calibration, threshold_detector, ingredients)
_TRAINING_STUDIES = (hard_negatives, learning_curves, networks, losses)
TABLES = {study.__name__: study for study in (*_STUDIES, *_TRAINING_STUDIES)}


def main(
    tables: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(TABLES)}.")] = None,
    data: Path = ROOT / "../shared/data",
    runs: Annotated[Path, typer.Option(help="Keeps results, so that a rerun resumes.")] = ROOT
    / "runs/evidence",
    effort: Annotated[float, typer.Option(min=0, help="Multiplies every training budget.")] = 1,
    page: Path = ROOT / "docs/evidence.md",
) -> None:
    if unknown := set(tables or []) - set(TABLES):
        raise typer.BadParameter(f"there is no table {', '.join(unknown)}")
    # Equal training time is counted in CPU seconds, which idle threads would add to.
    torch.set_num_threads(1)
    study = Study(data, runs / f"effort-{effort:g}", effort)
    for name in tables or TABLES:
        content = TABLES[name](study)
        fill(page, name, content)
        print(f"\n{name}\n\n{content}\n", flush=True)


typer.run(main)
