"""Every reason for which a request can fail."""

from collections.abc import Sequence
from enum import Enum


class Cause(Enum):
    BAD_REQUEST = 400, "The request is malformed"
    BAD_KEY = 401, "The API key is missing or wrong"
    OTHER_SITE = 403, "A service without a key does not answer other web sites"
    NOT_FOUND = 404, "There is no such route"
    NO_FEED = 404, "There is no such feed"
    WRONG_METHOD = 405, "The route does not take this method"
    UPLOAD_STALLED = 408, "The upload stalled"
    BAD_BUNDLE = 409, "The model was not reloaded"
    FEED_CONFLICT = 409, "The feed cannot take this"
    TOO_LARGE = 413, "The file is over a limit"
    BAD_FILE = 422, "The file cannot be scored"
    DECODER_CRASHED = 422, "The decoder crashed on the file"
    QUEUE_FULL = 429, "The queue is full"
    # Nobody is left to read this status. It is nginx's, for logs and metrics.
    CLIENT_LEFT = 499, "The client left"
    INTERNAL = 500, "The service failed"
    UNAVAILABLE = 503, "The service cannot score"
    DEADLINE = 504, "The deadline passed"

    def __init__(self, status: int, title: str) -> None:
        self.status, self.title = status, title

    @property
    def slug(self) -> str:
        return self.name.lower().replace("_", "-")


class RequestError(Exception):
    """Ends a request. The client reads `detail`."""

    def __init__(
        self, cause: Cause, detail: str, headers: dict[str, str] | None = None, options: Sequence[str] = ()
    ) -> None:
        super().__init__(cause, detail)
        self.cause, self.detail, self.headers, self.options = cause, detail, headers, options
