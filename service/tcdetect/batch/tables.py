"""Writing an output folder's tables without losing what a user made of them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from tcdetect.batch.record import TRACKS, WORK, FolderRecord
from tcdetect.errors import InputError
from tcdetect.storms.exports import FILE_NAMES
from tcdetect.storms.link_rules import LinkRules
from tcdetect.tables.csv_output import write_csv


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The system frees the lock when a run is killed."""
    try:
        lock = FileLock(folder / WORK / "lock", blocking=False).acquire()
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
        aside = next(new for n in count(1) if not (new := path.with_stem(f"{path.stem}-edited-{n}")).exists())
        path.rename(aside)
        notes.append(f"{name} had been edited, and is kept as {aside.name}.")
    is_changed = name == TRACKS and written != record.table_checksums.get(name, written)
    if is_changed and (exports := [f for f in FILE_NAMES.values() if f != TRACKS and (folder / f).exists()]):
        notes.append(
            f"The tracks have changed since {' and '.join(exports)}. Export again with `tcdetect track`."
        )
    staged.replace(path)
    record.table_checksums[name] = written
    return notes


def replace_tracks(tracks: pd.DataFrame, rules: LinkRules, folder: Path) -> list[str]:
    with sole_writer(folder):
        record = FolderRecord.load(folder)
        stage_table(tracks, folder, TRACKS)
        notes = publish_table(folder, TRACKS, record)
        record.link_rules = rules
        record.save(folder)
        return notes


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
