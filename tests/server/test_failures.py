"""Failures that have to be staged inside the service's own process."""

import asyncio
import multiprocessing

import httpx
import psutil
import pytest

from tcdetect.inference.backends.onnx_runtime import OnnxRuntime
from tcdetect.server import uploads
from tcdetect.server.app import create_app
from tcdetect.server.settings import ServerSettings

SETTINGS = ServerSettings(device="cpu", threads=1, workers=1)


def run_against(app, scenario):
    async def main():
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
        async with app.router.lifespan_context(app), client:
            await scenario(client)

    asyncio.run(main())


def test_a_hung_worker_meets_the_deadline_and_is_replaced():
    async def scenario(client):
        (process,) = (each for each in multiprocessing.active_children() if each.name == "tcdetect-decode")
        hung = psutil.Process(process.pid)
        hung.suspend()
        assert (await client.post("/v1/detect", content=b"x")).status_code == 504
        assert (await client.post("/v1/detect", content=b"x")).status_code == 422
        assert not hung.is_running()

    run_against(create_app(SETTINGS.model_copy(update={"deadline_seconds": 2})), scenario)


def test_a_stalled_upload_gives_up_its_place(monkeypatch):
    async def stalling():
        yield b"CDF"
        await asyncio.Event().wait()

    async def scenario(client):
        assert (await client.post("/v1/detect", content=stalling())).status_code == 408
        assert "tcdetect_queue_depth 0.0" in (await client.get("/metrics")).text

    monkeypatch.setattr(uploads, "STALL_SECONDS", 0.05)
    run_against(create_app(SETTINGS), scenario)


# An OSError must not pass for a broken pipe, and so for a damaged file.
@pytest.mark.parametrize("kind", [RuntimeError, OSError])
def test_a_failed_device_is_our_fault_and_fails_the_probes(monkeypatch, small_file, kind):
    def fail(backend, images):
        raise kind("the device fell off the bus")

    async def scenario(client):
        monkeypatch.setattr(OnnxRuntime, "run", fail)
        for _ in range(3):
            assert (await client.get("/healthz")).status_code == 200
            response = await client.post("/v1/detect", content=small_file.read_bytes())
            assert response.json()["status"] == 500
            assert "bus" not in response.text
        assert [(await client.get(probe)).status_code for probe in ("/healthz", "/readyz")] == [503, 503]

    run_against(create_app(SETTINGS), scenario)
