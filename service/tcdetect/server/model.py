"""The warmed model, and its fallback for coarse fields."""

import asyncio
import logging

import numpy as np

from tcdetect.errors import BundleError, TcdetectError
from tcdetect.inference.backends.devices import GPU_TILE
from tcdetect.inference.bundle import AUTO, DAILY, ENSEMBLE, Bundle
from tcdetect.inference.detector import Detector
from tcdetect.lattice import pixels_spanned
from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.inference_queue import InferenceQueue
from tcdetect.server.jobs import Report, Run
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
        self._adopt(self._load())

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
            self._adopt(loaded)
            self._metrics.reloads.labels("success").inc()

    async def detector_of(self, bundle: Bundle) -> Detector:
        """A feed goes on with the bundle that it began with, which need not be the one that serves."""
        if served := self._served.get(bundle.fingerprint):
            return served
        async with self._reloading:
            if bundle.fingerprint not in self._others:
                self._others[bundle.fingerprint] = await asyncio.to_thread(
                    Detector.load, bundle, self._settings.device, threads=self._settings.threads
                )
        return self._others[bundle.fingerprint]

    def run(self, detector: Detector, report: Report, run: Run) -> np.ndarray:
        chosen = detector.fallback if run.on_fallback and detector.fallback else detector
        return self._queue.run(chosen.backend, run.images, report)

    def _load(self) -> list[tuple[Bundle, Detector]]:
        """The bundle that serves, and then any fallback."""
        settings = self._settings
        bundles = map(Bundle.load, (ENSEMBLE, DAILY) if settings.model == AUTO else (settings.model,))
        loaded = [(each, Detector.load(each, settings.device, threads=settings.threads)) for each in bundles]
        for _, detector in loaded:
            self._warm(detector)
        return loaded

    def _warm(self, detector: Detector) -> None:
        settings = self._settings
        # On a GPU the first run of each shape is slow, and most fields are global.
        windows = GPU_TILE if detector.backend.tile == GPU_TILE and detector.dense else _WARMING_WINDOWS
        olr = np.full([pixels_spanned(n) for n in windows], detector.manifest.training_olr.mean)
        remedy = "Export the bundle again."
        try:
            scores = detector.score_pixels(olr, np.ones(windows, dtype=bool))
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise BundleError(
                f"{settings.model} does not give {detector.manifest.channels.count} maps ({error}). {remedy}"
            ) from error
        if not np.isfinite(scores).all():
            raise BundleError(f"{settings.model} gives scores that are not finite. {remedy}")

    def _adopt(self, loaded: list[tuple[Bundle, Detector]]) -> None:
        (bundle, first), (_, last) = loaded[0], loaded[-1]
        self.detector = Detector(
            first.manifest, first.backend, fallback=None if last is first else lambda: last
        )
        self.bundles = {each.manifest.name: each for each, _ in loaded}
        self._served = {each.fingerprint: detector for each, detector in loaded}
        self._queue.failures_in_a_row, device = 0, first.backend.device
        self._metrics.show_model(bundle, device)
        for name in self.bundles:
            self._metrics.answers.labels(name)
        log("model loaded", model=bundle.manifest.name, device=device.name, cpu_reason=device.cpu_reason)
