"""Options that several commands share."""

from typing import Annotated

from typer import Option

Model = Annotated[str, Option(metavar="NAME_OR_DIR", help="ensemble, fast, or a bundle's folder.")]
Device = Annotated[
    str, Option(metavar="auto|cpu|cuda[:N]", help="Where the model runs. cuda+tf32 rounds, for speed.")
]
Variable = Annotated[str | None, Option(help="The variable to read, where several could be meant.")]
Units = Annotated[
    str | None, Option(help="Its units, where the file's are missing or wrong: 'W m-2', 'K', ...")
]
Accumulation = Annotated[
    str | None,
    Option(help="The period that each value covers: a length such as 3h, since-start, or instant."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
