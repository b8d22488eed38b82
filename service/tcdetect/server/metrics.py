"""Prometheus metrics. No label takes a value that a client chose."""

from itertools import product
from math import isnan

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from tcdetect.inference.backends import DeviceInUse
from tcdetect.inference.bundle import Bundle
from tcdetect.inference.manifest import OlrStatistics
from tcdetect.outputs import CYCLONE, PRECURSOR
from tcdetect.server.jobs import STAGES, Report
from tcdetect.storms.basins import BASINS

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300)
_RATIOS = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 4)
_SHARES = (0, 0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1)
_FRACTIONS = (0, 0.25, 0.5, 0.75, 0.9, 0.99, 1)
_MODEL_LABELS = ("model", "fingerprint", "provider", "device")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, "tcdetect", registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, "tcdetect", registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, text, labels, "tcdetect", registry=registry, buckets=buckets)

        self.requests = counter("requests_total", "Requests answered.", "route", "status")
        self.request_seconds = histogram("request_duration_seconds", "Whole requests.", _SECONDS, "route")
        self.queue_depth = gauge("queue_depth", "Accepted requests that no worker holds yet.")
        self.queue_capacity = gauge("queue_capacity", "Requests that may wait while all workers are busy.")
        self.workers = gauge("workers", "Decode workers.")
        self.workers_busy = gauge("workers_busy", "Decode workers that hold a request.")
        self.worker_crashes = counter("worker_crashes_total", "Workers that died holding a request.")
        self.reloads = counter("model_reloads_total", "Attempts to reload the bundle.", "result")
        self.answers = counter("answers_total", "Requests scored, by the bundle that scored them.", "model")
        self.gpu_expected = gauge("gpu_expected", "1 if the operator means the model to run on a GPU.")
        self._model = gauge("model_info", "The bundle that serves, and where it really runs.", *_MODEL_LABELS)
        self._stages = histogram("stage_duration_seconds", "Each stage of a request.", _SECONDS, "stage")
        self._windows = counter("windows_scored_total", "Windows and patches scored.")
        self._detections = counter("detections_total", "Detections returned.", "stage", "basin")
        self._newest = gauge("newest_field_timestamp_seconds", "The latest past time in a scored field.")
        self._missing = histogram("input_missing_ratio", "The missing share of each step.", _SHARES)
        self._scored = histogram("scored_fraction", "The share of each step's windows scored.", _FRACTIONS)
        self._warned = counter("warned_requests_total", "Requests answered with a warning.")
        self._drift = histogram(
            "input_drift_ratio",
            "The distance of each step's mean OLR from training's, over training's standard deviation.",
            _RATIOS,
        )
        self._spread = histogram(
            "input_spread_ratio", "The standard deviation of each step's OLR, over training's.", _RATIOS
        )
        self._newest_time = 0.0

        # rate() misses the first event of a series that does not start at 0.
        for stage in STAGES:
            self._stages.labels(stage)
        for stage, basin in product((CYCLONE, PRECURSOR), BASINS):
            self._detections.labels(stage, basin)
        for result in ("success", "failure"):
            self.reloads.labels(result)
        for route, status in product(
            ("/v1/detect", "/v1/classify", "/v1/feeds/{name}"), (200, 429, 500, 504)
        ):
            self.requests.labels(route, status)
            self.request_seconds.labels(route)

    def show_model(self, bundle: Bundle, device: DeviceInUse) -> None:
        self._model.clear()
        self._model.labels(bundle.manifest.name, bundle.fingerprint[:12], device.provider, device.name).set(1)

    def record(self, report: Report) -> None:
        for stage, seconds in report.seconds.items():
            self._stages.labels(stage).observe(seconds)
        self.answers.labels(report.model).inc()
        self._windows.inc(report.windows)
        for labels, count in report.detections.items():
            self._detections.labels(*labels).inc(count)
        self._newest_time = max(self._newest_time, report.newest_time)
        self._newest.set(self._newest_time)
        self._warned.inc(bool(report.warnings))

    def record_input(self, report: Report, training: OlrStatistics) -> None:
        """Also for a field that was refused because none of it could be scored."""
        for step in report.steps:
            self._scored.observe(step.scored_fraction)
            self._missing.observe(step.missing_share)
            if not isnan(step.mean):
                self._drift.observe(abs(step.mean - training.mean) / training.std)
                self._spread.observe(step.std / training.std)
