"""What an output folder holds, and what made it."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

from pydantic import BaseModel

from tcdetect.batch.windows import ScoredWindows
from tcdetect.calendars import REAL_CALENDAR
from tcdetect.errors import InputError
from tcdetect.fields.time import RunningPeriods
from tcdetect.files import atomic_path
from tcdetect.inference.bundle import checksum
from tcdetect.read_options import ReadOptions
from tcdetect.storms.link_rules import LinkRules

FORMAT_VERSION: Final = 2

RECORD = "tcdetect.json"
MAPS = "maps"
DETECTIONS = "detections.csv"
TRACKS = "tracks.csv"
WORK = ".tcdetect"

MemberLabel = int | float | str

# The fingerprints of `ensemble` and `fast`, as they were shipped with format 1.
_SHIPPED_WITH_FORMAT_1 = (
    "84c504215c571da6370a94172c992cb5580ad84a41cace26a7e3102c609077cb",
    "e7d1e62120abb70ba70dda620a49ae0a7cd5c17b29897a11bfd5261fe664984e",
)


class ScoringSettings(BaseModel):
    """All that decides the maps, besides the input."""

    model: str
    model_fingerprint: str
    model_was_shipped: bool = False
    reading: ReadOptions
    precision: str = "float32"

    def differences(self, wanted: "ScoringSettings") -> list[str]:
        found = [
            f"⟦{name}⟧ {old or 'left out'}, not {new or 'left out'}"
            for name, old in vars(self.reading).items()
            if old != (new := getattr(wanted.reading, name))
        ]
        if self.precision != wanted.precision:
            found.append(f"a ⟦device⟧ in {self.precision}, not {wanted.precision}")
        if self.model_fingerprint != wanted.model_fingerprint:
            old, new = (f"{each.model} ({each.model_fingerprint[:8]})" for each in (self, wanted))
            found.insert(0, f"the model {old}, not {new}")
        return found


class Baseline(BaseModel, frozen=True):
    """The file of a forecast's earlier step, from which an input's running values are differenced."""

    path: Path
    signature: str
    second: int  # of that step


class Survey(BaseModel):
    """An input, as it was when it was opened."""

    path: Path
    signature: str
    steps: int
    seconds: list[int] | None  # since 1970; None for a field without times
    calendar: str
    members: list[MemberLabel] | None
    pixels: int  # of one field on the lattice
    cells: int  # of one field on its own grid
    steps_per_map: int
    period_stated: bool | None = None  # None in format 1
    averaging_hours: float | None = None
    needs_daily: bool = False  # too coarse, or too long a mean, for `ensemble`
    first_member: MemberLabel | None = None  # its label, should other members join a run that has none
    variable: str | None = None
    units: str | None = None  # those in which the variable was read; None in format 1
    starts: list[int] | None = None  # of a forecast: one for each of `seconds`
    running: RunningPeriods | None = None
    baselines: tuple[Baseline, ...] = ()
    only_baseline: bool = False  # it covers too long a time to be scored, but later steps can build on it

    @property
    def member_count(self) -> int:
        return len(self.members) if self.members else 1

    @property
    def parts(self) -> range:
        """One number for each of its map files."""
        return range(-(-self.steps // self.steps_per_map))

    def steps_of(self, part: int) -> range:
        return range(self.steps)[part * self.steps_per_map : (part + 1) * self.steps_per_map]


class InputEntry(Survey):
    """An input whose maps the folder holds, or is about to."""

    work: str  # its folder in WORK
    maps: list[str] = []
    map_bytes: list[int] | None = None
    scored_fraction: list[float] | None = None  # by time, then member; None until it is known
    windows: ScoredWindows | None = None  # None in format 1, where only the maps tell
    warnings: dict[str, list[str]] = {}  # each sentence, and the steps at which it holds

    @classmethod
    def of(cls, survey: Survey, settings: ScoringSettings) -> "InputEntry":
        """Its work is named for all that makes it, so that only a run which would do the same can find it."""
        made_by = (dict(survey), settings.model_fingerprint, settings.reading, settings.precision)
        return cls(**dict(survey), work=checksum(ascii(made_by).encode())[:20])


def member_labels(surveys: Sequence[Survey]) -> list[list[MemberLabel]]:
    """Each input's members, as labels of one type. If some inputs have none, all are of one unnamed run."""
    if not all(survey.members for survey in surveys):
        return [[] for _ in surveys]
    found = {type(label) for survey in surveys for label in survey.members or ()}
    kind = str if str in found else float if float in found else int
    return [[kind(label) for label in survey.members or ()] for survey in surveys]


def forecast_starts(surveys: Sequence[Survey]) -> list[dict[int, int]]:
    """Each input's start by its times, in seconds. Only its leads show that an analysis starts a forecast."""
    stated = {start for survey in surveys for start in survey.starts or ()}
    return [
        dict(zip(survey.seconds or (), survey.starts, strict=True))
        if survey.starts
        else {second: second for second in stated.intersection(survey.seconds or ())}
        for survey in surveys
    ]


class FeedRecord(BaseModel):
    """What makes a folder a feed. Its inputs and tables are then in a database: see `feed_store`."""

    keep_days: float = 7


class FolderRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    finished: bool = False
    settings: ScoringSettings
    calendar: str = REAL_CALENDAR
    link_rules: LinkRules | None = None
    geography: bool = False  # format 1 had none
    table_checksums: dict[str, str] = {}
    inputs: list[InputEntry] = []
    feed: FeedRecord | None = None
    only_baselines: list[Survey] = []  # they have no results, and are kept in mind for --append

    @property
    def published(self) -> list[InputEntry]:
        """The inputs whose maps are complete."""
        return [entry for entry in self.inputs if entry.map_bytes]

    @classmethod
    def load(cls, folder: Path) -> "FolderRecord":
        path = folder / RECORD
        try:
            stored = json.loads(path.read_bytes())
            if (version := stored["format_version"]) not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"{folder} has format {version}; this tcdetect reads up to {FORMAT_VERSION}. Use the "
                    "version that made it, or another folder."
                )
            record = cls.model_validate(_from_format_1(stored) if version == 1 else stored)
            # These files may be deleted, so none may lie outside the folder.
            names = (name for entry in record.inputs for name in (entry.work, *entry.maps))
            if any(Path(name).name != name or name in ("", "..") for name in names):
                raise ValueError("a name is a path")
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError(
                f"{folder} has no {RECORD}; expected a folder that `tcdetect score` wrote. Check the path."
            ) from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged; expected the record that `tcdetect score` wrote. Score into a new "
                "folder."
            ) from error
        return record

    def save(self, folder: Path) -> None:
        with atomic_path(folder / RECORD) as scratch:
            # Unlike pydantic, json can write a path that is not UTF-8.
            text = json.dumps(self.model_dump(), default=os.fspath, separators=(",", ":"))
            scratch.write_text(text + "\n", encoding="utf-8")


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    settings = stored["settings"]
    settings["model_was_shipped"] = settings["model_fingerprint"] in _SHIPPED_WITH_FORMAT_1
    reading = (f"{name}={settings['reading'][name]!r}" for name in ("variable", "units", "accumulation"))
    made_with = (settings["model_fingerprint"], *reading)
    for entry in stored["inputs"]:
        entry["work"] = checksum(" ".join((entry["path"], entry["signature"], *made_with)).encode())[:20]
    return stored | {"format_version": FORMAT_VERSION}
