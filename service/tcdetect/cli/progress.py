"""A progress bar on a terminal, and nothing in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda doing, done, total: None
        return
    from rich import progress
    from rich.console import Console
    from rich.text import Text

    class Speed(progress.ProgressColumn):
        def render(self, task: progress.Task) -> Text:
            unit = "fields" if task.description == "Scoring" else "files"
            return Text(f"{task.speed:.2f} {unit}/s" if task.speed else "")

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        Speed(),
        progress.TimeRemainingColumn(),
    )
    stages: dict[str, progress.TaskID] = {}
    bar = progress.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=300,
    )

    def show(doing: str, done: int, total: int) -> None:
        if doing not in stages:
            for earlier in stages.values():
                bar.update(earlier, visible=False)
            stages[doing] = bar.add_task(doing, total=total or None)
        bar.update(stages[doing], completed=done)

    with bar:
        yield show
