"""Every request gets an id, a line in the log and a count."""

import re
import secrets
from time import perf_counter
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.logs import log, log_fields, logger, request_id
from tcdetect.server.metrics import Metrics
from tcdetect.server.problems import problem_response

_ID_HEADER = "X-Request-ID"
_PLAIN_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_POLLED_ROUTES = (
    "/healthz",
    "/readyz",
    "/metrics",
    "/v1/progress/{request_id}",
    "/v1/feeds",
    "/v1/feeds/{name}/storms",
    "/v1/feeds/{name}/events",
)


class RequestTracing:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get(_ID_HEADER, "")
        request_id.set(given if _PLAIN_ID.fullmatch(given) else secrets.token_hex(8))
        fields: dict[str, Any] = {}
        log_fields.set(fields)
        start, status = perf_counter(), None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers[_ID_HEADER] = request_id.get()
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            logger.exception("unexpected error")
            if status is None:
                error = RequestError(
                    Cause.INTERNAL, "The service's log has the cause, under this request's id."
                )
                await problem_response(error)(scope, receive, send_with_id)
        finally:
            self._record(scope, status or Cause.INTERNAL.status, perf_counter() - start, fields)

    def _record(self, scope: Scope, status: int, seconds: float, fields: dict[str, Any]) -> None:
        # Never the URL itself: it is unbounded, and a client may have put a key in it.
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.requests.labels(route, status).inc()
        self._metrics.request_seconds.labels(route).observe(seconds)
        if status != 200 or route not in _POLLED_ROUTES:
            client = scope["client"][0] if scope.get("client") else None
            log("answered", route=route, status=status, seconds=round(seconds, 4), client=client, **fields)
