"""What the commands print. Results go to standard output, and everything else to standard error."""

import gc
import io
import json
import sys
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from shlex import quote
from typing import TYPE_CHECKING, Any

import typer

from tcdetect.errors import InputWarning, TcdetectError
from tcdetect.wording import marked, spelled

if TYPE_CHECKING:
    import xarray as xr

    from tcdetect.inference.detector import Detector


def run(app: typer.Typer) -> None:
    """Run a command line. What the user can put right is one message and exit status 2."""
    # Importing the numerical libraries makes millions of objects, which the collector would keep visiting.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As standard error does, for a file name that is not UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = partial(_format_warning, warnings.formatwarning)
    # A warning is part of the result, so PYTHONWARNINGS must not hide it.
    warnings.simplefilter("default", InputWarning)
    try:
        app()
    except (TcdetectError, OSError) as error:
        note(f"Error: {marked(error)}")
        sys.exit(2)
    finally:
        # Or Python would collect them all on its way out.
        gc.freeze()


def _format_warning(usual: Callable[..., str], message: Any, category: type[Warning], *place: Any) -> str:
    if isinstance(message, InputWarning):
        return f"Warning: {with_flags(message.args[0])}\n"
    return usual(message, category, *place)


def with_flags(message: str) -> str:
    """With the options that it names as flags."""
    return spelled(message, as_flag)


def as_flag(name: str, value: str) -> str:
    flag = name.replace("_", "-")
    return f"--no-{flag}" if value == "False" else f"--{flag} {value and quote(value)}".strip()


def note(message: str) -> None:
    typer.echo(with_flags(message), err=True)


def load_detector(model: str, olr: "xr.DataArray | None" = None, *, device: str) -> "Detector":
    """Load the bundle for a field, or for patches, and say which one and which device were chosen."""
    from tcdetect.inference.detector import Detector
    from tcdetect.inference.model_choice import model_for

    detector = Detector.load(model if olr is None else model_for(model, olr), device)
    note(f"Model {detector.manifest.name} on {detector.backend.device}")
    return detector


def print_figures(figures: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(figures, indent=2))
        return
    width = max(map(len, figures))
    for name, value in figures.items():
        typer.echo(f"{name.replace('_', ' '):{width}}  {readable(value)}")


def readable(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(readable, value))
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) < 10 else f"{value:.1f}"
    return "none" if value is None else str(value)
