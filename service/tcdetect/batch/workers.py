"""Where tasks run: the common interface, and the way that needs no cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice, tee
from queue import SimpleQueue
from typing import Protocol

from dask.system import CPU_COUNT

from tcdetect.batch import tasks
from tcdetect.batch.record import Survey
from tcdetect.batch.tasks import Block, Part, ScoredBlock, SignedInput
from tcdetect.errors import InputError
from tcdetect.inference.bundle import Bundle
from tcdetect.inference.detector import Detector

_BLOCKS_AHEAD = 3


class Workers(Protocol):
    """An input's own fault is yielded, so that the other inputs go on. Any other is raised."""

    def load_model(self) -> None: ...

    def devices(self) -> str:
        """Where the model really ran."""

    def survey(self, sources: list[SignedInput]) -> Iterator[Survey | InputError]:
        """In the order given."""

    def score(
        self, parts: Iterable[Part], advance: Callable[[int], None]
    ) -> Iterator[tuple[Part, InputError | None]]:
        """In any order. `advance` hears of each further number of fields scored."""

    def close(self) -> None: ...


class ThisProcess:
    """Each of its `lanes` is a thread with a model and a share of the cores, and scores a block at a time.

    That keeps the cores busier than giving them all to one block.
    """

    def __init__(self, bundle: Bundle, device: str, lanes: int = 1) -> None:
        self._bundle, self._device, self._lanes = bundle, device, lanes
        self._idle: SimpleQueue[Detector] = SimpleQueue()

    def load_model(self) -> None:
        for _ in range(self._lanes):
            detector = Detector.load(self._bundle, self._device, threads=CPU_COUNT // self._lanes)
            self._idle.put(detector)
        self._in_use = str(detector.backend.device)

    def devices(self) -> str:
        return self._in_use

    def survey(self, sources: list[SignedInput]) -> Iterator[Survey | InputError]:
        for source in sources:
            try:
                yield tasks.survey(source, self._bundle.manifest.limits)
            except InputError as error:
                yield error

    def score(
        self, parts: Iterable[Part], advance: Callable[[int], None]
    ) -> Iterator[tuple[Part, InputError | None]]:
        pool = ThreadPoolExecutor(self._lanes, "scoring")
        blocks, ahead = tee((part, block) for part in parts for block in part.blocks)
        started = (pool.submit(self._score_block, block) for _, block in ahead)
        # Enough to keep the lanes busy while a part is written.
        running = deque(islice(started, _BLOCKS_AHEAD * self._lanes))
        scored: list[Future[ScoredBlock]] = []
        try:
            for part, block in blocks:
                running.extend(islice(started, 1))
                scored.append(running.popleft())
                # An input's own fault is told with its part.
                with suppress(InputError):
                    scored[-1].result()
                    advance(block.fields)
                if block is part.blocks[-1]:
                    yield part, _written(part, scored)
                    scored = []
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            # Python would abort if a second Ctrl-C let it exit while a lane is running the model.
            while unfinished := [future for future in (*scored, *running) if not future.done()]:
                with suppress(KeyboardInterrupt):
                    wait(unfinished)
            pool.shutdown()

    def _score_block(self, block: Block) -> ScoredBlock:
        detector = self._idle.get()
        try:
            return tasks.score_block(block, detector)
        finally:
            self._idle.put(detector)

    def close(self) -> None:
        tasks.close_inputs()


def _written(part: Part, scored: list[Future[ScoredBlock]]) -> InputError | None:
    try:
        tasks.write_part(part, *(block.result() for block in scored))
    except InputError as error:
        return error
    return None
