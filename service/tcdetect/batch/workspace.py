"""An output folder while a run writes to it.

Parts wait in a hidden folder until their input is complete, and then move to maps/. The record names a map
before it exists and until it is gone, so a run killed at any moment leaves nothing unaccounted for, and
no file is ever deleted that the record does not name.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from tcdetect.batch.naming import name_maps
from tcdetect.batch.record import DETECTIONS, MAPS, RECORD, TRACKS, WORK, Entry, Record, Settings, Survey
from tcdetect.batch.tables import sole_writer, withdraw_table, write_table
from tcdetect.batch.tasks import Part, Source, blocks_of, read_part_detections
from tcdetect.errors import InputError
from tcdetect.storms import LinkRules
from tcdetect.storms.calendars import from_seconds


@contextmanager
def open_workspace(folder: Path, settings: Settings, overwrite: bool) -> Iterator["Workspace"]:
    """A run that scores nothing leaves nothing."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; expected a folder for --out. Name another.")
    created = [path for path in (folder / WORK, folder / MAPS, folder, *folder.parents) if not path.exists()]
    is_new = not (folder / RECORD).exists()
    if is_new and (foreign := [name for name in (DETECTIONS, TRACKS) if (folder / name).exists()]):
        raise InputError(
            f"{folder} holds a {foreign[0]} but no {RECORD}, so tcdetect will not replace it. Move it, or "
            "give another --out."
        )
    is_empty = False
    try:
        with sole_writer(folder):
            try:
                yield Workspace(folder, settings, overwrite)
            finally:
                is_empty = is_new and not any((folder / WORK).glob("*/*.npz"))
    finally:
        if is_empty:
            (folder / RECORD).unlink(missing_ok=True)
            if folder / WORK in created:
                shutil.rmtree(folder / WORK, ignore_errors=True)
            for path in created:
                with suppress(OSError):
                    path.rmdir()


class Workspace:
    def __init__(self, folder: Path, settings: Settings, overwrite: bool) -> None:
        self.folder, self._settings = folder, settings
        self.record = Record.load(folder) if (folder / RECORD).exists() else Record(settings=settings)
        self.notes: list[str] = []
        differences = self.record.settings.differences(settings)
        if differences and not overwrite:
            raise InputError(
                f"{folder} was made with {'; '.join(differences)}. Give another --out, or --overwrite to "
                "replace its results."
            )
        self.earlier = {} if differences else {entry.path: entry for entry in self.record.inputs}

    def begin(self, surveys: Sequence[Survey], calendar: str) -> None:
        """Make these the folder's inputs. An `Entry` among them keeps what has been done for it."""
        record = self.record
        kept = {survey.path: survey for survey in surveys if isinstance(survey, Entry)}
        new = [survey for survey in surveys if survey.path not in kept]
        dropped = [entry for entry in record.inputs if entry.path not in kept]
        if new or dropped:
            record.finished = False
            record.save(self.folder)
            for name in (DETECTIONS, TRACKS):
                self.notes += withdraw_table(self.folder, name, record)
        for entry in dropped:
            self._drop(entry)

        (self.folder / MAPS).mkdir(exist_ok=True)
        taken = [path.name for path in (self.folder / MAPS).iterdir()]
        names = name_maps(new, taken + [name for entry in kept.values() for name in entry.maps])
        added = [Entry(**dict(survey), maps=maps) for survey, maps in zip(new, names, strict=True)]
        record.inputs = sorted([*kept.values(), *added], key=lambda entry: (entry.seconds or [], entry.path))
        record.settings, record.calendar = self._settings, calendar
        record.save(self.folder)

    def missing(self, entry: Entry) -> list[int]:
        """The parts that have yet to be scored."""
        return [index for index in range(len(entry.maps)) if not self._is_scored(entry, index)]

    def has_detections(self, entry: Entry) -> bool:
        return all(self._staged(entry, index)[1].exists() for index in range(len(entry.maps)))

    def part(self, entry: Entry, index: int) -> Part:
        source = Source(entry.path, entry.signature, self._settings.reading)
        maps, detections = self._staged(entry, index)
        maps.parent.mkdir(exist_ok=True)
        return Part(source, blocks_of(source, entry, entry.parts[index]), maps, detections)

    def publish(self, entry: Entry) -> None:
        for index, name in enumerate(entry.maps):
            with suppress(FileNotFoundError):
                self._staged(entry, index)[0].replace(self.folder / MAPS / name)
        entry.map_bytes = [(self.folder / MAPS / name).stat().st_size for name in entry.maps]

    def give_up(self, entry: Entry, may_pass: bool) -> None:
        """Leave an input out of the tables. Its finished parts stay if another run could use them."""
        entry.map_bytes = None
        is_begun = len(self.missing(entry)) < len(entry.maps)
        was_complete = any((self.folder / MAPS / name).exists() for name in entry.maps)
        if not (was_complete or (may_pass and is_begun)):
            self._drop(entry)

    def _drop(self, entry: Entry) -> None:
        for name in entry.maps:
            (self.folder / MAPS / name).unlink(missing_ok=True)
        shutil.rmtree(self.folder / self.record.work_folder(entry), ignore_errors=True)
        self.record.inputs = [other for other in self.record.inputs if other is not entry]

    def detections(self) -> pd.DataFrame:
        """Those of all published inputs, by time and member."""
        paths = [
            self._staged(entry, index)[1]
            for entry in self.record.published
            for index in range(len(entry.maps))
        ]
        table = pd.concat(map(read_part_detections, paths), ignore_index=True)
        if "member" in table and table["member"].dtype == object:
            table["member"] = table["member"].astype(str)
        table = table.sort_values(
            [name for name in ("time", "member") if name in table], kind="stable", ignore_index=True
        )
        return table.assign(time=from_seconds(table["time"], self.record.calendar))

    def finish(self, detections: pd.DataFrame, tracks: pd.DataFrame, rules: LinkRules) -> None:
        if self.record.link_rules not in (None, rules):
            self.notes.append(f"{TRACKS} had been linked with other settings, and was linked again.")
        self.notes += write_table(detections, self.folder, DETECTIONS, self.record)
        self.notes += write_table(tracks, self.folder, TRACKS, self.record)
        self.record.link_rules, self.record.finished = rules, True
        self.record.save(self.folder)
        # What killed runs and lost workers were in the middle of writing.
        for pattern in (f"{WORK}/.partial-*", f"{WORK}/*/.partial-*"):
            for leftover in self.folder.glob(pattern):
                shutil.rmtree(leftover, ignore_errors=True)

    def _staged(self, entry: Entry, index: int) -> tuple[Path, Path]:
        work = self.folder / self.record.work_folder(entry)
        return work / f"{index}.maps", work / f"{index}.npz"

    def _is_scored(self, entry: Entry, index: int) -> bool:
        maps, detections = self._staged(entry, index)
        published = self.folder / MAPS / entry.maps[index]
        is_intact = published.exists() and (
            not entry.map_bytes or published.stat().st_size == entry.map_bytes[index]
        )
        return detections.exists() and (maps.exists() or is_intact)
