"""The routes under /v1, and those for orchestrators and Prometheus."""

from statistics import fmean
from string import punctuation
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest

from tcdetect.server.admission import Scoring
from tcdetect.server.auth import guard_for
from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.jobs import MEDIA_TYPES, Report
from tcdetect.server.metrics import Metrics
from tcdetect.server.model import ServedModel
from tcdetect.server.problems import documented
from tcdetect.server.progress import Progress
from tcdetect.server.schemas import Classification, ClassifyQuery, Detections, DetectQuery, Health, ModelInfo
from tcdetect.server.settings import ServerSettings

_BINARY = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "properties": {"file": _BINARY},
    "required": ["file"],
    "additionalProperties": False,
}
UPLOAD = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {"schema": _FORM},
            "application/octet-stream": {"schema": _BINARY},
        },
    }
}
SCORING_CAUSES = (
    Cause.BAD_REQUEST,
    Cause.UPLOAD_STALLED,
    Cause.TOO_LARGE,
    Cause.BAD_FILE,
    Cause.DECODER_CRASHED,
    Cause.QUEUE_FULL,
    Cause.DEADLINE,
)
_SCHEMAS = {
    "netcdf": _BINARY,
    "png": _BINARY,
    "geojson": {"type": "object", "required": ["type", "features"], "description": "A FeatureCollection."},
    "csv": {"type": "string"},
}
_DOWNLOAD_NAMES = {"netcdf": "maps.nc", "csv": "patches.csv"}
# Proxies allow 4 kB for all headers.
_LONGEST_HEADER = {
    "Warnings": 2_000,
    "Variable": 200,
    "Units": 50,
    "Precision": 20,
    "Scored-Fraction": 20,
    "Model": 200,
}
_PLAIN = " " + punctuation.replace("%", "")


def _responses(*formats: str) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPES[name]: {"schema": _SCHEMAS[name]} for name in formats}
    return {
        200: {"description": "In the format asked for.", "content": content},
        **documented(*SCORING_CAUSES),
    }


def _account_headers(report: Report) -> dict[str, str]:
    """For the formats that have no room for these. They quote the file, so they are percent-encoded."""
    scored = [step.scored_fraction for step in report.steps]
    texts = {
        "Model": report.model,
        "Warnings": " ".join(report.warnings),
        "Scored-Fraction": f"{fmean(scored):.6g}" if scored else "",
        **{key.title(): text for key, text in report.reading.items()},
    }
    return {
        f"X-Tcdetect-{name}": quote(text, _PLAIN)[: _LONGEST_HEADER[name]].strip()
        for name, text in texts.items()
        if text.strip()
    }


def guarded_router(settings: ServerSettings, tag: str) -> APIRouter:
    failures = documented(Cause.INTERNAL, Cause.BAD_KEY if settings.api_key else Cause.OTHER_SITE)
    return APIRouter(prefix="/v1", tags=[tag], dependencies=[guard_for(settings)], responses=failures)


def v1_routes(scoring: Scoring, settings: ServerSettings) -> APIRouter:
    router = guarded_router(settings, "scoring")

    async def answer(request: Request, query: DetectQuery | ClassifyQuery) -> Response:
        body, report = await scoring.answer(request, query)
        response = Response(body, headers=_account_headers(report), media_type=MEDIA_TYPES[query.format])
        if name := _DOWNLOAD_NAMES.get(query.format):
            response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
        return response

    @router.post(
        "/detect",
        response_model=Detections,
        responses=_responses("netcdf", "geojson", "png"),
        openapi_extra=UPLOAD,
    )
    async def detect(request: Request, query: Annotated[DetectQuery, Query()]) -> Response:
        """Find cyclones in a NetCDF or GRIB file of OLR or brightness temperature.

        `curl -F file=@olr.nc -o maps.nc localhost:8000/v1/detect`
        """
        return await answer(request, query)

    @router.post(
        "/classify", response_model=Classification, responses=_responses("csv"), openapi_extra=UPLOAD
    )
    async def classify(request: Request, query: Annotated[ClassifyQuery, Query()]) -> Response:
        """Score a NetCDF stack of 64×64 patches, or one TIFF patch: one row for each, in order.

        `curl -F file=@patches.nc localhost:8000/v1/classify`
        """
        return await answer(request, query)

    @router.get("/progress/{request_id}", responses=documented(Cause.BAD_REQUEST))
    async def progress(
        request_id: Annotated[str, Path(pattern=r"^[A-Za-z0-9_-][A-Za-z0-9_.-]*$")],
    ) -> Progress:
        """How many steps are scored, of a file that was sent to `/v1/detect` with this `X-Request-ID`."""
        return scoring.progress(request_id)

    @router.get("/model")
    async def model() -> ModelInfo:
        """The bundle that serves, where it really runs, and the limits on a request."""
        detector = scoring.model.detector
        return ModelInfo(
            name=detector.manifest.name,
            provider=detector.backend.device.provider,
            device=detector.backend.device.name,
            cpu_reason=detector.backend.device.cpu_reason,
            thresholds=detector.manifest.thresholds,
            manifest=detector.manifest,
            fallback=detector.fallback.manifest if detector.fallback else None,
            limits=scoring.limits,
        )

    @router.post("/reload", responses=documented(Cause.BAD_BUNDLE))
    async def reload() -> ModelInfo:
        """Read the configured bundle again, as SIGHUP does. Requests in flight finish on the old one."""
        await scoring.model.reload()
        return await model()

    return router


def probe_routes(model: ServedModel, metrics: Metrics) -> APIRouter:
    """They need no key, and wait for no worker."""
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
    def prometheus_metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type="text/plain; version=0.0.4")

    return router
