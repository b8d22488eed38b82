"""A detector whose session is in the service's process."""

from multiprocessing.connection import Connection
from typing import cast

import numpy as np

from tcdetect.inference.backends.onnx_runtime import Session
from tcdetect.inference.bundle import Bundle
from tcdetect.inference.detector import Detector
from tcdetect.server.jobs import Job


def remote_detector(job: Job, pipe: Connection) -> Detector:
    """Fills gaps, scales and tiles here, so that the session's thread does nothing but run the graph."""
    return Detector(Bundle(job.manifest, graph=b""), session=cast(Session, _PipedSession(pipe, job.tile)))


class _PipedSession:
    def __init__(self, pipe: Connection, tile: tuple[int, int]) -> None:
        self._pipe, self.tile = pipe, tile

    def run(self, images: np.ndarray) -> np.ndarray:
        self._pipe.send(images)
        return self._pipe.recv()
