"""The routes under /v1/feeds."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request

from tcdetect.products.feeds.bulletin import Bulletin
from tcdetect.products.feeds.feed import MOST_EVENTS
from tcdetect.server.failures import Cause
from tcdetect.server.feeds import Feeds
from tcdetect.server.problems import documented
from tcdetect.server.routes import SCORING_CAUSES, UPLOAD, guarded_router
from tcdetect.server.schemas import (
    FEED_NAME,
    EventsQuery,
    FeedEvents,
    FeedList,
    FeedQuery,
    FeedSummary,
    FeedUpdate,
)
from tcdetect.server.settings import ServerSettings

_Name = Annotated[
    str,
    Path(pattern=f"^{FEED_NAME}$", description="Up to 64 letters, digits, - and _.", examples=["atlantic"]),
]
_CAUSES = (Cause.NO_FEED, Cause.FEED_CONFLICT)


def feed_routes(feeds: Feeds, settings: ServerSettings) -> APIRouter:
    """Those that read are plain functions, which FastAPI runs in threads."""
    router, failures = guarded_router(settings, "feeds"), documented(Cause.BAD_REQUEST, *_CAUSES)

    @router.get("/feeds")
    def list_feeds() -> FeedList:
        """The feeds, by name."""
        summaries = [
            FeedSummary(
                name=name, time=status.time, last_event=status.last_event, active_storms=len(status.storms)
            )
            for name, status in feeds.statuses()
        ]
        return FeedList(enabled=feeds.folder is not None, feeds=summaries)

    @router.post("/feeds/{name}", responses=documented(*SCORING_CAUSES, *_CAUSES), openapi_extra=UPLOAD)
    async def add_to_feed(name: _Name, request: Request, query: Annotated[FeedQuery, Query()]) -> FeedUpdate:
        """Add a file to a feed, which its first file makes. It is on the disk when this answers.

        `curl -F file=@latest.nc localhost:8000/v1/feeds/atlantic`
        """
        return await feeds.add(name, request, query)

    @router.get("/feeds/{name}/storms", responses=failures)
    def storms(name: _Name) -> Bulletin:
        """What is active at the feed's newest time."""
        return feeds.existing(name).storms()

    @router.get("/feeds/{name}/events", responses=failures)
    def events(name: _Name, query: Annotated[EventsQuery, Query()]) -> FeedEvents:
        """What has happened to the storms. Give the last number that you have as `after`."""
        found = feeds.existing(name).events(query.after)
        return FeedEvents(events=found, more=len(found) == MOST_EVENTS)

    return router
