import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import pytest

from benchmarks.serving import KEY, running_service, write_field
from tcdetect.inference.bundle import Bundle

_IDS = count()


@pytest.fixture(scope="session")
def bundle_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    Bundle.load().save(folder)
    return folder


@pytest.fixture(scope="session")
def service(tmp_path_factory, bundle_folder):
    """Two workers and one place in the queue. Some limits come as flags, and some as variables."""
    flags = ["--model", bundle_folder, "--device", "cpu", "--threads", 1, "--workers", 2, "--queue", 1]
    variables = {
        "TCDETECT_MAX_UPLOAD_MB": "12",
        "TCDETECT_MAX_WINDOWS": "50000",
        "TCDETECT_MAX_PATCHES": "10",
        "TCDETECT_WORKER_MEMORY_MB": "700",
    }
    with running_service(tmp_path_factory.mktemp("service"), *flags, **variables) as running:
        yield running


@pytest.fixture(scope="session")
def small_file(tmp_path_factory):
    return write_field(tmp_path_factory.mktemp("fields") / "small.nc", steps=2)


@pytest.fixture(scope="session")
def long_file(tmp_path_factory):
    """It keeps a worker for long enough to be caught at it."""
    return write_field(tmp_path_factory.mktemp("fields") / "long.nc", steps=40)


@pytest.fixture
def in_background():
    with ThreadPoolExecutor() as threads:
        yield threads.submit


@pytest.fixture
def begin_upload():
    """Send all of a request but its last bytes, and give its socket and id once it is accepted."""
    with ExitStack() as sockets:

        def begin(service, content, withheld=1):
            request_id = f"by-socket-{next(_IDS)}"
            connection = sockets.enter_context(socket.create_connection(("127.0.0.1", service.port)))
            head = (
                f"POST /v1/detect?format=json HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {KEY}\r\n"
                f"X-Request-ID: {request_id}\r\nContent-Length: {len(content)}\r\n\r\n"
            )
            connection.sendall(head.encode() + content[: len(content) - withheld])
            service.wait_for_log("accepted", request_id=request_id)
            return connection, request_id

        yield begin
