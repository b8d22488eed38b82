"""What an output folder holds, and what made it."""

import json
from pathlib import Path
from typing import Final

from pydantic import BaseModel, ConfigDict

from tcdetect.errors import InputError
from tcdetect.files import atomic_path
from tcdetect.inference.bundle import checksum
from tcdetect.link_rules import LinkRules
from tcdetect.storms.calendars import REAL_CALENDAR

FORMAT_VERSION: Final = 1

RECORD = "tcdetect.json"
MAPS = "maps"
DETECTIONS = "detections.csv"
TRACKS = "tracks.csv"
WORK = ".tcdetect"


class ReadOptions(BaseModel):
    """The arguments of `open_field`."""

    model_config = ConfigDict(frozen=True)

    variable: str | None = None
    units: str | None = None
    accumulation: str | None = None


class Settings(BaseModel):
    """All that decides the maps, besides the input."""

    model: str
    model_fingerprint: str
    reading: ReadOptions

    def differences(self, wanted: "Settings") -> list[str]:
        found = [
            f"--{name} {old or 'left out'}, not {new or 'left out'}"
            for (name, old), (_, new) in zip(self.reading, wanted.reading, strict=True)
            if old != new
        ]
        if self.model_fingerprint != wanted.model_fingerprint:
            old, new = (f"{each.model} ({each.model_fingerprint[:8]})" for each in (self, wanted))
            found.insert(0, f"the model {old}, not {new}")
        return found


class Survey(BaseModel):
    """An input, as it was when it was opened."""

    path: Path
    signature: str
    steps: int
    seconds: list[int] | None  # since 1970; None for a field without times
    calendar: str
    members: list[int | float | str] | None
    pixels: int  # of one field on the lattice
    cells: int  # of one field on its own grid
    steps_per_map: int

    @property
    def member_count(self) -> int:
        return len(self.members) if self.members else 1

    @property
    def parts(self) -> list[range]:
        """The steps in each of its map files."""
        steps = range(self.steps)
        return [steps[start : start + self.steps_per_map] for start in steps[:: self.steps_per_map]]


class Entry(Survey):
    """An input whose maps the folder holds, or is about to."""

    maps: list[str]
    map_bytes: list[int] | None = None


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    finished: bool = False
    settings: Settings
    calendar: str = REAL_CALENDAR
    link_rules: LinkRules | None = None
    table_checksums: dict[str, str] = {}
    inputs: list[Entry] = []

    @property
    def published(self) -> list[Entry]:
        """The inputs whose maps are complete."""
        return [entry for entry in self.inputs if entry.map_bytes]

    @classmethod
    def load(cls, folder: Path) -> "Record":
        path = folder / RECORD
        try:
            stored = json.loads(path.read_bytes())
            if (version := stored["format_version"]) != FORMAT_VERSION:
                raise InputError(
                    f"{folder} has format {version}; this tcdetect reads {FORMAT_VERSION}. Use the version "
                    "that made it, or another folder."
                )
            record = cls.model_validate(stored)
            # These files may be deleted, so none may lie outside the folder.
            if any(Path(name).name != name for entry in record.inputs for name in entry.maps):
                raise ValueError("a map's name is a path")
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError(
                f"{folder} has no {RECORD}; expected a folder that `tcdetect score --out` wrote. Check the "
                "path."
            ) from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged; expected the record that `tcdetect score` wrote. Score into a new "
                "folder."
            ) from error
        return record

    def save(self, folder: Path) -> None:
        with atomic_path(folder / RECORD) as scratch:
            scratch.write_text(self.model_dump_json() + "\n", encoding="utf-8")

    def work_folder(self, entry: Entry) -> Path:
        """Named for all that made it, so that a late worker of an earlier run cannot write into it."""
        made_by = (entry.path, entry.signature, self.settings.model_fingerprint, self.settings.reading)
        return Path(WORK) / checksum(" ".join(map(str, made_by)).encode())[:20]
