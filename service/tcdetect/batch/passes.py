"""The two passes of a run: open every input, then score what is missing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from tcdetect.batch.allocation import WorkersOnDemand
from tcdetect.batch.baselines import find_baselines, is_improved_by, no_step_before
from tcdetect.batch.inputs import signature
from tcdetect.batch.parts import as_notices
from tcdetect.batch.record import InputEntry, Survey
from tcdetect.batch.retention import Retention
from tcdetect.batch.summary import describe_failures
from tcdetect.batch.tasks import SignedInput, changed_while_read
from tcdetect.batch.workers import Workers
from tcdetect.errors import BlankStartError, InputError, NeedsDailyError
from tcdetect.inference.coverage import report_coverage
from tcdetect.notices import collected_warnings

_CAUSES_SHOWN = 3

# Hears what is being done, how much of it is finished, and how much there is.
Progress = Callable[[str, int, int], None]


class Passes:
    def __init__(self, retention: Retention, workers: WorkersOnDemand, progress: Progress) -> None:
        self._retention, self._workspace, self._workers, self._progress = (
            retention,
            retention.workspace,
            workers,
            progress,
        )
        self.failures: dict[Path, InputError] = {}
        self.device: str | None = None
        self.fields_scored = 0
        self._missing: dict[Path, list[int]] = {}

    def survey(self, paths: Iterable[Path]) -> list[InputEntry]:
        """Open each input that is new or has changed."""
        workspace = self._workspace
        opened, sources = [], []
        for path in paths:
            try:
                source = SignedInput(path, signature(path), workspace.settings.reading)
            except InputError as error:
                self.failures[path] = error
                continue
            if (entry := workspace.earlier.get(path)) and entry.signature == source.signature:
                self._missing[path] = workspace.missing(entry)
                # The release that surveyed it for format 1 may have read it otherwise.
                if entry.period_stated is not None or not self._missing[path]:
                    opened.append(entry)
                    continue
            sources.append(source)
        opened = self._differenced([*opened, *self._open(sources)])
        only_starts = self.failures and all(isinstance(e, BlankStartError) for e in self.failures.values())
        if not opened and not (only_starts and self._retention.append and workspace.earlier):
            raise self._nothing_scored()
        return self._with_first_members(opened)

    def _open(self, sources: list[SignedInput]) -> Iterator[InputEntry]:
        if not sources:
            return
        workspace = self._workspace
        outcomes = self._workers.for_opening(len(sources)).survey(sources)
        for done, source in enumerate(sources):
            self._progress("Opening", done, len(sources))
            if isinstance(outcome := next(outcomes), InputError):
                self.failures[source.path] = outcome
                continue
            entry = workspace.earlier.get(source.path)
            if entry is None or not _reads_alike(entry, outcome):
                entry = InputEntry.of(outcome, workspace.settings)
            self._missing[source.path] = workspace.missing(entry)
            yield entry

    def _differenced(self, opened: list[InputEntry]) -> list[InputEntry]:
        """Open again, with the step before, those of a forecast's files that run on from another."""
        workspace, entries = self._workspace, {entry.path: entry for entry in opened}
        remembered = workspace.record.only_baselines if self._retention.append and workspace.earlier else []
        held = [*workspace.earlier.values(), *remembered] if self._retention.append else []
        held = [s for s in held if s.path not in entries and s.path not in self.failures and _is_at_hand(s)]
        known = [*opened, *held]
        baselines = find_baselines(known)
        sources = [
            SignedInput(survey.path, survey.signature, workspace.settings.reading, baselines[survey.path])
            for survey in known
            if is_improved_by(survey, baselines[survey.path])
            or (self._missing.get(survey.path) and survey.baselines != baselines[survey.path])
        ]
        entries |= {entry.path: entry for entry in self._open(sources)}
        unscorable = [entry for entry in entries.values() if entry.only_baseline]
        self.failures |= {entry.path: no_step_before(entry) for entry in unscorable}
        workspace.record.only_baselines = [*(s for s in remembered if s.path not in entries), *unscorable]
        return [entry for entry in entries.values() if entry.path not in self.failures]

    def _with_first_members(self, opened: list[InputEntry]) -> list[InputEntry]:
        """Only the other members show that a file numbered 0, or a model's first run, is of an ensemble."""
        known = [*opened, *(self._workspace.earlier.values() if self._retention.append else ())]
        others = {label for entry in known if entry.first_member is None for label in entry.members or ()}

        def joins(entry: InputEntry) -> bool:
            return bool(others) and not entry.members and entry.first_member not in (None, *others)

        # One that was appended earlier is scored again, as that member.
        taken = {entry.path for entry in opened} | set(self.failures)
        earlier = (entry for entry in known if entry.path not in taken and joins(entry))
        opened = [*opened, *(entry for entry in earlier if signature(entry.path) == entry.signature)]
        for place, entry in enumerate(opened):
            if joins(entry):
                survey = Survey.model_validate({**dict(entry), "members": [entry.first_member]})
                opened[place] = InputEntry.of(survey, self._workspace.settings)
                self._missing[entry.path] = self._workspace.missing(opened[place])
        return opened

    def score(self, opened: Sequence[InputEntry]) -> list[InputEntry]:
        """Those that succeed."""
        for entry in opened:
            if not self._missing[entry.path]:
                self._complete(entry)
        fields = [
            entry.member_count * sum(len(entry.steps_of(part)) for part in self._missing[entry.path])
            for entry in opened
        ]
        if any(fields):
            workers = self._workers.for_scoring(list(zip(fields, opened, strict=True)))
            self._progress("Loading the model", 0, 0)
            workers.load_model()
            self._score_parts(workers, {entry.path: entry for entry in opened}, sum(fields))
            self.device = workers.devices()

        failed = [entry for entry in opened if entry.path in self.failures]
        # An error with a cause is a failed read or a dead worker, and need not be the input's fault.
        self._workspace.give_up(failed, [entry for entry in failed if self.failures[entry.path].__cause__])
        if opened and len(failed) == len(opened):
            raise self._nothing_scored()
        self.fields_scored = sum(
            n for n, entry in zip(fields, opened, strict=True) if entry.path not in self.failures
        )
        return [entry for entry in opened if entry.path not in self.failures]

    def _score_parts(self, workers: Workers, entries: dict[Path, InputEntry], total: int) -> None:
        done = 0

        def advance(fields: int) -> None:
            nonlocal done
            done += fields
            self._progress("Scoring", done, total)

        advance(0)
        parts = (
            self._workspace.part(entry, index)
            for path, entry in sorted(entries.items(), key=lambda item: item[1].seconds or [])
            for index in self._missing[path]
            if path not in self.failures
        )
        left = {path: len(indices) for path, indices in self._missing.items()}
        for part, error in workers.score(parts, advance):
            path = part.source.path
            left[path] -= 1
            if error:
                self.failures.setdefault(path, error)
            elif not left[path] and path not in self.failures:
                self._complete(entries[path])

    def _complete(self, entry: InputEntry) -> None:
        try:
            if self._missing[entry.path] and signature(entry.path) != entry.signature:
                raise changed_while_read(entry.path)
            self._workspace.sum_up(entry)
            causes = as_notices(entry.warnings).sentences()[:_CAUSES_SHOWN]
            # The summary warns of all inputs together.
            with collected_warnings():
                report_coverage(entry.path.name, entry.scored_fraction or [], causes)
            self._retention.check_replacement(entry)
        except InputError as error:
            self.failures[entry.path] = error
        else:
            self._workspace.complete(entry)

    def _nothing_scored(self) -> InputError:
        if not self.failures:
            return InputError("There is no input; expected files, folders, globs or Zarr stores.")
        lines = describe_failures(self.failures)
        text = lines[0] if len(lines) == 1 else "\n  ".join(["No input can be scored.", *lines])
        needs_daily = any(isinstance(error, NeedsDailyError) for error in self.failures.values())
        needs_daily |= any(survey.needs_daily for survey in self._workspace.record.only_baselines)
        refusal = NeedsDailyError if needs_daily and not self.device else InputError
        return refusal(text + "\nThe folder keeps its earlier results." * self._workspace.record.finished)

    def close(self) -> None:
        self._workers.close()


def _is_at_hand(survey: Survey) -> bool:
    """Whether it holds running values, and is still as it was."""
    return bool(survey.running) and survey.path.exists() and signature(survey.path) == survey.signature


def _reads_alike(before: InputEntry, now: Survey) -> bool:
    same_members = before.members == now.members or (not before.members and now.member_count == 1)
    compared = ("signature", "steps", "seconds", "pixels", "baselines")
    return same_members and all(getattr(before, name) == getattr(now, name) for name in compared)
