"""From files, folders, globs and Zarr stores to a list of inputs."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tcdetect.batch.file_kinds import FileKind, is_companion, kind_of
from tcdetect.batch.record import MAPS, RECORD, FolderRecord
from tcdetect.errors import InputError
from tcdetect.fields.formats import reporting_damage
from tcdetect.fields.formats.compression import COMPRESSED_SUFFIXES
from tcdetect.fields.formats.registry import FORMATS, is_named_as_store, is_store
from tcdetect.inference.bundle import checksum
from tcdetect.wording import name_some


@dataclass(frozen=True)
class Listing:
    """Everything that could be an input is in one of these. Paths are absolute."""

    inputs: list[Path]  # sorted, each once; what leads to no data is reported when it is opened
    refused: dict[Path, InputError]
    warnings: list[str]


def find_inputs(given: Iterable[str | Path]) -> Listing:
    search = _Search()
    # Path's own method raises for a name such as ~draft.nc.
    for path in (Path(os.path.expanduser(name)) for name in given):  # noqa: PTH111
        if not os.path.lexists(path) or os.path.isdir(path):  # noqa: PTH112
            search.expand(path)
        elif is_companion(path) and kind_of(path) is FileKind.COMPANION:
            search.named_companions.add(path)
        else:
            search.take(path)
    # A shell's * brings them along, but one that is given alone was meant.
    if not search.data and not search.refused:
        search.data |= search.named_companions
    return search.listing()


class _Search:
    def __init__(self) -> None:
        self.data: set[Path] = set()
        self.refused: dict[Path, InputError] = {}
        self.named_companions: set[Path] = set()
        self._passed: dict[FileKind, set[Path]] = {FileKind.UNKNOWN: set(), FileKind.COMPANION: set()}
        self._leads = 0
        self._maps_of = cache(_maps_of)

    def expand(self, path: Path) -> None:
        """A folder or a glob. One that leads to nothing is an input, and fails as one."""
        leads = self._leads
        for match in [path] if os.path.lexists(path) else self._matches(path):
            self._visit(match, frozenset())
        if self._leads == leads:
            self.data.add(path)

    def take(self, path: Path) -> None:
        if path.is_symlink() and not os.path.exists(path):  # noqa: PTH110
            self._refuse(path, f"is a link to {path.readlink()}, which is not there. Mend or remove it.")
        else:
            self.data.add(path)
            self._leads += 1

    def listing(self) -> Listing:
        series = {_series(path) for path in self.data}
        # A server's error in plain text, saved under the name of the file that was asked for.
        data = self.data | {
            path for paths in self._passed.values() for path in paths if _series(path) in series
        }
        twins = {
            path
            for path in data
            if path.suffix.lower() in COMPRESSED_SUFFIXES and path.with_suffix("") in data
        }
        formats = " nor ".join(each.name for each in FORMATS if each.signature)
        left_out = {
            f"as neither {formats}": (self._passed[FileKind.UNKNOWN] | self.named_companions) - data,
            "for the uncompressed file of the same name": twins,
        }
        # A link keeps its own name, which says more than its target's.
        named = sorted(map(_absolute, data - twins), reverse=True)
        return Listing(
            sorted({os.path.realpath(path): path for path in named}.values()),
            {_absolute(path): error for path, error in self.refused.items()},
            [f"Left out, {why}: {name_some(sorted(paths))}." for why, paths in left_out.items() if paths],
        )

    def _matches(self, pattern: Path) -> list[Path]:
        """A leading folder that exists is no pattern, even if its name has brackets."""
        root = next(filter(os.path.isdir, pattern.parents), Path(pattern.anchor))
        rest = pattern.relative_to(root)

        def expanded(part: Path) -> list[Path]:
            names = glob.glob(str(part), root_dir=root, recursive=True)  # noqa: PTH207
            return [root / name for name in names]

        # glob passes over a folder that it cannot list.
        for folder in {root}.union(*map(expanded, rest.parents)):
            if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK):  # noqa: PTH112
                self._visit(folder, frozenset())
        in_store = cache(lambda folder: os.access(folder, os.X_OK) and _is_one_input(folder))
        return [match for match in expanded(rest) if not any(map(in_store, match.parents))]

    def _visit(self, path: Path, visited: frozenset[Path]) -> None:
        try:
            if path.is_dir():
                self._visit_folder(path, visited)
            elif self._is_output(path):
                return
            elif (kind := kind_of(path)) is FileKind.DATA:
                self.take(path)
            elif kind is FileKind.PARTIAL:
                self._refuse(path, "is an unfinished download or copy. Complete or remove it.")
            else:
                self._passed[kind].add(path)
        except OSError as error:
            if not is_companion(path):
                self._refuse(path, f"cannot be read ({error.strerror}). Check its permissions and its disk.")

    def _visit_folder(self, path: Path, visited: frozenset[Path]) -> None:
        if _is_one_input(path):
            self.take(path)
        elif path.resolve() not in visited:
            for entry in sorted(path.iterdir()):
                if not entry.name.startswith("."):
                    self._visit(entry, visited | {path.resolve()})

    def _refuse(self, path: Path, cause: str) -> None:
        self.refused[path] = InputError(f"{path.name or path} {cause}")
        self._leads += 1

    def _is_output(self, path: Path) -> bool:
        is_map = path.parent.name == MAPS and path.name in self._maps_of(path.parent.parent)
        return is_map or (path.name == "tracks.nc" and (path.parent / RECORD).is_file())


def signature(path: Path) -> str:
    """Changes when a file, or any file in a store, is written or replaced."""
    with reporting_damage(path.name):
        files = sorted(path.rglob("*")) if is_store(path) else [path]
        states = [(file.relative_to(path), file.stat()) for file in files if file.is_file()]
    return checksum(repr([(name.parts, state.st_size, state.st_mtime_ns) for name, state in states]).encode())


def _is_one_input(folder: Path) -> bool:
    """A store that was copied in part may lack its metadata."""
    is_named = is_named_as_store(folder) and not any(map(is_named_as_store, folder.glob("*")))
    return is_named or is_store(folder)


def _absolute(path: Path) -> Path:
    return Path(os.path.realpath(path.parent), path.name)


def _series(path: Path) -> str:
    """What the names of files have in common that differ only by date, lead or member."""
    return re.sub(r"\d+", "0", path.name)


def _maps_of(folder: Path) -> set[str]:
    """Only the record tells them from a user's own files in a folder named maps."""
    try:
        return {name for entry in FolderRecord.load(folder).inputs for name in entry.maps}
    except (InputError, OSError):
        return set()
