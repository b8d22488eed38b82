"""What a user says about a file where the file is silent or wrong. It imports no numerical library."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class ReadOptions:
    """The keywords of `open_field`, which documents them. None leaves the matter to the file."""

    variable: str | None = None
    units: str | None = None
    accumulation: str | None = None
    grid: Path | str | None = None

    def __post_init__(self) -> None:
        # Workers, and later runs, have other working folders.
        if self.grid is not None:
            object.__setattr__(self, "grid", Path(self.grid).expanduser().resolve())

    def __repr__(self) -> str:
        """Part of the name of an input's work in an output folder, so any change orphans that work."""
        grid = f", grid={str(self.grid)!r}" if self.grid else ""
        told = f"variable={self.variable!r}, units={self.units!r}, accumulation={self.accumulation!r}"
        return f"ReadOptions({told}{grid})"

    @property
    def given(self) -> dict[str, Any]:
        """Those that are set, as keywords for the public functions."""
        return {name: value for name, value in asdict(self).items() if value is not None}
