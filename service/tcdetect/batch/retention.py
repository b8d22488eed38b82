"""Which results of earlier runs stay. Their inputs may be gone, so only --overwrite lets any be lost."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from tcdetect.batch.record import WORK, InputEntry, MemberLabel
from tcdetect.batch.workspace import Workspace
from tcdetect.errors import InputError
from tcdetect.wording import counted, name_some


@dataclass(frozen=True)
class Retention:
    workspace: Workspace
    append: bool
    overwrite: bool

    def unfinished(self) -> list[Path]:
        """The inputs that --append must score again, though they are not given."""
        earlier = self.workspace.earlier.values() if self.append else ()
        return [entry.path for entry in earlier if not self.workspace.has_detections(entry)]

    def others(self, opened: Sequence[InputEntry], failed: Collection[Path]) -> list[InputEntry]:
        """The inputs of earlier runs that are not given, or are gone, and whose results stay."""
        folder, earlier, now = self.workspace.folder, self.workspace.earlier, {e.path: e for e in opened}
        held = earlier | self.workspace.outdated
        absent = [path for path in held if path not in now and not _has_failed(path, failed)]
        if not self.append:
            if absent and not self.overwrite:
                raise InputError(
                    f"{folder} holds results for inputs that this run lacks: {name_some(absent)}. Give "
                    "another ⟦out⟧, ⟦append⟧ to keep them beside the new ones, or ⟦overwrite⟧ to delete them."
                )
            return []
        if absent and self.workspace.outdated:
            raise InputError(
                f"⟦append⟧ cannot keep the results for {name_some(absent)}, as they were made with another "
                "model or other options. Give those inputs too, or leave out ⟦append⟧ to delete the results."
            )
        if self.overwrite:
            return [earlier[path] for path in absent if self.workspace.has_detections(earlier[path])]
        if reused := [path for path in earlier if path in now and not _covers(now[path], earlier[path])]:
            raise InputError(
                f"{folder} holds results for fields that are no longer in {name_some(reused)}. To keep them, "
                "give the new data a name of its own; to replace them, add ⟦overwrite⟧."
            )
        return self._with_detections([earlier[path] for path in absent])

    def of_failed(self, failed: Collection[Path], scored: Sequence[InputEntry]) -> list[InputEntry]:
        """The earlier results of inputs that now fail, unless all their fields are among those `scored`."""
        held = self.workspace.earlier | self.workspace.outdated
        stale = [entry for path, entry in held.items() if _has_failed(path, failed)]
        fresh = {field for entry in scored for field in _fields(entry)} if stale else set()
        stale = [entry for entry in stale if not (entry.seconds and fresh.issuperset(_fields(entry)))]
        if self.workspace.outdated and (results := [entry.path for entry in stale if entry.map_bytes]):
            raise InputError(
                f"{self.workspace.folder} keeps all its earlier results, since {name_some(results)} cannot "
                "be scored again. Mend that, give another ⟦out⟧, or leave it out to delete its results."
            )
        return [] if self.workspace.outdated else self._with_detections(stale)

    def check_replacement(self, entry: InputEntry) -> None:
        """Raise InputError if a changed input has lost fields that were scored, unless it is only shorter."""
        before = self.workspace.earlier.get(entry.path)
        is_sound = not entry.warnings and all(entry.scored_fraction or ())
        if self.overwrite or is_sound or before is None or before.signature == entry.signature:
            return
        self.workspace.sum_up(before)
        now = _scored_fields(entry)
        # Format 1 left a lone member unnamed.
        lost = _scored_fields(before) - now - {(second, "") for second, _ in now}
        # A file that now holds other times altogether was replaced, not damaged.
        if lost and not set(before.seconds or ()).isdisjoint(entry.seconds or ()):
            raise InputError(
                f"It has changed, and {counted(len(lost), 'field')} that had results can no longer be "
                "scored. Restore it, or add ⟦overwrite⟧ to replace them."
            )

    def _with_detections(self, entries: list[InputEntry]) -> list[InputEntry]:
        lost = [
            entry.path for entry in entries if entry.map_bytes and not self.workspace.has_detections(entry)
        ]
        if lost and not self.overwrite:
            raise InputError(
                f"{self.workspace.folder / WORK} lacks the detections of {name_some(lost)}, which cannot be "
                "scored again. Restore that hidden folder, give another ⟦out⟧, or add ⟦overwrite⟧ to drop "
                "them from the tables."
            )
        return [entry for entry in entries if self.workspace.has_detections(entry)]


def _has_failed(path: Path, failed: Collection[Path]) -> bool:
    """Whether it, or a folder above it, is there and cannot be used."""
    return any(place in failed and os.path.lexists(place) for place in (path, *path.parents))


def _covers(now: InputEntry, before: InputEntry) -> bool:
    """Without times, nothing shows that a changed file holds the same fields."""
    return now.signature == before.signature or (
        before.seconds is not None
        and set(before.seconds) <= set(now.seconds or ())
        and set(before.members or ()) <= set(now.members or ())
    )


def _fields(entry: InputEntry) -> list[tuple[int, MemberLabel]]:
    return list(product(entry.seconds or (), entry.members or [""]))


def _scored_fields(entry: InputEntry) -> set[tuple[int, MemberLabel]]:
    shares = zip(_fields(entry), entry.scored_fraction or (), strict=False)
    return {field for field, share in shares if share}
