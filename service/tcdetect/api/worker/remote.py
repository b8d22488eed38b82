"""A detector whose session is in the service's process."""

from multiprocessing.connection import Connection
from typing import cast

import numpy as np

from tcdetect.inference.bundle import Bundle
from tcdetect.inference.detector import Detector
from tcdetect.inference.manifest import Manifest
from tcdetect.inference.session import Session


class RemoteDetector(Detector):
    """Fills gaps, scales and tiles here, so that the session's thread does nothing but run the graph."""

    def __init__(self, manifest: Manifest, pipe: Connection) -> None:
        self.bundle, self.manifest = Bundle(manifest, graph=b""), manifest
        self.session = cast(Session, _PipedSession(pipe))
        self.dense = manifest.window_exact


class _PipedSession:
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def run(self, images: np.ndarray) -> np.ndarray:
        self._pipe.send(images)
        return self._pipe.recv()
