"""From files, folders, globs and Zarr stores to a list of inputs."""

import glob
from collections.abc import Iterable, Iterator
from pathlib import Path

from tcdetect.batch.record import MAPS, RECORD
from tcdetect.fields.formats.opening import is_zarr, opener_for, reporting_damage
from tcdetect.inference.bundle import checksum

# Files with these endings are taken whatever they hold, so that a broken one is reported.
_ENDINGS = (".nc", ".nc3", ".nc4", ".cdf", ".netcdf", ".grb", ".grb1", ".grb2", ".grib", ".grib1", ".grib2")


def find_inputs(given: Iterable[str | Path]) -> list[Path]:
    """Absolute and sorted, each once. What leads to no data is kept, to be reported when it is opened."""
    found: set[Path] = set()
    for path in (Path(name).expanduser() for name in given):
        if path.is_dir():
            found.update(list(_data_in(path)) or [path])
        elif path.exists():
            found.add(path)
        else:
            matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (may be absolute)
            outside_stores = (match for match in matches if not any(map(is_zarr, match.parents)))
            found.update([data for match in outside_stores for data in _data_in(match)] or [path])
    # A link keeps its own name, which says more than its target's.
    named = sorted((path.parent.resolve() / path.name for path in found), reverse=True)
    return sorted({path.resolve(): path for path in named}.values())


def signature(path: Path) -> str:
    """Changes when a file, or any file in a store, is written or replaced."""
    with reporting_damage(path.name):
        files = sorted(path.rglob("*")) if is_zarr(path) else [path]
        states = [(file.relative_to(path), file.stat()) for file in files if file.is_file()]
    return checksum(repr([(name.parts, state.st_size, state.st_mtime_ns) for name, state in states]).encode())


def _data_in(path: Path, visited: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if _is_output(path) or path.resolve() in visited:
        return
    try:
        if is_zarr(path):
            yield path
        elif path.is_dir():
            for entry in sorted(path.iterdir()):
                if not entry.name.startswith("."):
                    yield from _data_in(entry, visited | {path.resolve()})
        elif path.suffix.lower() in _ENDINGS or (
            path.suffix != ".idx" and path.is_file() and opener_for(path)
        ):
            yield path
    except PermissionError:
        yield path


def _is_output(path: Path) -> bool:
    is_map = path.parent.name == MAPS and (path.parent.parent / RECORD).is_file()
    return is_map or (path.name == "tracks.nc" and (path.parent / RECORD).is_file())
