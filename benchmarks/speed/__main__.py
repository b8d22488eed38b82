"""Measure every table of docs/speed.md. It needs a quiet machine."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer
from dask.system import CPU_COUNT

from benchmarks.pages import ROOT, fill
from benchmarks.speed.bench import Bench
from benchmarks.speed.goals import goals
from benchmarks.speed.interfaces import interfaces
from benchmarks.speed.release import release
from tcdetect.cli.options import Device

PARTS = {part.__name__: part for part in (goals, interfaces, release)}


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(PARTS)}.")] = None,
    device: Device = "auto",
    quick: Annotated[bool, typer.Option("--quick", help="Small inputs, to show that it runs.")] = False,
    write: Annotated[bool, typer.Option("--write", help="Put the tables into docs/speed.md.")] = False,
) -> None:
    if unknown := set(parts or []) - set(PARTS):
        raise typer.BadParameter(f"there is no part {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), device, quick)
        print(f"{bench.detector().backend.device}, {CPU_COUNT} threads")
        for part in parts or PARTS:
            for name, content in PARTS[part](bench).items():
                print(f"\n{name}\n\n{content}", flush=True)
                if write:
                    fill(ROOT / "docs/speed.md", name, content)


if __name__ == "__main__":
    typer.run(main)
