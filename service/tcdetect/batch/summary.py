"""What a run tells of its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tcdetect.batch.parts import as_notices
from tcdetect.batch.record import FolderRecord, InputEntry
from tcdetect.batch.timeline import describe_gaps
from tcdetect.inference.coverage import report_coverage
from tcdetect.notices import Notices, collected_warnings
from tcdetect.storms.tracks import Linked
from tcdetect.wording import marked, name_some


@dataclass(frozen=True)
class Summary:
    """What `score` tells of all that the folder holds, whichever run scored it.

    Attributes:
        linked: The table `tracks`, the `rules` that made it, and counts such as `cyclone_tracks`.
        cyclone_detections: The rows of detections.csv at the cyclone stage.
        precursor_detections: Its other rows.
        inputs: The files and stores that have results.
        fields: Their times, multiplied by their members.
        fields_scored: Those that this run scored. The others were there already.
        scored_fraction: The mean, over the fields, of the share of their windows that were scored.
        variables: Each variable that was read, with the units in which it was read. Those are None for
            results of format 1.
        model: The model's name.
        device: Where it ran, or None if there was nothing to score.
        failures: Why each bad input could not be scored.
        warnings: What the results lack, and why.
        notes: What was done to the folder.
    """

    linked: Linked
    cyclone_detections: int
    precursor_detections: int
    inputs: int
    fields: int
    fields_scored: int
    scored_fraction: float
    variables: list[tuple[str, str | None]]
    model: str
    device: str | None
    failures: dict[Path, str]
    warnings: list[str]
    notes: list[str]


def mean_scored_fraction(entries: Sequence[InputEntry]) -> float:
    return float(np.mean([share for entry in entries for share in entry.scored_fraction or ()]))


def input_warnings(record: FolderRecord) -> list[str]:
    """What reading the inputs warned of. A sentence that holds for several is told once."""
    notices = Notices()
    holders: dict[str, list[str]] = {}
    for entry in record.inputs:
        notices.update(as_notices(entry.warnings))
        for sentence in entry.warnings:
            holders.setdefault(sentence, []).append(entry.path.name)
    return [
        told if len(names) == 1 and names[0] in told else f"{name_some(names)}: {told}"
        for told, names in zip(notices.sentences(), holders.values(), strict=True)
    ]


def warnings_of(record: FolderRecord) -> list[str]:
    partial = [entry for entry in record.inputs if min(entry.scored_fraction or [1]) < 1]
    shares = [share for entry in partial for share in entry.scored_fraction or ()]
    with collected_warnings() as coverage:
        if any(shares):
            report_coverage(name_some([entry.path.name for entry in partial]), shares)
    return [*input_warnings(record), *coverage.sentences(), *describe_gaps(record.inputs, record.calendar)]


def describe_alike(failures: Mapping[Path, object]) -> list[str]:
    """A line for each cause, which names some of its inputs. An ensemble repeats one for every member."""
    inputs: dict[str, list[Path]] = {}
    for path in sorted(failures):
        inputs.setdefault(marked(failures[path]), []).append(path)
    return [f"{name_some(paths)}: {cause}" for cause, paths in inputs.items()]


def describe_failures(failures: Mapping[Path, object]) -> list[str]:
    """A line for each, which names it."""
    messages = {path: marked(failures[path]) for path in sorted(failures)}
    return [message if str(path) in message else f"{path}: {message}" for path, message in messages.items()]
