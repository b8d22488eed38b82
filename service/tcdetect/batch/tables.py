"""Writing an output folder's tables without losing what a user made of them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from tcdetect.batch.record import TRACKS, WORK, Record
from tcdetect.errors import InputError
from tcdetect.link_rules import LinkRules
from tcdetect.spreadsheets import write_csv


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The system frees the lock when a run is killed."""
    try:
        lock = FileLock(folder / WORK / "lock", blocking=False).acquire()
    except Timeout as error:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or give another --out."
        ) from error
    with lock:
        yield


def withdraw_table(folder: Path, name: str, record: Record) -> list[str]:
    """Delete a table, or rename it if it is not as tcdetect left it. Returns what the user should be told."""
    path, written = folder / name, record.table_checksums.pop(name, None)
    if not path.exists():
        return []
    if _checksum(path) == written:
        path.unlink()
        return []
    aside = next(new for n in count(1) if not (new := path.with_stem(f"{path.stem}-edited-{n}")).exists())
    path.rename(aside)
    return [f"{name} had been edited, and is kept as {aside.name}."]


def write_table(table: pd.DataFrame, folder: Path, name: str, record: Record) -> list[str]:
    staged = folder / WORK / name
    write_csv(table, staged)
    notes = withdraw_table(folder, name, record)
    record.table_checksums[name] = _checksum(staged)
    record.save(folder)
    staged.replace(folder / name)
    return notes


def replace_tracks(tracks: pd.DataFrame, rules: LinkRules, folder: Path) -> list[str]:
    with sole_writer(folder):
        record = Record.load(folder)
        record.link_rules = rules
        return write_table(tracks, folder, TRACKS, record)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
