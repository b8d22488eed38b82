"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_MODELS = "ensemble, fast, daily or a bundle's folder. auto is ensemble, or daily where needed."

Model = Annotated[str, Option(metavar="NAME_OR_DIR", help=_MODELS)]
Device = Annotated[
    str,
    Option(
        metavar="auto|cpu|cuda[:N]", help="Where the model runs. cpu+bf16 and cuda+tf32 round, for speed."
    ),
]
Variable = Annotated[str | None, Option(help="The variable to read, where several could be meant.")]
Units = Annotated[
    str | None, Option(help="Its units, where the file's are missing or wrong: 'W m-2', 'K', ...")
]
Accumulation = Annotated[
    str | None,
    Option(help="The period that each value covers: a length such as 3h, since-start, or instant."),
]
Geography = Annotated[
    bool | None,
    Option(
        "--geography/--no-geography",
        help="Weigh detections by land, latitude and season. Turn it off for aquaplanets and other worlds.",
        show_default="the output folder's own, or on",
    ),
]
Grid = Annotated[
    Path | None, Option(metavar="FILE", help="The grid file, for ICON or MPAS output that lacks its cells.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Scored = Annotated[
    Path,
    Argument(metavar="INPUT", help="An output folder of `score`, a field, or patches.", exists=True),
]
Tracks = Annotated[Path | None, Option(help="Best tracks: the truth for a folder or a field.")]
Labels = Annotated[Path | None, Option(help="Labels or winds, for patches that hold none.")]
OwnModel = Annotated[
    str | None,
    Option(metavar="NAME_OR_DIR", help=_MODELS, show_default="the output folder's own, or auto"),
]
