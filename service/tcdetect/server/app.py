"""The parts of the service, put together."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from tcdetect import __version__
from tcdetect.server.admission import Scoring
from tcdetect.server.failures import RequestError
from tcdetect.server.feed_metrics import FeedMetrics
from tcdetect.server.feed_routes import feed_routes
from tcdetect.server.feeds import Feeds
from tcdetect.server.metrics import Metrics
from tcdetect.server.middleware import RequestTracing
from tcdetect.server.model import ServedModel
from tcdetect.server.page import mount_page
from tcdetect.server.problems import answer_with_problems
from tcdetect.server.routes import probe_routes, v1_routes
from tcdetect.server.schemas import Problem
from tcdetect.server.settings import ServerSettings


def create_app(settings: ServerSettings) -> FastAPI:
    """Load and warm the model. The workers start with the app's lifespan."""
    metrics = Metrics()
    metrics.gpu_expected.set(settings.expect_gpu or settings.device.lower().startswith("cuda"))
    model = ServedModel(settings, metrics)
    scoring = Scoring(settings, model, metrics)
    feeds = Feeds(settings, scoring)
    metrics.registry.register(FeedMetrics(feeds))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        reloads = asyncio.create_task(_reload_on_hangup(model))
        async with scoring.running():
            yield
        reloads.cancel()
        feeds.close()

    app = FastAPIOffline(
        title="tcdetect",
        summary="Find tropical cyclones and their precursors in outgoing longwave radiation.",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs-assets",
        # Swagger UI would otherwise send the document's address to its online validator.
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(RequestTracing, metrics=metrics)
    answer_with_problems(app)
    app.include_router(v1_routes(scoring, settings))
    app.include_router(feed_routes(feeds, settings))
    app.include_router(probe_routes(model, metrics))
    mount_page(app)
    # FastAPI collects the models of JSON answers only, and keeps the document that it has made.
    app.openapi()["components"]["schemas"][Problem.__name__] = Problem.model_json_schema()
    return app


async def _reload_on_hangup(model: ServedModel) -> None:
    asked = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, asked.set)
    while await asked.wait():
        asked.clear()
        with suppress(RequestError):  # it is logged and counted
            await model.reload()
