"""An output folder's tables: writing them without losing what a user made of them, and linking again."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from tcdetect.batch.folder import OutputFolder
from tcdetect.batch.record import DETECTIONS, RECORD, TRACKS, WORK, FolderRecord
from tcdetect.batch.timeline import scored_times
from tcdetect.calendars import REAL_CALENDAR
from tcdetect.errors import InputError
from tcdetect.storms import read_detections
from tcdetect.storms.exports import FILE_NAMES, format_of, write_tracks
from tcdetect.storms.link_rules import LinkRules
from tcdetect.storms.tracks import Linked, link
from tcdetect.tables.csv_output import write_csv


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The system frees the lock when a run is killed."""
    try:
        lock = FileLock(folder / WORK / "lock", blocking=False, thread_local=False).acquire()
    except Timeout as error:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or give another ⟦out⟧."
        ) from error
    with lock:
        yield


def stage_table(table: pd.DataFrame, folder: Path, name: str) -> None:
    """Write it out of sight, so that a full disk shows before anything is replaced."""
    write_csv(table, folder / WORK / name)


def publish_table(folder: Path, name: str, record: FolderRecord) -> list[str]:
    """An earlier table that is not as tcdetect left it is renamed. Returns what the user should be told."""
    path, staged, notes = folder / name, folder / WORK / name, []
    written = _checksum(staged)
    if path.exists() and _checksum(path) not in (record.table_checksums.get(name), written):
        notes.append(set_aside(path))
    is_changed = name == TRACKS and written != record.table_checksums.get(name, written)
    if is_changed and (exports := [f for f in FILE_NAMES.values() if f != TRACKS and (folder / f).exists()]):
        notes.append(
            f"The tracks have changed since {' and '.join(exports)}. Export again with `tcdetect track`."
        )
    staged.replace(path)
    record.table_checksums[name] = written
    return notes


def set_aside(path: Path) -> str:
    """Rename a table that a user has edited. Returns what they should be told."""
    aside = next(new for n in count(1) if not (new := path.with_stem(f"{path.stem}-edited-{n}")).exists())
    path.rename(aside)
    return f"{path.name} had been edited, and is kept as {aside.name}."


def link_again(
    source: Path,
    out: Path | None,
    format: str | None,
    changes: Mapping[str, Any],
    calendar: str | None,
    overwrite: bool,
) -> tuple[Linked, Path, list[str]]:
    """Link an output folder's detections, or any table of them, and write the tracks.

    `changes` are to the default `LinkRules` or, for an export from a folder, to those of its tracks.csv.
    Returns the tracks, their file, and what the user should be told.
    """
    table, home = (source / DETECTIONS, source) if source.is_dir() else (source, source.parent)
    folder = OutputFolder(home) if source.is_dir() or (home / RECORD).is_file() else None
    format = format or (format_of(out) if out else "csv")
    out = out or home / FILE_NAMES[format]
    is_folders_own = folder is not None and format == "csv" and out.resolve() == (home / TRACKS).resolve()
    if out.resolve() == table.resolve():
        raise InputError(f"{out} is the table being read; expected another file. Name one with ⟦out⟧.")
    if out.exists() and not (is_folders_own or overwrite):
        raise InputError(f"{out} exists. Name another file with ⟦out⟧, or add ⟦overwrite⟧.")

    # Another table in a folder may have come from anywhere.
    record = folder.record if folder and table.name in (DETECTIONS, TRACKS) else None
    rules = replace((record and not is_folders_own and record.link_rules) or LinkRules(), **changes)
    calendar = calendar or (folder.calendar if folder else REAL_CALENDAR)
    times = scored_times(record.published, calendar) if record else None
    notes = []
    if folder and folder.record.feed and (record or is_folders_own):
        if is_folders_own and (changes or not record):
            raise InputError(f"{out} holds a feed's lasting ids. Name another file with ⟦out⟧.")
        if changes:
            linked = link(folder.detections(), rules)
            notes.append("These tracks are linked afresh, so their numbers are not the feed's ids.")
        else:
            linked = _as_followed(folder.tracks(), rules)
        if is_folders_own:
            return linked, out, [f"The feed keeps {TRACKS} up to date itself, with its lasting ids."]
    else:
        linked = link(read_detections(table, calendar, folder.members if folder else ()), rules, times)
    if is_folders_own:
        return linked, out, _replace_tracks(linked, home)
    model = record.settings.model_dump(include={"model", "model_fingerprint"}) if record else None
    first_time = min(folder.times(), default=None) if folder and record else None
    write_tracks(linked.tracks, out, format, model=model, first_time=first_time)
    return linked, out, notes


def _as_followed(tracks: pd.DataFrame, rules: LinkRules) -> Linked:
    return Linked(tracks, rules, tracks["track_id"].nunique(), precursor_tracks=0, brief_cyclones=0)


def _replace_tracks(linked: Linked, folder: Path) -> list[str]:
    with sole_writer(folder):
        record = FolderRecord.load(folder)
        stage_table(linked.tracks, folder, TRACKS)
        notes = publish_table(folder, TRACKS, record)
        record.link_rules = linked.rules
        record.save(folder)
        return notes


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
