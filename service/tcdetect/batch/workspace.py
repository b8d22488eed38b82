"""An output folder while a run writes to it.

Parts wait in a hidden folder. In a new folder an input's maps move to maps/ once it is complete. A folder
with results stays as it is until the run ends, so nothing is removed before its replacement is on the disk.
The record names a map before it exists and until it is gone, and no map is deleted that it does not name.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tcdetect.batch.bundles import keep_copy, remove_other_copies
from tcdetect.batch.parts import FILE_LOCK, PartFiles, as_notices, name_maps, open_map, stored_warnings
from tcdetect.batch.record import (
    DETECTIONS,
    MAPS,
    RECORD,
    TRACKS,
    WORK,
    FolderRecord,
    InputEntry,
    ScoringSettings,
    forecast_starts,
    member_labels,
)
from tcdetect.batch.tables import publish_table, sole_writer, stage_table
from tcdetect.batch.tasks import Part, SignedInput, blocks_of
from tcdetect.batch.windows import ScoredWindows
from tcdetect.calendars import from_seconds, hours_between
from tcdetect.errors import InputError
from tcdetect.files import reporting_no_room, sync
from tcdetect.inference.bundle import Bundle
from tcdetect.notices import Notices
from tcdetect.outputs import DATE_COLUMNS, DETECTION_COLUMNS, LEAD_HOURS, START
from tcdetect.storms.tracks import Linked

_WORK_NAMES = "[0-9a-f]" * 20


@contextmanager
def claimed(folder: Path) -> Iterator[FolderRecord | None]:
    """Be the folder's one writer, and get any record it has. A run that scores nothing leaves nothing."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; expected a folder for ⟦out⟧. Name another.")
    created = [path for path in (folder / WORK, folder / MAPS, folder, *folder.parents) if not path.exists()]
    is_new = not (folder / RECORD).exists()
    if not is_new and FolderRecord.load(folder).feed:
        raise InputError(f"{folder} is a feed, to which `tcdetect watch` adds files. Give another ⟦out⟧.")
    if is_new and (foreign := [name for name in (DETECTIONS, TRACKS) if (folder / name).exists()]):
        raise InputError(
            f"{folder} holds a {foreign[0]} but no {RECORD}, so tcdetect will not replace it. Move it, or "
            "give another ⟦out⟧."
        )
    is_empty = False
    try:
        with reporting_no_room(folder), sole_writer(folder):
            try:
                yield FolderRecord.load(folder) if (folder / RECORD).exists() else None
                sync(path.parent for path in created if path.exists())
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
    def __init__(
        self, folder: Path, record: FolderRecord, settings: ScoringSettings, bundle: Bundle, overwrite: bool
    ) -> None:
        self.folder, self.record, self.settings, self._bundle = folder, record, settings, bundle
        self.notes: list[str] = []
        differences = _made_with(record, settings).differences(settings)
        if differences and not overwrite:
            raise InputError(
                f"{folder} was made with {'; '.join(differences)}. Give another ⟦out⟧, or ⟦overwrite⟧ to "
                "replace its results."
            )
        held = {entry.path: entry for entry in record.inputs}
        # What this run can build on, and what was made with other settings.
        self.earlier, self.outdated = ({}, held) if differences else (held, {})
        self._is_publishing = False
        self._synced = {entry.work for entry in record.published if record.finished}
        self._spared: set[str] = set()
        self._detections: dict[str, pd.DataFrame | None] = {}

    def begin(self, entries: Sequence[InputEntry], calendar: str) -> None:
        """Start to publish these inputs as they are done, if that takes nothing from the folder."""
        if not self.record.finished and _works(self.record.inputs) <= _works(entries):
            self._is_publishing = True
            self._adopt(entries, calendar)

    def missing(self, entry: InputEntry) -> list[int]:
        """The parts that have yet to be scored."""
        self._migrate(entry)
        return [part for part in entry.parts if not self._files(entry, part).is_done(self._map(entry, part))]

    def has_detections(self, entry: InputEntry) -> bool:
        return self._detections_of(entry) is not None

    def part(self, entry: InputEntry, index: int) -> Part:
        source, files = (
            SignedInput(entry.path, entry.signature, self.settings.reading, entry.baselines),
            self._files(entry, index),
        )
        files.maps.parent.mkdir(exist_ok=True)
        self._synced.discard(entry.work)
        self._detections.pop(entry.work, None)
        return Part(source, blocks_of(source, entry, entry.steps_of(index)), files)

    def sum_up(self, entry: InputEntry) -> None:
        """Take its scored fractions and warnings from its parts, if all have them."""
        self._migrate(entry)
        receipts = list(filter(None, (self._files(entry, part).receipt() for part in entry.parts)))
        if len(receipts) == len(entry.parts):
            notices = Notices()
            for receipt in receipts:
                notices.update(as_notices(receipt.warnings))
            entry.scored_fraction = [share for receipt in receipts for share in receipt.scored_fraction]
            windows = [receipt.windows for receipt in receipts if receipt.windows]
            entry.windows = ScoredWindows.joined(windows) if len(windows) == len(receipts) else None
            entry.warnings = stored_warnings(notices)

    def complete(self, entry: InputEntry) -> None:
        if self._is_publishing:
            self._publish(entry)

    def give_up(self, entries: Sequence[InputEntry], may_pass: Sequence[InputEntry]) -> None:
        """Forget the work on inputs that failed, but for those whose finished parts another run could use."""
        self._spared = _works(may_pass)
        lost = _works([entry for entry in entries if not self._has_maps(entry)]) - self._spared
        for work in lost:
            shutil.rmtree(self.folder / WORK / work, ignore_errors=True)
            self._detections.pop(work, None)
        if self._is_publishing:
            self.record.inputs = [entry for entry in self.record.inputs if entry.work not in lost]
            self.record.save(self.folder)

    def peaks(self, entries: Sequence[InputEntry], calendar: str) -> pd.DataFrame:
        """Those of these inputs, by time and member."""
        entries, tables = _in_order(entries), []
        starts = forecast_starts(entries)
        is_forecast = any(starts)
        for entry, members, started in zip(entries, member_labels(entries), starts, strict=True):
            if (table := self._detections_of(entry)) is None:
                raise InputError(f"The detections of {entry.path} were lost during this run. Run it again.")
            if is_forecast:
                table = table.assign(**{START: table["time"].map(started).astype(float)})
            tables.append(
                table.astype({"member": type(members[0])})
                if members
                else table.drop(columns="member", errors="ignore")
            )
        # An input of an earlier release lacks some columns, which are then left out for all.
        table = pd.concat(tables, ignore_index=True, join="inner")
        keys = [name for name in ("time", "member") if name in table]
        table = table.sort_values(keys, kind="stable", ignore_index=True)
        table = table.assign(
            **{name: from_seconds(table[name], calendar) for name in DATE_COLUMNS if name in table}
        )
        if is_forecast:
            table[LEAD_HOURS] = hours_between(table[START], table["time"])
        return table[[name for name in DETECTION_COLUMNS if name in table]]

    def finish(
        self,
        entries: Sequence[InputEntry],
        calendar: str,
        detections: pd.DataFrame,
        linked: Linked,
        geography: bool,
    ) -> None:
        """Make these the folder's results, in place of all others."""
        stage_table(detections, self.folder, DETECTIONS)
        stage_table(linked.tracks, self.folder, TRACKS)
        self._sync([entry for entry in entries if entry.work not in self._synced])
        self._adopt(entries, calendar)
        for entry in entries:
            self._publish(entry)
        for name in (DETECTIONS, TRACKS):
            self.notes += publish_table(self.folder, name, self.record)
        sync([self.folder / MAPS, self.folder])
        self.record.link_rules, self.record.geography, self.record.finished = linked.rules, geography, True
        self.record.save(self.folder)
        self._tidy()

    def _adopt(self, entries: Sequence[InputEntry], calendar: str) -> None:
        record, maps, wanted = self.record, self.folder / MAPS, _works(entries)
        keep_copy(self.folder, self._bundle)
        maps.mkdir(exist_ok=True)
        if _works(record.inputs) != wanted:
            record.finished = False
            record.save(self.folder)
        for entry in record.inputs:
            for name in entry.maps if entry.work not in wanted else ():
                (maps / name).unlink(missing_ok=True)
        new = [entry for entry in entries if not entry.maps]
        taken = [path.name for path in maps.iterdir()] + [name for entry in entries for name in entry.maps]
        for entry, names in zip(new, name_maps(new, taken), strict=True):
            entry.maps = names
        record.inputs, record.settings, record.calendar = _in_order(entries), self.settings, calendar
        record.save(self.folder)

    def _publish(self, entry: InputEntry) -> None:
        sizes = entry.map_bytes or [0] * len(entry.maps)
        for part, name in enumerate(entry.maps):
            with suppress(FileNotFoundError):
                self._files(entry, part).maps.replace(self.folder / MAPS / name)
            # The user may have deleted the maps of an input that is gone.
            with suppress(FileNotFoundError):
                sizes[part] = (self.folder / MAPS / name).stat().st_size
        entry.map_bytes = sizes
        if entry.variable is None:
            # Format 1 names it only in the maps.
            with FILE_LOCK, suppress(InputError), open_map(self.folder / MAPS / entry.maps[0]) as maps:
                entry.variable = maps.attrs.get("input_variable")

    def _sync(self, entries: Sequence[InputEntry]) -> None:
        works = [self.folder / WORK / entry.work for entry in entries]
        maps = [self.folder / MAPS / name for entry in entries for name in entry.maps]
        parts = [path for work in works for path in work.glob("[0-9]*")]
        sync([*filter(Path.exists, maps), *parts, *works, self.folder / WORK])

    def _tidy(self) -> None:
        """Replaced work, and what killed runs and lost workers were in the middle of."""
        work, wanted = self.folder / WORK, _works(self.record.inputs) | self._spared
        unwanted = [path for path in work.glob(_WORK_NAMES) if path.name not in wanted]
        for path in (*unwanted, *work.glob(".partial-*"), *work.glob("*/.partial-*")):
            shutil.rmtree(path, ignore_errors=True)
        remove_other_copies(self.folder, self._bundle)

    def _migrate(self, entry: InputEntry) -> None:
        if entry.period_stated is None and entry.scored_fraction is None:
            for part, name in enumerate(entry.maps):
                self._files(entry, part).migrate(self.folder / MAPS / name)

    def _detections_of(self, entry: InputEntry) -> pd.DataFrame | None:
        if entry.work not in self._detections:
            read = (self._files(entry, part).detections() for part in entry.parts)
            tables = [table for table in read if table is not None]
            is_whole = len(tables) == len(entry.parts)
            self._detections[entry.work] = (
                pd.concat(tables, ignore_index=True, join="inner") if is_whole else None
            )
        return self._detections[entry.work]

    def _has_maps(self, entry: InputEntry) -> bool:
        return bool(entry.map_bytes) or any((self.folder / MAPS / name).exists() for name in entry.maps)

    def _files(self, entry: InputEntry, part: int) -> PartFiles:
        return PartFiles(self.folder / WORK / entry.work / str(part))

    def _map(self, entry: InputEntry, part: int) -> Path | None:
        return self.folder / MAPS / entry.maps[part] if entry.maps else None


def _made_with(record: FolderRecord, wanted: ScoringSettings) -> ScoringSettings:
    """Values of an unstated period were taken as snapshots, so to say so later changes no result."""
    reading = record.settings.reading
    is_said_later = (reading.accumulation, wanted.reading.accumulation) == (None, "instant")
    if is_said_later and all(e.period_stated is False and e.averaging_hours == 0 for e in record.inputs):
        reading = replace(reading, accumulation="instant")
    return record.settings.model_copy(update={"reading": reading})


def _works(entries: Sequence[InputEntry]) -> set[str]:
    return {entry.work for entry in entries}


def _in_order(entries: Sequence[InputEntry]) -> list[InputEntry]:
    return sorted(entries, key=lambda entry: (entry.seconds or [], entry.path))
