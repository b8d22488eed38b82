"""From files, folders, globs and Zarr stores to a list of inputs."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from tcdetect.batch.record import MAPS, RECORD, Record
from tcdetect.errors import InputError
from tcdetect.fields.formats.opening import is_zarr, opener_for, reporting_damage
from tcdetect.inference.bundle import checksum

# Files with these endings are taken whatever they hold, so that a broken one is reported.
_ENDINGS = (".nc", ".nc3", ".nc4", ".cdf", ".netcdf", ".grb", ".grb1", ".grb2", ".grib", ".grib1", ".grib2")


def find_inputs(given: Iterable[str | Path]) -> list[Path]:
    """Absolute and sorted, each once. What leads to no data is kept, to be reported when it is opened."""
    found: set[Path] = set()
    maps_of = cache(_maps_of)
    # Path's own method raises for a name such as ~draft.nc.
    for path in (Path(os.path.expanduser(name)) for name in given):  # noqa: PTH111
        if path.is_dir():
            found.update(list(_data_in(path, maps_of)) or [path])
        elif path.exists():
            found.add(path)
        else:
            matches = (match for match in _matches(path) if not any(map(is_zarr, match.parents)))
            found.update([data for match in matches for data in _data_in(match, maps_of)] or [path])
    # A link keeps its own name, which says more than its target's.
    named = sorted((path.parent.resolve() / path.name for path in found), reverse=True)
    return sorted({path.resolve(): path for path in named}.values())


def signature(path: Path) -> str:
    """Changes when a file, or any file in a store, is written or replaced."""
    with reporting_damage(path.name):
        files = sorted(path.rglob("*")) if is_zarr(path) else [path]
        states = [(file.relative_to(path), file.stat()) for file in files if file.is_file()]
    return checksum(repr([(name.parts, state.st_size, state.st_mtime_ns) for name, state in states]).encode())


def _matches(pattern: Path) -> list[Path]:
    """A leading folder that exists is no pattern, even if its name has brackets."""
    root = next((folder for folder in pattern.parents if folder.is_dir()), Path(pattern.anchor))
    names = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return [root / name for name in names]


def _data_in(
    path: Path, maps_of: Callable[[Path], set[str]], visited: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    if _is_output(path, maps_of) or path.resolve() in visited:
        return
    try:
        if is_zarr(path):
            yield path
        elif path.is_dir():
            for entry in sorted(path.iterdir()):
                if not entry.name.startswith("."):
                    yield from _data_in(entry, maps_of, visited | {path.resolve()})
        elif path.suffix.lower() in _ENDINGS or (
            path.suffix != ".idx" and path.is_file() and opener_for(path)
        ):
            yield path
    except PermissionError:
        yield path


def _is_output(path: Path, maps_of: Callable[[Path], set[str]]) -> bool:
    is_map = path.parent.name == MAPS and path.name in maps_of(path.parent.parent)
    return is_map or (path.name == "tracks.nc" and (path.parent / RECORD).is_file())


def _maps_of(folder: Path) -> set[str]:
    """Only the record tells them from a user's own files in a folder named maps."""
    try:
        return {name for entry in Record.load(folder).inputs for name in entry.maps}
    except (InputError, OSError):
        return set()
