"""Worker processes that can be killed one at a time, which the standard library's pools cannot."""

import asyncio
import multiprocessing
import signal
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import numpy as np

from tcdetect.server import worker
from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.jobs import Answer, Bug, Job, Run
from tcdetect.server.logs import log
from tcdetect.server.settings import RequestLimits

# Bounds what the C libraries can leak.
_JOBS_IN_A_LIFE = 1_000
_STARTING_ATTEMPTS = 3


def start_fork_server() -> None:
    """Start the process that forks workers. It has their imports done, and no session or socket."""
    multiprocessing.set_forkserver_preload(list(worker.PRELOADED))
    resource_tracker.ensure_running()
    # Terminals and systemd signal the whole group, and workers must outlive that to finish their requests.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Worker:
    """A place for one process, and the thread that talks to it. The process is replaced when it dies."""

    def __init__(self, limits: RequestLimits) -> None:
        self._limits = limits
        self._thread = ThreadPoolExecutor(1, "worker")
        self._process: BaseProcess | None = None
        self._pipe: Connection
        self._jobs = 0

    async def start(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._replace))

    async def run(self, job: Job, network: Callable[[Run], np.ndarray]) -> Answer:
        """Cancelling this kills the process."""
        is_sound = False
        try:
            pid = await asyncio.wrap_future(self._thread.submit(self._hand_over, job))
            log("started", worker=pid)
            answer = await asyncio.wrap_future(self._thread.submit(self._converse, network))
            is_sound = not isinstance(answer.body, RequestError)
            return answer
        finally:
            # A library that has met a damaged file is not trusted with the next one.
            if not is_sound:
                self._kill()
                self._thread.submit(self._replace)

    def close(self) -> None:
        self._kill()
        # Again, after any replacement that is under way.
        self._thread.submit(self._kill)
        self._thread.shutdown()

    def _hand_over(self, job: Job) -> int | None:
        """Until a worker has said that it started, its death is not this job's doing."""
        for attempt in range(_STARTING_ATTEMPTS):
            if attempt or self._jobs >= _JOBS_IN_A_LIFE:
                self._replace()
            with suppress(EOFError, OSError):
                self._pipe.send(job)
                self._pipe.recv()
                self._jobs += 1
                return self._process.pid if self._process else None
        raise RuntimeError("no decode worker would start")

    def _converse(self, network: Callable[[Run], np.ndarray]) -> Answer:
        message = self._exchange(None)
        while isinstance(message, Run):
            message = self._exchange(network(message))
        if isinstance(message, Bug):
            raise RuntimeError(f"a worker failed:\n{message.traceback}")
        return message

    def _exchange(self, scores: np.ndarray | None) -> Any:
        try:
            if scores is not None:
                self._pipe.send(scores)
            return self._pipe.recv()
        except (EOFError, OSError):
            detail = (
                "The process that read it died, so the file is probably damaged. Copy or download it again."
            )
            raise RequestError(Cause.DECODER_CRASHED, detail) from None

    def _kill(self) -> None:
        process = self._process
        if process and process.is_alive():
            process.kill()

    def _replace(self) -> None:
        if self._process:
            self._kill()
            self._process.join()
            self._pipe.close()
        start_fork_server()
        context = multiprocessing.get_context("forkserver")
        self._pipe, far_end = context.Pipe()
        process = context.Process(target=worker.main, args=(far_end, self._limits), name="tcdetect-decode")
        with far_end:
            process.start()
        self._process, self._jobs = process, 0


class WorkerPool:
    """Lends workers, first come first served."""

    def __init__(self, size: int, limits: RequestLimits) -> None:
        self.size, self.busy = size, 0
        self._workers = [Worker(limits) for _ in range(size)]
        self._idle = list(self._workers)
        self._turns = asyncio.Semaphore(size)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            for each in self._workers:
                await each.start()
            yield
        finally:
            for each in self._workers:
                each.close()

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Worker]:
        async with self._turns:
            # The latest to be used has the weights for the latest grid.
            lent = self._idle.pop()
            self.busy += 1
            try:
                yield lent
            finally:
                self.busy -= 1
                self._idle.append(lent)
