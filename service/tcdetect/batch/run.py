"""The two passes of a run: open every input, then score what is missing."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tcdetect.batch.inputs import signature
from tcdetect.batch.pool import Pool
from tcdetect.batch.record import Entry, ReadOptions, Survey
from tcdetect.batch.tasks import Source, changed_while_read
from tcdetect.batch.workers import Workers
from tcdetect.batch.workspace import Workspace
from tcdetect.errors import InputError

# Below these, starting a cluster takes longer than it saves.
CLUSTER_PIXELS = 20_000_000
CLUSTER_FILES = 100

# Hears what is being done, how much of it is finished, and how much there is.
Progress = Callable[[str, int, int], None]


class Run:
    def __init__(self, workspace: Workspace, pool: Pool, progress: Progress) -> None:
        self._workspace, self._pool, self._progress = workspace, pool, progress
        self.failures: dict[Path, InputError] = {}
        self.device: str | None = None
        self.fields_scored = 0

    def survey(self, paths: Sequence[Path], reading: ReadOptions) -> list[Survey]:
        """Open each input that is new or has changed."""
        surveys: list[Survey] = []
        sources = []
        for path in paths:
            try:
                source = Source(path, signature(path), reading)
            except InputError as error:
                if path in self._workspace.earlier:
                    raise  # Its results may well be good, so they must not be dropped as stale.
                self.failures[path] = error
                continue
            if (entry := self._workspace.earlier.get(path)) and entry.signature == source.signature:
                surveys.append(entry)
            else:
                sources.append(source)
        if sources:
            outcomes = self._pool.workers(len(sources) > CLUSTER_FILES).survey(sources)
            for done, source in enumerate(sources):
                self._progress("Opening", done, len(sources))
                if isinstance(outcome := next(outcomes), InputError):
                    self.failures[source.path] = outcome
                else:
                    surveys.append(outcome)
        if not surveys:
            raise self._nothing_scored()
        return surveys

    def score(self, opened: Sequence[Survey], others: Sequence[Entry], calendar: str) -> None:
        """`others` are kept from earlier runs. Those that are done stay as they are, even without maps."""
        workspace = self._workspace
        done = {entry.path for entry in others if entry.map_bytes and workspace.has_detections(entry)}
        self.failures = {
            path: error for path, error in self.failures.items() if path not in done or path.exists()
        }
        surveys = [*opened, *(entry for entry in others if entry.path not in done)]
        missing = {
            s.path: workspace.missing(s) if isinstance(s, Entry) else list(range(len(s.parts)))
            for s in surveys
        }
        fields = [_fields_in(survey, missing[survey.path]) for survey in surveys]
        if any(fields):
            pixels = sum(count * survey.pixels for count, survey in zip(fields, surveys, strict=True))
            workers = self._pool.workers(pixels > CLUSTER_PIXELS)
            # Before anything is deleted, since the device may refuse.
            self._progress("Loading the model", 0, 0)
            workers.load_model()
        workspace.begin([*opened, *others], calendar)
        entries = {entry.path: entry for entry in workspace.record.inputs if entry.path not in done}
        for path, entry in entries.items():
            if not missing[path]:
                workspace.publish(entry)
        if any(fields):
            self._score_parts(workers, entries, missing, sum(fields))
            self.device = workers.devices()

        for path in filter(missing.get, self.failures):
            # An error with a cause is a failed read or a dead worker, and need not be the input's fault.
            workspace.give_up(entries[path], may_pass=self.failures[path].__cause__ is not None)
        workspace.record.save(workspace.folder)
        if not workspace.record.published:
            raise self._nothing_scored()

    def _score_parts(
        self, workers: Workers, entries: dict[Path, Entry], missing: dict[Path, list[int]], total: int
    ) -> None:
        def advance(fields: int) -> None:
            self.fields_scored += fields
            self._progress("Scoring", self.fields_scored, total)

        advance(0)
        parts = (
            self._workspace.part(entry, index)
            for path, entry in entries.items()
            for index in missing[path]
            if path not in self.failures
        )
        left = {path: len(indices) for path, indices in missing.items()}
        for part, error in workers.score(parts, advance):
            path = part.source.path
            left[path] -= 1
            if not error and not left[path] and signature(path) != part.source.signature:
                error = changed_while_read(path)
            if error:
                self.failures.setdefault(path, error)
            elif not left[path] and path not in self.failures:
                self._workspace.publish(entries[path])

    def _nothing_scored(self) -> InputError:
        if not self.failures:
            return InputError("There is no input; expected files, folders, globs or Zarr stores.")
        lines = [describe_failure(path, str(error)) for path, error in sorted(self.failures.items())]
        return InputError(lines[0] if len(lines) == 1 else "\n  ".join(["No input can be scored.", *lines]))

    def close(self) -> None:
        self._pool.close()


def describe_failure(path: Path, message: str) -> str:
    return message if str(path) in message else f"{path}: {message}"


def _fields_in(survey: Survey, indices: list[int]) -> int:
    parts = survey.parts
    return survey.member_count * sum(len(parts[index]) for index in indices)
