"""The routes for orchestrators and Prometheus. They need no key, and wait for no worker."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest

from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.metrics import Metrics
from tcdetect.server.model import ServedModel
from tcdetect.server.problems import documented
from tcdetect.server.schemas import Health


def probe_routes(model: ServedModel, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["operations"])

    @router.get("/healthz", responses=documented(Cause.UNAVAILABLE))
    async def health() -> Health:
        """Fails only when a restart would help."""
        if model.broken:
            raise RequestError(Cause.UNAVAILABLE, "The model keeps failing to run. Restart the service.")
        return Health()

    @router.get("/readyz", responses=documented(Cause.UNAVAILABLE))
    async def readiness() -> Health:
        """Answers once the model is warm and the workers run. A full queue is still ready."""
        return await health()

    @router.get("/metrics", response_class=PlainTextResponse)
    async def prometheus_metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type="text/plain; version=0.0.4")

    return router
