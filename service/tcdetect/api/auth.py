"""The API key."""

from collections.abc import Sequence
from secrets import compare_digest
from typing import Annotated

from fastapi import Depends, params
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from tcdetect.api.causes import Cause, RequestError

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_Header = Annotated[str | None, Depends(APIKeyHeader(name="X-API-Key", auto_error=False))]


def key_guards(key: str | None) -> Sequence[params.Depends]:
    """The dependencies of a route that needs the key: none, if there is no key."""
    if key is None:
        return []

    async def check(bearer: _Bearer, header: _Header) -> None:
        offered = (bearer.credentials if bearer else "", header or "")
        if not any(compare_digest(text.encode(), key.encode()) for text in offered):
            raise RequestError(
                Cause.BAD_KEY,
                f"{'This key is wrong' if any(offered) else 'This service needs an API key'}. "
                "Send the operator's key as 'Authorization: Bearer KEY'.",
                {"WWW-Authenticate": "Bearer"},
            )

    return [Depends(check)]
