"""What an operator can set. Each field is a flag of `tcdetect serve` and a TCDETECT_ variable."""

import ipaddress
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from tcdetect.errors import InputError

MEGABYTE = 10**6
SHORTEST_KEY = 16


class RequestLimits(BaseModel):
    """What one request may cost."""

    max_upload_mb: int = Field(512, ge=1, description="In a request.")
    max_cells: int = Field(60_000_000, ge=1, description="In one step of a file.")
    max_steps: int = Field(1_000, ge=1, description="Times by members, in a file.")
    max_windows: int = Field(1_250_000, ge=1, description="In all steps; a globe has 25,920.")
    max_patches: int = Field(50_000, ge=1, description="In a file to classify.")
    worker_memory_mb: int = Field(4_000, ge=100, description="For a worker's data.")
    deadline_seconds: float = Field(300, ge=0.1, le=86_400, description="For a request, upload and wait too.")


class ServerSettings(BaseSettings, RequestLimits):
    """An argument outranks its variable."""

    model_config = SettingsConfigDict(env_prefix="TCDETECT_", env_ignore_empty=True)

    host: str = Field("127.0.0.1", description="Any address but loopback needs a key, or --no-auth.")
    port: int = Field(8000, ge=0, le=65535, description="0 picks a free one.")
    api_key: str | None = Field(
        None, repr=False, description="The key for /v1. Other users can see a flag, so prefer the variable."
    )
    api_key_file: Path | None = Field(None, description="A file that holds the key.")
    no_auth: bool = Field(False, description="Serve other machines without a key.")
    model: str = Field(
        "auto",
        description="ensemble, fast, daily or a bundle's folder. auto is ensemble, or daily where needed.",
    )
    device: str = Field("auto", description="auto, cpu or cuda[:N]. cpu+bf16 and cuda+tf32 round, for speed.")
    expect_gpu: bool = Field(False, description="Alert if auto ends up on the CPU.")
    threads: int | None = Field(None, ge=1, description="For inference. By default, all cores.")
    workers: int | None = Field(None, ge=1, description="For decoding. By default, half the cores, 2 to 8.")
    queue: int = Field(16, ge=0, description="Requests that may wait for a worker.")
    feeds: Path | None = Field(None, description="A folder in which to keep named feeds.")
    max_feeds: int = Field(32, ge=1, description="In that folder.")
    feed_keep_days: float | None = Field(
        None, ge=0, le=1e6, description="How long feeds keep maps. By default, as each did before, or 7."
    )

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            raise InputError(
                f"⟦{name}⟧ or TCDETECT_{name.upper()} cannot be '{fault['input']}'. {fault['msg']}."
            ) from None

    @property
    def limits(self) -> RequestLimits:
        return RequestLimits(**self.model_dump())

    def model_post_init(self, _: Any) -> None:
        if self.api_key_file:
            if self.api_key:
                raise InputError("There is both an API key and a key file. Give one of them.")
            self.api_key = self.api_key_file.read_text(errors="replace").strip()
        if self.api_key is None:
            if not (self.no_auth or is_loopback(self.host)):
                raise InputError(
                    f"Other machines can reach the address '{self.host}', so it needs an API key. Set "
                    "TCDETECT_API_KEY or --api-key-file, or turn the key off with --no-auth."
                )
        elif self.no_auth:
            raise InputError("There is an API key, and --no-auth turns it off. Give one or the other.")
        elif not re.fullmatch(f"[!-~]{{{SHORTEST_KEY},}}", self.api_key):
            raise InputError(
                f"The API key must be {SHORTEST_KEY} or more ASCII characters, without spaces. "
                "Make one with: openssl rand -hex 24"
            )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
