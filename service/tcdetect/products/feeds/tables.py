"""A feed's CSV files. They only grow, and the database holds their text, so they can always be mended."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from tcdetect.batch.feed_store import FeedStore, Row
from tcdetect.batch.record import DETECTIONS, TRACKS
from tcdetect.batch.tables import set_aside

EVENTS = "events.csv"
EVENT_COLUMNS = ("number", "kind", "storm_id", "time", "lat", "lon", "stage", "wind", "grade", "basin")


def begin_tables(store: FeedStore, columns: Sequence[str]) -> None:
    """`columns` are those of a detection. The tables keep the first that they are given."""
    for file, header in {DETECTIONS: columns, TRACKS: ("track_id", *columns), EVENTS: EVENT_COLUMNS}.items():
        if store.header(file) is None:
            store.add_lines(file, f"{','.join(header)}\n".encode())


def add_rows(store: FeedStore, file: str, rows: Sequence[Row]) -> None:
    if rows:
        text, columns = io.StringIO(), (store.header(file) or b"").decode().strip().split(",")
        csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n").writerows(rows)
        store.add_lines(file, text.getvalue().encode())


def catch_up(store: FeedStore, folder: Path) -> Iterator[str]:
    """Give each file the lines that it lacks. Yields what the user should be told."""
    for path in (folder / file for file in (DETECTIONS, TRACKS, EVENTS)):
        if not _extended(store, path):
            yield set_aside(path)
            _extended(store, path)


def _extended(store: FeedStore, path: Path) -> bool:
    """False if the file does not end as the feed left it."""
    with path.open("a+b") as file:
        size = file.tell()
        start, text = store.lines(path.name, around=size)
        file.seek(start)
        if file.read(len(text) + 1) != text[: size - start] or size > start + len(text):
            return False
        file.write(text[size - start :])
    return True
