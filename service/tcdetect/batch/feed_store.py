"""A feed's database. A frame and all that it causes are one transaction; the feed's other files follow it."""

import json
import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any, Final

from tcdetect.errors import InputError
from tcdetect.lattice import Region

FORMAT_VERSION: Final = 1
STORE = "feed.sqlite"
_PATIENCE_SECONDS = 60

# A row of a table, with its time as text.
Row = dict[str, Any]

# Times are seconds since 1970. Each query for a frame goes by an index, so that none slows with age.
_SCHEMA = f"""
BEGIN;
CREATE TABLE frames (second INTEGER, digest TEXT, map TEXT, about TEXT, PRIMARY KEY (second, digest));
CREATE INDEX frames_with_maps ON frames (second) WHERE map IS NOT NULL;
CREATE TABLE inputs (path BLOB PRIMARY KEY, signature TEXT);
CREATE TABLE detections (second INTEGER, leads_on INTEGER, row TEXT);
CREATE INDEX detections_by_time ON detections (second, leads_on);
CREATE TABLE storms (id INTEGER PRIMARY KEY AUTOINCREMENT, lost INTEGER, state TEXT);
CREATE INDEX storms_by_loss ON storms (lost);
CREATE TABLE points (storm INTEGER, second INTEGER, found TEXT, row TEXT, PRIMARY KEY (storm, second));
CREATE TABLE events (number INTEGER PRIMARY KEY AUTOINCREMENT, row TEXT);
CREATE TABLE lines (file TEXT, start INTEGER, text BLOB, PRIMARY KEY (file, start));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class FrameOrigin:
    """Where a frame came from, and what it covers."""

    path: str
    signature: str
    variable: str
    units: str
    region: Region
    mask: str  # its scored windows, as `windows.unpacked` reads them
    scored_fraction: float
    warnings: list[str]


@dataclass(frozen=True)
class Point:
    second: int
    found: Row  # the detection
    row: Row  # the same, with the winds, stage and grade of the track


@dataclass
class Storm:
    """What a feed remembers of a storm, besides its points."""

    first_seen: int
    last_seen: int
    last_cyclone: int
    last_look: int  # the newest frame that had data at its place
    announced: float  # by the clock, when it got its id
    missed_hours: float = 0
    absence: str | None = None
    confirmed: bool = False
    lost: int | None = None
    id: int = 0


@contextmanager
def transaction(folder: Path, writing: bool = False) -> Iterator["FeedStore"]:
    """One view of the database in `folder`. What is written is on the disk when the block ends."""
    path = folder / STORE
    try:
        address = f"{path.absolute().as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, _PATIENCE_SECONDS, isolation_level=None, uri=True)) as database:
            # Unlike a write-ahead log, a journal lets those read who may not write, also over a network.
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}; this tcdetect reads {FORMAT_VERSION}. Use the version "
                    "that made it, or restore it from a backup."
                )
            yield FeedStore(database)
            database.execute("COMMIT")
    except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
        raise
    except sqlite3.DatabaseError as error:
        raise OSError(f"{path} cannot be used: {error}. Check its disk and its permissions.") from error


def create_store(folder: Path) -> None:
    """Unless it is there."""
    with closing(sqlite3.connect(folder / STORE, isolation_level=None)) as database:
        if not database.execute("PRAGMA user_version").fetchone()[0]:
            database.executescript(_SCHEMA)


class FeedStore:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def _run(self, statement: str, *values: Any) -> sqlite3.Cursor:
        return self._database.execute(statement, values)

    def _value(self, statement: str, *values: Any) -> Any:
        return next(self._run(statement, *values), [None])[0]

    def newest(self) -> int | None:
        return self._value("SELECT max(second) FROM frames")

    def has_frame(self, second: int, digest: str) -> bool:
        return bool(self._value("SELECT 1 FROM frames WHERE second = ? AND digest = ?", second, digest))

    def add_frame(self, second: int, digest: str, map_name: str | None, origin: FrameOrigin) -> None:
        about = json.dumps(asdict(origin) | {"region": astuple(origin.region)})
        self._run("INSERT INTO frames VALUES (?, ?, ?, ?)", second, digest, map_name, about)

    def frames(self, since: float = -math.inf) -> Iterator[tuple[int, str | None, FrameOrigin]]:
        """By time, each with the name of its map while it has one."""
        query = "SELECT second, map, about FROM frames WHERE second >= ? ORDER BY second, rowid"
        for second, name, text in self._run(query, since):
            about = json.loads(text)
            yield second, name, FrameOrigin(**about | {"region": Region(*about["region"])})

    def map_names(self) -> set[str]:
        return {name for (name,) in self._run("SELECT map FROM frames WHERE map IS NOT NULL ORDER BY second")}

    def give_up_maps(self, before: float) -> list[str]:
        """Their names, for the caller to delete."""
        which = "WHERE map IS NOT NULL AND second < ?"
        names = [name for (name,) in self._run(f"SELECT map FROM frames {which}", before)]
        self._run(f"UPDATE frames SET map = NULL {which}", before)
        return names

    def signature_of(self, path: Path) -> str | None:
        return self._value("SELECT signature FROM inputs WHERE path = ?", bytes(path))

    def add_input(self, path: Path, signature: str) -> None:
        self._run("INSERT OR REPLACE INTO inputs VALUES (?, ?)", bytes(path), signature)

    def detections_at(self, second: int) -> list[Row]:
        return [
            json.loads(row) for (row,) in self._run("SELECT row FROM detections WHERE second = ?", second)
        ]

    def detections_leading_on(self, start: float, before: int) -> list[tuple[int, Row]]:
        """Those by which a cyclone can go on through unusual places."""
        query = "SELECT second, row FROM detections WHERE second >= ? AND second < ? AND leads_on"
        return [(second, json.loads(row)) for second, row in self._run(query, start, before)]

    def add_detection(self, second: int, row: Row, leads_on: bool) -> None:
        self._run("INSERT INTO detections VALUES (?, ?, ?)", second, leads_on, json.dumps(row))

    def storms(self, or_lost_after: int | None = None) -> list[Storm]:
        """The active ones, by id."""
        found = self._run("SELECT id, state FROM storms WHERE lost IS NULL OR lost > ?", or_lost_after)
        return [Storm(**json.loads(state) | {"id": number}) for number, state in sorted(found)]

    def save_storm(self, storm: Storm) -> None:
        """A new one gets the next id."""
        values = storm.id or None, storm.lost, json.dumps(asdict(storm))
        storm.id = self._run("INSERT OR REPLACE INTO storms VALUES (?, ?, ?)", *values).lastrowid or 0

    def points_near(self, storm: int, second: int, reach: float) -> list[Point]:
        """Those within `reach` seconds of the point that is nearest in time."""
        sides = (
            self._value("SELECT max(second) FROM points WHERE storm = ? AND second <= ?", storm, second),
            self._value("SELECT min(second) FROM points WHERE storm = ? AND second > ?", storm, second),
        )
        nearest = min((side for side in sides if side is not None), key=lambda side: abs(side - second))
        query = "SELECT second, found, row FROM points WHERE storm = ? AND second BETWEEN ? AND ? ORDER BY 1"
        found = self._run(query, storm, nearest - reach, nearest + reach)
        return [Point(at, json.loads(raw), json.loads(row)) for at, raw, row in found]

    def track(self, storm: int, most: int = -1) -> list[tuple[int, Row]]:
        """The newest `most` points, or all, in the order of time."""
        query = "SELECT second, row FROM points WHERE storm = ? ORDER BY second DESC LIMIT ?"
        return [(second, json.loads(row)) for second, row in self._run(query, storm, most)][::-1]

    def stages(self, storm: int) -> list[tuple[int, str]]:
        """As each point was found, in the order of time."""
        query = "SELECT second, json_extract(found, '$.stage') FROM points WHERE storm = ? ORDER BY 1"
        return self._run(query, storm).fetchall()

    def add_point(self, storm: int, point: Point) -> None:
        rows = json.dumps(point.found), json.dumps(point.row)
        self._run("INSERT INTO points VALUES (?, ?, ?, ?)", storm, point.second, *rows)

    def last_event(self) -> int:
        return self._value("SELECT max(number) FROM events") or 0

    def events(self, after: int, most: int) -> list[Row]:
        found = self._run("SELECT number, row FROM events WHERE number > ? ORDER BY 1 LIMIT ?", after, most)
        return [{"number": number, **json.loads(row)} for number, row in found]

    def add_event(self, row: Row) -> int:
        return self._run("INSERT INTO events (row) VALUES (?)", json.dumps(row)).lastrowid or 0

    def add_lines(self, file: str, text: bytes) -> None:
        """To the end of one of the feed's tables."""
        query = "SELECT start + length(text) FROM lines WHERE file = ? ORDER BY start DESC LIMIT 1"
        self._run("INSERT INTO lines VALUES (?, ?, ?)", file, self._value(query, file) or 0, text)

    def header(self, file: str) -> bytes | None:
        return self._value("SELECT text FROM lines WHERE file = ? AND start = 0", file)

    def lines(self, file: str, around: int = 0) -> tuple[int, bytes]:
        """A table's bytes from a little before the byte `around` to its end, and where they start."""
        start = self._value("SELECT max(start) FROM lines WHERE file = ? AND start < ?", file, around) or 0
        found = self._run("SELECT text FROM lines WHERE file = ? AND start >= ? ORDER BY start", file, start)
        return start, b"".join(text for (text,) in found)
