"""Failures as RFC 9457 problem details."""

from collections import defaultdict
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException

from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.logs import log_fields, request_id
from tcdetect.server.schemas import Problem

MEDIA_TYPE = "application/problem+json"

_REQUIRED_HEADERS = {
    Cause.BAD_KEY.status: {"WWW-Authenticate": {"schema": {"type": "string"}}},
    Cause.QUEUE_FULL.status: {"Retry-After": {"description": "Seconds", "schema": {"type": "integer"}}},
}


def problem_response(error: RequestError) -> Response:
    cause = error.cause
    log_fields.get().update(cause=cause.slug, detail=error.detail)
    problem = Problem(
        type=f"urn:tcdetect:problem:{cause.slug}",
        title=cause.title,
        status=cause.status,
        # A damaged file's names can hold code points that UTF-8 has not.
        detail=error.detail.encode(errors="replace").decode(),
        options=list(error.options),
        request_id=request_id.get(),
    )
    return Response(problem.model_dump_json(), cause.status, error.headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return problem_response(_as_request_error(error))

    for kind in (RequestError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, handle)


def documented(*causes: Cause) -> dict[int | str, dict[str, Any]]:
    """A route's failures, as OpenAPI responses."""
    titles = defaultdict(list)
    for cause in causes:
        titles[cause.status].append(f"{cause.title} (`{cause.slug}`).")
    content = {MEDIA_TYPE: {"schema": {"$ref": f"#/components/schemas/{Problem.__name__}"}}}
    return {
        status: {"description": " ".join(texts), "content": content, "headers": _REQUIRED_HEADERS.get(status)}
        for status, texts in titles.items()
    }


def _as_request_error(error: Exception) -> RequestError:
    if isinstance(error, RequestValidationError):
        faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
        return RequestError(Cause.BAD_REQUEST, " ".join(faults))
    if isinstance(error, HTTPException):
        cause = next((cause for cause in Cause if cause.status == error.status_code), Cause.BAD_REQUEST)
        return RequestError(cause, f"{error.detail}. /docs lists the routes.", dict(error.headers or {}))
    assert isinstance(error, RequestError)
    return error
