"""The one thread that runs the graph, and the requests that wait for it."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

from tcdetect.inference.backends import Backend
from tcdetect.inference.scanning import images_per_run
from tcdetect.server.jobs import Report


@dataclass(eq=False)
class _Turn:
    backend: Backend
    images: np.ndarray
    report: Report
    asked: float = field(default_factory=perf_counter)
    scores: Future[np.ndarray] = field(default_factory=Future)


class InferenceQueue:
    """Requests take turns tile by tile, so that a long one cannot hold up a short one.

    Small images of one shape that are waiting together share a run. Nothing waits for company.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "inference")
        self._waiting: list[_Turn] = []
        self._lock = threading.Lock()
        self.failures_in_a_row = 0

    def run(self, backend: Backend, images: np.ndarray, report: Report) -> np.ndarray:
        """Blocks until the images are scored."""
        turn = _Turn(backend, images, report)
        with self._lock:
            self._waiting.append(turn)
        self._thread.submit(self._run_next)
        return turn.scores.result()

    def _run_next(self) -> None:
        if not (turns := self._take()):
            return
        started = perf_counter()
        try:
            scores = turns[0].backend.run(np.concatenate([turn.images for turn in turns]))
        except Exception as error:
            self.failures_in_a_row += 1
            for turn in turns:
                turn.scores.set_exception(error)
            return
        self.failures_in_a_row, seconds = 0, perf_counter() - started
        for turn in turns:
            turn.report.add("queue", started - turn.asked)
            turn.report.add("inference", seconds)
            turn.scores.set_result(scores[: len(turn.images)])
            scores = scores[len(turn.images) :]

    def _take(self) -> list[_Turn]:
        with self._lock:
            if not self._waiting:
                return []
            first, *others = self._waiting
            shape, taken = first.images.shape[1:], [first]
            room = images_per_run(shape, first.backend.tile) - len(first.images)
            for turn in others:
                if (
                    turn.backend is first.backend
                    and turn.images.shape[1:] == shape
                    and len(turn.images) <= room
                ):
                    taken.append(turn)
                    room -= len(turn.images)
            self._waiting = [turn for turn in others if turn not in taken]
            return taken
