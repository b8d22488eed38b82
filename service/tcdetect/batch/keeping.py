"""Which results of earlier runs stay. Their inputs may be gone, so only --overwrite lets any be lost."""

from collections.abc import Sequence
from pathlib import Path

from tcdetect.batch.record import WORK, Entry, Survey
from tcdetect.batch.timeline import name_some
from tcdetect.batch.workspace import Workspace
from tcdetect.errors import InputError


def others_to_keep(
    workspace: Workspace, given: Sequence[Path], surveys: Sequence[Survey], append: bool, overwrite: bool
) -> list[Entry]:
    """The inputs of earlier runs that this one has not opened."""
    folder, earlier = workspace.folder, workspace.earlier
    opened = {survey.path: survey for survey in surveys}
    others = [entry for path, entry in earlier.items() if path not in opened]
    if overwrite:
        return others if append else []
    if not append:
        present = {path for path in given if path.exists()}
        if lacking := [entry.path for entry in others if entry.path not in present]:
            raise InputError(
                f"{folder} holds results for inputs that this run lacks: {name_some(lacking)}. Give another "
                "--out, --append to keep them beside the new ones, or --overwrite to delete them."
            )
        return []
    if reused := [path for path in earlier if path in opened and not _covers(opened[path], earlier[path])]:
        raise InputError(
            f"{folder} holds results for fields that are no longer in {name_some(reused)}. To keep them, "
            "give the new data a name of its own; to replace them, add --overwrite."
        )
    gone = [entry for entry in others if entry.map_bytes and not entry.path.exists()]
    if lost := [entry.path for entry in gone if not workspace.has_detections(entry)]:
        raise InputError(
            f"{folder / WORK} lacks the detections of {name_some(lost)}, which cannot be scored again. "
            "Restore that hidden folder, give another --out, or add --overwrite to drop them from the tables."
        )
    return others


def _covers(now: Survey, before: Entry) -> bool:
    """Without times, nothing shows that a changed file holds the same fields."""
    return now.signature == before.signature or (
        before.seconds is not None
        and set(before.seconds) <= set(now.seconds or ())
        and set(before.members or ()) <= set(now.members or ())
    )
