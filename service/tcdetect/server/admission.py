"""A request's way from the door to its answer: admission, upload, queue, worker and deadline."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from functools import partial
from math import ceil
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from dask.system import CPU_COUNT
from fastapi import Request

from tcdetect.inference.detector import Detector
from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.jobs import Job, Report, Upload
from tcdetect.server.logs import log, log_fields, request_id
from tcdetect.server.metrics import Metrics
from tcdetect.server.model import ServedModel
from tcdetect.server.progress import Progress
from tcdetect.server.schemas import DetectQuery, JobQuery
from tcdetect.server.settings import ServerSettings
from tcdetect.server.uploads import check_declared_size, receive_upload, scratch_folder
from tcdetect.server.worker_pool import WorkerPool

_DEFAULT_WORKERS = min(max(CPU_COUNT // 2, 2), 8)
_SMOOTHING = 0.2
_Result = TypeVar("_Result")


class Scoring:
    def __init__(self, settings: ServerSettings, model: ServedModel, metrics: Metrics) -> None:
        self.model, self.limits, self._metrics = model, settings.limits, metrics
        self.pool = WorkerPool(settings.workers or _DEFAULT_WORKERS, settings.limits)
        self._places, self._accepted = self.pool.size + settings.queue, 0
        self._typical_seconds = 1.0
        self._scratch: Path
        self._folders: dict[str, Path] = {}  # by request id
        metrics.workers.set(self.pool.size)
        metrics.queue_capacity.set(settings.queue)
        metrics.workers_busy.set_function(lambda: self.pool.busy)
        metrics.queue_depth.set_function(lambda: self._accepted - self.pool.busy)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with scratch_folder() as self._scratch:
            async with self.pool.running():
                yield

    async def answer(
        self, request: Request, query: JobQuery, detector: Detector | None = None
    ) -> tuple[Any, Report]:
        """What the worker makes of the upload, by default with the model that serves."""
        self._admit(request)
        self._accepted += 1
        log("accepted")
        report = Report()
        try:
            with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
                self._folders[request_id.get()] = Path(folder)
                async with asyncio.timeout(self.limits.deadline_seconds):
                    with report.timing("upload"):
                        upload = await receive_upload(request, Path(folder), self.limits.max_upload_mb)
                    return await _while_connected(request, self._score(upload, query, report, detector))
        except TimeoutError:
            detail = (
                f"There was no answer within {self.limits.deadline_seconds:g} s: the service is overloaded, "
                "or the file is too long or hangs its decoder. Try later, or send fewer steps."
            )
            raise RequestError(Cause.DEADLINE, detail) from None
        except RequestError as error:
            self._metrics.worker_crashes.inc(error.cause is Cause.DECODER_CRASHED)
            raise
        finally:
            self._accepted -= 1
            self._folders.pop(request_id.get(), None)

    def progress(self, request: str) -> Progress:
        return Progress.load(self._folders[request]) if request in self._folders else Progress()

    def _admit(self, request: Request) -> None:
        """Before the body is read, so that the places also bound the disk that uploads take."""
        check_declared_size(request, self.limits.max_upload_mb)
        if self._accepted >= self._places:
            wait = ceil(self._typical_seconds / self.pool.size)
            detail = f"All {self._places} places are taken. Try again in {wait} s."
            raise RequestError(Cause.QUEUE_FULL, detail, {"Retry-After": str(wait)})

    async def _score(
        self, upload: Upload, query: JobQuery, own: Report, detector: Detector | None
    ) -> tuple[Any, Report]:
        queued = perf_counter()
        async with self.pool.borrow() as worker:
            started, detector = perf_counter(), detector or self.model.detector
            own.add("queue", started - queued)
            upload = upload._replace(from_page=isinstance(query, DetectQuery) and query.page)
            backend, fallback = detector.backend, detector.fallback.manifest if detector.fallback else None
            job = Job(upload, query, detector.manifest, backend.tile, backend.device, fallback)
            body, report = await worker.run(job, partial(self.model.run, detector, own))
        used = fallback if fallback and fallback.name == report.model else detector.manifest
        self._metrics.record_input(report, used.training_olr)
        if isinstance(body, RequestError):
            raise body
        self._typical_seconds += _SMOOTHING * (perf_counter() - started - self._typical_seconds)
        report.seconds |= own.seconds
        self._metrics.record(report)
        stages = {stage: round(seconds, 4) for stage, seconds in report.seconds.items()}
        log_fields.get().update(model=report.model, windows=report.windows, stages=stages)
        if report.warnings:
            log_fields.get().update(warnings=report.warnings)
        return body, report


async def _while_connected(request: Request, work: Coroutine[Any, Any, _Result]) -> _Result:
    """Cancel the work if the client leaves."""

    async def departure() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, leaving = asyncio.create_task(work), asyncio.create_task(departure())
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        leaving.cancel()
        await asyncio.wait((working, leaving))
    if working.cancelled():
        raise RequestError(Cause.CLIENT_LEFT, "Its work was stopped.")
    return working.result()
