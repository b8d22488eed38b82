"""The `tcdetect` command. Each command imports what it needs when it runs, so that help is instant."""

from typing import Annotated

import typer

from tcdetect import __version__
from tcdetect.cli.calibrate import calibrate
from tcdetect.cli.check_device import check_device
from tcdetect.cli.classify import classify
from tcdetect.cli.climatology import climatology
from tcdetect.cli.console import run
from tcdetect.cli.demo import demo
from tcdetect.cli.evaluate import evaluate
from tcdetect.cli.inspect import inspect
from tcdetect.cli.outlook import outlook
from tcdetect.cli.plot import plot
from tcdetect.cli.score import score
from tcdetect.cli.serve import ServeCommand, serve
from tcdetect.cli.start_up import QuickCommand
from tcdetect.cli.track import track
from tcdetect.cli.watch import watch

__all__ = ["app", "main"]

app = typer.Typer(
    help="Find tropical cyclones and their precursors in outgoing longwave radiation (OLR).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"tcdetect {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


for command in (
    demo,
    score,
    watch,
    track,
    outlook,
    plot,
    climatology,
    classify,
    inspect,
    evaluate,
    calibrate,
    check_device,
):
    app.command(cls=QuickCommand)(command)
app.command(cls=ServeCommand)(serve)


def main() -> None:
    run(app)
