"""The service's named feeds. Workers decode and score their files, and one thread commits the frames."""

import asyncio
import logging
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context

from fastapi import Request
from filelock import FileLock, Timeout

from tcdetect.batch.record import RECORD
from tcdetect.errors import InputError, TcdetectError
from tcdetect.inference.bundle import Bundle
from tcdetect.notices import collected_warnings
from tcdetect.products.feeds.bulletin import Status
from tcdetect.products.feeds.feed import Feed
from tcdetect.products.feeds.frames import Frame
from tcdetect.server.admission import Scoring
from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.jobs import as_parameter
from tcdetect.server.logs import log, log_fields
from tcdetect.server.schemas import FEED_NAME, FeedQuery, FeedUpdate
from tcdetect.server.settings import ServerSettings
from tcdetect.wording import spelled


class Feeds:
    def __init__(self, settings: ServerSettings, scoring: Scoring) -> None:
        self._settings, self._scoring = settings, scoring
        self.folder = settings.feeds.expanduser().resolve() if settings.feeds else None
        self._open: dict[str, Feed] = {}
        self._writer = ThreadPoolExecutor(1, "feeds")
        self._claims = ExitStack()
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                self._claims.enter_context(
                    FileLock(self.folder / ".lock", blocking=False, thread_local=False)
                )
            except Timeout as error:
                raise InputError(
                    f"Another service keeps the feeds in {self.folder}. Stop it first."
                ) from error
        for name in self.names():
            try:
                with self._feed(name):
                    pass
            except (TcdetectError, OSError) as error:
                log("feed not writable", logging.WARNING, feed=name, reason=str(error))

    def close(self) -> None:
        self._writer.shutdown()
        for feed in self._open.values():
            feed.close()
        self._claims.close()

    def names(self) -> list[str]:
        """Also those that `tcdetect watch` keeps in the folder."""
        found = (record.parent.name for record in self.folder.glob(f"*/{RECORD}")) if self.folder else ()
        return sorted(name for name in found if re.fullmatch(FEED_NAME, name))

    def statuses(self) -> Iterator[tuple[str, Status]]:
        """A damaged feed must not hide the others."""
        for name in self.names():
            try:
                yield name, self._feed(name).status()
            except (TcdetectError, OSError):
                continue

    def existing(self, name: str) -> Feed:
        with self._conflicts():
            if not (feed := self._feed(name)).record:
                raise RequestError(Cause.NO_FEED, f"There is no feed {name}. Posting a file to it makes it.")
            return feed

    async def add(self, name: str, request: Request, query: FeedQuery) -> FeedUpdate:
        log_fields.get().update(feed=name)
        own, model = await asyncio.to_thread(self._bundle_for, name, query), self._scoring.model
        # The first file chooses among the bundles that serve.
        served, detector = model.bundles, await model.detector_of(own) if own else model.detector
        frames, report = await self._scoring.answer(request, query, detector)
        bundle = own or served[report.model]
        commit = self._writer.submit(copy_context().run, self._commit, name, frames, bundle, query)
        update = await asyncio.wrap_future(commit)
        update.warnings = report.warnings
        return update

    def _feed(self, name: str) -> Feed:
        if not self.folder:
            raise RequestError(Cause.NO_FEED, "This service keeps no feeds. Start it with --feeds DIR.")
        if not (self.folder / name / RECORD).exists():
            # The operator may have removed it.
            if removed := self._open.pop(name, None):
                removed.close()
        elif name in self._open:
            return self._open[name]
        feed = Feed(self.folder / name, keep_days=self._settings.feed_keep_days)
        return self._open.setdefault(name, feed) if feed.record else feed

    def _with_room(self, name: str) -> Feed:
        feed, most = self._feed(name), self._settings.max_feeds
        if not feed.record and len(self.names()) >= most:
            detail = f"There are {most} feeds, which is the limit. Use one of them, or raise --max-feeds."
            raise RequestError(Cause.FEED_CONFLICT, detail)
        return feed

    def _bundle_for(self, name: str, query: FeedQuery) -> Bundle | None:
        with self._conflicts():
            feed = self._with_room(name)
            feed.check(query.geography)
            return feed.bundle if feed.record else None

    def _commit(self, name: str, frames: list[Frame], bundle: Bundle, query: FeedQuery) -> FeedUpdate:
        with self._conflicts(), collected_warnings() as notices:
            feed = self._with_room(name)
            try:
                added = feed.commit(frames, bundle, query.geography, query.reading)
            finally:
                if self._open.get(name) is not feed:
                    feed.close()
        log_fields.get().update(frames_added=added)
        for sentence in notices.sentences():
            log("feed mended", logging.WARNING, feed=name, reason=sentence)
        return FeedUpdate(**dict(feed.storms()), frames_added=added, warnings=[])

    @contextmanager
    def _conflicts(self) -> Iterator[None]:
        """The client is not told where the feeds lie."""
        try:
            yield
        except InputError as error:
            detail = spelled(error.marked, as_parameter).replace(f"{self.folder}/", "")
            raise RequestError(Cause.FEED_CONFLICT, detail, options=error.options) from error
