"""Warnings: what a user should know of a result that is still given."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from tcdetect.errors import InputWarning
from tcdetect.wording import Message, counted


@dataclass
class Notices:
    """Warnings in the order of their first sight. One that holds at many steps is told once."""

    steps: dict[str, set[str]] = field(default_factory=dict)

    def add(self, sentence: str, at: str | None = None) -> None:
        self.steps.setdefault(sentence, set()).update(() if at is None else (at,))

    def update(self, other: "Notices") -> None:
        for sentence, steps in other.steps.items():
            self.steps.setdefault(sentence, set()).update(steps)

    def sentences(self) -> list[str]:
        """With their options marked."""
        return [_told(sentence, steps) for sentence, steps in self.steps.items()]

    def pass_on(self) -> None:
        """To whoever collects warnings here, or else to Python's `warnings`."""
        if (outer := _collector.get()) is not None:
            outer.update(self)
            return
        for sentence in self.sentences():
            warnings.warn(InputWarning(Message(sentence)), stacklevel=3)


_collector: ContextVar[Notices | None] = ContextVar("notices", default=None)


def warn(sentence: str, at: str | None = None) -> None:
    """`at` names the step at which the sentence holds."""
    notices = Notices()
    notices.add(sentence, at)
    notices.pass_on()


@contextmanager
def collected_warnings() -> Iterator[Notices]:
    """Gather the warnings of this thread or task. `warnings.catch_warnings` would take every thread's."""
    notices = Notices()
    token = _collector.set(notices)
    try:
        yield notices
    finally:
        _collector.reset(token)


def _told(sentence: str, steps: set[str]) -> str:
    if not steps:
        return sentence
    others = f" and {counted(len(steps) - 1, 'more step')}" * (len(steps) > 1)
    return f"At {min(steps, key=lambda step: (len(step), step))}{others}: {sentence}"
