"""What an operator can set. The command line reads the defaults, so this imports nothing heavy."""

import ipaddress
import re
from dataclasses import dataclass, field

from tcdetect.errors import InputError

MEGABYTE = 10**6
SHORTEST_KEY = 16


@dataclass(frozen=True)
class Limits:
    """What one request may cost."""

    max_upload_mb: int = 512
    max_cells: int = 60_000_000
    max_steps: int = 1_000
    max_windows: int = 1_250_000
    max_patches: int = 50_000
    worker_memory_mb: int = 4_000
    deadline_seconds: float = 300


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    api_key: str | None = field(default=None, repr=False)
    no_auth: bool = False
    model: str = "ensemble"
    device: str = "auto"
    expect_gpu: bool = False
    threads: int | None = None
    workers: int | None = None
    queue: int = 16
    limits: Limits = Limits()

    def __post_init__(self) -> None:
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
