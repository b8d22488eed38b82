"""Where tasks run: the common interface, and the way that needs no cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from tcdetect.batch import tasks
from tcdetect.batch.record import Survey
from tcdetect.batch.tasks import Part, SignedInput
from tcdetect.errors import InputError
from tcdetect.inference.bundle import Bundle
from tcdetect.inference.detector import Detector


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
    def __init__(self, bundle: Bundle, device: str) -> None:
        self._bundle, self._device = bundle, device

    def load_model(self) -> None:
        self._detector = Detector.load(self._bundle, self._device)

    def devices(self) -> str:
        return str(self._detector.backend.device)

    def survey(self, sources: list[SignedInput]) -> Iterator[Survey | InputError]:
        for source in sources:
            try:
                yield tasks.survey(source, self._bundle.manifest.limits)
            except InputError as error:
                yield error

    def score(
        self, parts: Iterable[Part], advance: Callable[[int], None]
    ) -> Iterator[tuple[Part, InputError | None]]:
        for part in parts:
            scored = []
            try:
                for block in part.blocks:
                    scored.append(tasks.score_block(block, self._detector))
                    advance(block.fields)
                tasks.write_part(part, *scored)
            except InputError as error:
                yield part, error
            else:
                yield part, None

    def close(self) -> None:
        tasks.close_inputs()
