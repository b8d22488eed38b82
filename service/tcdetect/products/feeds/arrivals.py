"""Which files of a watched folder to offer to a feed, and when."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import inf
from pathlib import Path

import watchfiles

from tcdetect.batch.file_kinds import FileKind, kind_of
from tcdetect.batch.inputs import find_inputs, signature
from tcdetect.batch.summary import describe_failures
from tcdetect.calendars import to_seconds
from tcdetect.errors import InputError
from tcdetect.fields import open_field
from tcdetect.fields.formats.registry import is_store
from tcdetect.notices import collected_warnings, warn
from tcdetect.products.feeds.feed import Feed
from tcdetect.read_options import ReadOptions

# A file is offered once it has not changed for this long.
_QUIET_MILLISECONDS = 500


def arrivals(
    incoming: Path, feed: Feed, reading: ReadOptions, stop: threading.Event, once: bool = False
) -> Iterator[Path]:
    """The files that the feed lacks: those that are there, and then each that is written, until `stop`.

    Files that are ready together come in the order of their times, whatever their names.
    """
    incoming = incoming.resolve()
    if incoming.is_relative_to(feed.folder):
        raise InputError(f"{incoming} is within the feed's own folder. Give another ⟦out⟧.")
    for ready in [_signed(_inputs(incoming, incoming, feed))] if once else _settled(incoming, feed, stop):
        lacking = [path for path in ready if not feed.has_taken(path)]
        if len(lacking) > 1:
            lacking.sort(key=lambda path: _first_time(path, reading, stop))
        yield from (path for path in lacking if not stop.is_set())


def _settled(incoming: Path, feed: Feed, stop: threading.Event) -> Iterator[list[Path]]:
    waiting: dict[Path, str] | None = None
    batches = watchfiles.watch(
        incoming,
        watch_filter=None,
        debounce=_QUIET_MILLISECONDS,
        step=_QUIET_MILLISECONDS,
        rust_timeout=_QUIET_MILLISECONDS,
        yield_on_timeout=True,
        stop_event=stop,
        ignore_permission_denied=True,
    )
    for changes in batches:
        # The folder is listed only once the watch has begun, so that no file falls between the two.
        places = {incoming} if waiting is None else {Path(name) for _, name in changes} - {incoming}
        before = waiting or {}
        waiting = _signed({*before, *(path for place in places for path in _inputs(place, incoming, feed))})
        ready = sorted(path for path, signed in waiting.items() if before.get(path) == signed)
        for path in ready:
            del waiting[path]
        yield ready


def _inputs(place: Path, incoming: Path, feed: Feed) -> list[Path]:
    """Those at a place that has changed, chosen as `score` chooses them in a folder."""
    within = place.relative_to(incoming)
    if place.is_relative_to(feed.folder) or any(part.startswith(".") for part in within.parts):
        return []
    place = next((incoming / above for above in within.parents if is_store(incoming / above)), place)
    if place.is_dir():
        listing = find_inputs([place])
        for sentence in (*listing.warnings, *describe_failures(listing.refused)):
            warn(sentence)
        found = (path for path in listing.inputs if not path.is_relative_to(feed.folder))
        return [path for path in found if is_store(path) or path.is_file()]
    # A file that cannot be read is offered too, so that its fault is told.
    with suppress(OSError):
        if not place.is_file() or kind_of(place) in (FileKind.COMPANION, FileKind.PARTIAL):
            return []
    return [place]


def _signed(paths: Iterable[Path]) -> dict[Path, str]:
    """Of those that are still there."""
    signed = {}
    for path in filter(Path.exists, paths):
        with suppress(InputError):
            signed[path] = signature(path)
    return signed


def _first_time(path: Path, reading: ReadOptions, stop: threading.Event) -> float:
    """Whatever is wrong with a file is told when it is added."""
    if not stop.is_set():
        with suppress(InputError), collected_warnings(), open_field(path, **reading.given) as olr:
            return to_seconds(olr["time"].to_numpy())[0].min() if "time" in olr.coords else inf
    return inf
