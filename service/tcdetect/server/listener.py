"""Listening, and draining on SIGTERM."""

import signal
import socket
from math import ceil
from types import FrameType

import uvicorn
from prometheus_client import disable_created_metrics

from tcdetect.errors import InputError
from tcdetect.server.app import create_app
from tcdetect.server.logs import configure_logging, log
from tcdetect.server.settings import ServerSettings

# Beyond the deadline, for the last answers to reach their clients.
_SENDING_SECONDS = 10
# Longer than the 60 s of common load balancers, which would otherwise reuse a connection as it closes.
_KEEP_ALIVE_SECONDS = 75


def run_server(settings: ServerSettings) -> None:
    configure_logging()
    disable_created_metrics()
    # A reload that is asked for during the start must not end the process.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # Bound first, so that a port in use is found at once. It listens only when all is warm.
    with _bind(settings.host, settings.port) as listener:
        config = uvicorn.Config(
            create_app(settings),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="on",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=ceil(settings.limits.deadline_seconds) + _SENDING_SECONDS,
        )
        server = _Server(config, settings)
        server.run([listener])
    if not server.started:
        raise SystemExit(1)
    log("stopped")


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, settings: ServerSettings) -> None:
        super().__init__(config)
        self._settings = settings

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started and sockets:
            host, port = sockets[0].getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            log("listening", url=url, needs_key=bool(self._settings.api_key), **dict(self._settings.limits))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log("draining")
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, this does not raise the signal again, so that a clean drain exits with 0."""
        if self.should_exit and sig == signal.SIGINT:
            raise KeyboardInterrupt
        self.should_exit = True


def _bind(host: str, port: int) -> socket.socket:
    # asyncio turns off Nagle's delay only where the protocol is named.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Give another --host or --port."
        ) from error
    return listener
