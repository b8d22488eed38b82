"""A worker's life: one job after another, until the service closes the pipe."""

import resource
import signal
import sys
import traceback
from contextlib import suppress
from functools import partial
from math import ceil
from multiprocessing.connection import Connection

import numpy as np
import psutil

from tcdetect.errors import InputError, TooLargeError
from tcdetect.inference.detector import Detector
from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.jobs import STARTED, Answer, Bug, Job, Report, Run
from tcdetect.server.logs import configure_logging
from tcdetect.server.schemas import DetectQuery, FeedQuery
from tcdetect.server.settings import MEGABYTE, RequestLimits
from tcdetect.server.worker.classify_job import classify
from tcdetect.server.worker.detect_job import detect
from tcdetect.server.worker.feed_job import feed_frames
from tcdetect.server.worker.hdf5_checks import inflate_upload, screen_hdf5

_GRACE_SECONDS = 5


class _PipedBackend:
    """The service's back end. Gaps are filled and tiles cut here, so that its thread only runs the graph."""

    def __init__(self, pipe: Connection, job: Job, is_fallback: bool = False) -> None:
        self._pipe, self.tile, self.device, self._is_fallback = pipe, job.tile, job.device, is_fallback

    def run(self, images: np.ndarray) -> np.ndarray:
        self._pipe.send(Run(images, self._is_fallback))
        return self._pipe.recv()


def take_jobs(pipe: Connection, limits: RequestLimits) -> None:
    configure_logging()
    _limit_resources(limits)
    with suppress(EOFError, ConnectionError):
        while True:
            job = pipe.recv()
            pipe.send(STARTED)
            # Ends a hung worker even if the service, which should, has been killed.
            signal.alarm(ceil(limits.deadline_seconds) + _GRACE_SECONDS)
            fallback = job.fallback and partial(Detector, job.fallback, _PipedBackend(pipe, job, True))
            detector = Detector(job.manifest, _PipedBackend(pipe, job), fallback=fallback)
            pipe.send(_outcome(job, detector, limits))
            signal.alarm(0)


def _outcome(job: Job, detector: Detector, limits: RequestLimits) -> Answer | Bug:
    report = Report(model=detector.manifest.name)
    try:
        inflate_upload(job.upload.path, limits)
        screen_hdf5(job.upload.path, limits)
        if isinstance(job.query, DetectQuery):
            return Answer(detect(job.upload, job.query, detector, limits, report), report)
        if isinstance(job.query, FeedQuery):
            return Answer(feed_frames(job.upload, job.query, detector, limits, report), report)
        return Answer(classify(job.upload, job.query, detector, limits, report), report)
    except InputError as error:
        cause = Cause.TOO_LARGE if isinstance(error, TooLargeError) else Cause.BAD_FILE
        return Answer(RequestError(cause, job.upload.reworded(error.marked), options=error.options), report)
    except MemoryError:
        detail = (
            f"Reading it needs more than {limits.worker_memory_mb:,} MB. Cut out a region, or coarsen it."
        )
        return Answer(RequestError(Cause.TOO_LARGE, detail), report)
    except Exception:
        return Bug(traceback.format_exc())


def _limit_resources(limits: RequestLimits) -> None:
    # A crash must not leave a client's data on the disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        # Sizes are checked before reading, but compressed data can inflate beyond what it declares.
        allowed = psutil.Process().memory_info().data + limits.worker_memory_mb * MEGABYTE
        with suppress(ValueError):  # the operator's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (allowed, allowed))
