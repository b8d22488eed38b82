"""Who may use /v1: those with the API key or, if there is none, anyone but another site's web page."""

import re
from secrets import compare_digest
from typing import Annotated

from fastapi import Depends, Request, params
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.settings import ServerSettings, is_loopback

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_Header = Annotated[str | None, Depends(APIKeyHeader(name="X-API-Key", auto_error=False))]


def guard_for(settings: ServerSettings) -> params.Depends:
    return _key_guard(settings.api_key) if settings.api_key else _site_guard(settings.no_auth)


def _key_guard(key: str) -> params.Depends:
    async def check(bearer: _Bearer, header: _Header) -> None:
        offered = (bearer.credentials if bearer else "", header or "")
        if not any(compare_digest(text.encode(), key.encode()) for text in offered):
            raise RequestError(
                Cause.BAD_KEY,
                f"{'This key is wrong' if any(offered) else 'This service needs an API key'}. "
                "Send the operator's key as 'Authorization: Bearer KEY'.",
                {"WWW-Authenticate": "Bearer"},
            )

    return Depends(check)


def _site_guard(any_host: bool) -> params.Depends:
    """A browser lets any page post to loopback, and read the answer if the page's name resolves there."""

    async def check(request: Request) -> None:
        host, origin = request.headers.get("Host", "localhost").lower(), request.headers.get("Origin")
        if not (any_host or is_loopback(re.sub(r":\d+$", "", host).strip("[]"))):
            raise RequestError(
                Cause.OTHER_SITE,
                "Without a key, this service answers only as localhost or a loopback address. To reach it "
                "by another name, start it with an API key or --no-auth.",
            )
        # This header survives a proxy that rewrites Host, but browsers send it only to HTTPS and loopback.
        if site := request.headers.get("Sec-Fetch-Site"):
            is_own = site in ("same-origin", "none")
        else:
            is_own = origin is None or origin.partition("://")[2] == host
        if not is_own:
            raise RequestError(Cause.OTHER_SITE, "Another site's page sent this. Use the service's own page.")

    return Depends(check)
