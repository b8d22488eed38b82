"""What a user says about a file where the file is silent or wrong. It imports no numerical library."""

from dataclasses import asdict, dataclass
from typing import Any


# Its repr is part of the name of an input's work in an output folder, so renaming anything orphans that work.
@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `open_field`, which documents them. None leaves the matter to the file."""

    variable: str | None = None
    units: str | None = None
    accumulation: str | None = None

    @property
    def given(self) -> dict[str, Any]:
        """Those that are set, as keywords for the public functions."""
        return {name: value for name, value in asdict(self).items() if value is not None}
