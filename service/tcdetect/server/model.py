"""The one warmed model."""

import asyncio
import logging

import numpy as np

from tcdetect.errors import BundleError, TcdetectError
from tcdetect.inference.bundle import Bundle
from tcdetect.inference.detector import Detector
from tcdetect.lattice import pixels_spanned
from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.inference_queue import InferenceQueue
from tcdetect.server.jobs import Report
from tcdetect.server.logs import log
from tcdetect.server.metrics import Metrics
from tcdetect.server.settings import ServerSettings

_WARMING_WINDOWS = (2, 3)
# A GPU that has failed stays failed until the process restarts.
_FAILURES_UNTIL_BROKEN = 3


class ServedModel:
    """A request takes `detector` once, so that a reload never mixes two bundles in one answer."""

    def __init__(self, settings: ServerSettings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._queue = InferenceQueue()
        self._reloading = asyncio.Lock()
        self._others: dict[str, Detector] = {}
        self._adopt(*self._load())

    @property
    def broken(self) -> bool:
        return self._queue.failures_in_a_row >= _FAILURES_UNTIL_BROKEN

    async def reload(self) -> None:
        """Read the bundle again. If it is bad, the old one goes on serving."""
        async with self._reloading:
            try:
                loaded = await asyncio.to_thread(self._load)
            except TcdetectError as error:
                self._metrics.reloads.labels("failure").inc()
                log("reload failed", logging.ERROR, reason=str(error))
                detail = (
                    "The bundle is damaged or does not run, so the old one still serves. The log says why."
                )
                raise RequestError(Cause.BAD_BUNDLE, detail) from error
            self._adopt(*loaded)
            self._metrics.reloads.labels("success").inc()

    async def detector_of(self, bundle: Bundle) -> Detector:
        """A feed goes on with the bundle that it began with, which need not be the one that serves."""
        if bundle.fingerprint == self.bundle.fingerprint:
            return self.detector
        async with self._reloading:
            if bundle.fingerprint not in self._others:
                self._others[bundle.fingerprint] = await asyncio.to_thread(
                    Detector.load, bundle, self._settings.device, threads=self._settings.threads
                )
        return self._others[bundle.fingerprint]

    def run(self, detector: Detector, report: Report, images: np.ndarray) -> np.ndarray:
        return self._queue.run(detector.backend, images, report)

    def _load(self) -> tuple[Bundle, Detector]:
        settings = self._settings
        bundle = Bundle.load(settings.model)
        detector = Detector.load(bundle, settings.device, threads=settings.threads)
        olr = np.full([pixels_spanned(n) for n in _WARMING_WINDOWS], detector.manifest.training_olr.mean)
        remedy = "Export the bundle again."
        try:
            scores = detector.score_pixels(olr, np.ones(_WARMING_WINDOWS, dtype=bool))
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise BundleError(
                f"{settings.model} does not give {detector.manifest.channels.count} maps ({error}). {remedy}"
            ) from error
        if not np.isfinite(scores).all():
            raise BundleError(f"{settings.model} gives scores that are not finite. {remedy}")
        return bundle, detector

    def _adopt(self, bundle: Bundle, detector: Detector) -> None:
        self.bundle, self.detector, self._queue.failures_in_a_row = bundle, detector, 0
        device = detector.backend.device
        self._metrics.show_model(bundle, device)
        log("model loaded", model=bundle.manifest.name, device=device.name, cpu_reason=device.cpu_reason)
