"""A name for each map file that no other file has."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from tcdetect.batch.file_kinds import COMPRESSED
from tcdetect.batch.record import Survey

# Tools built on netCDF open no name with a backslash, or with bytes that are not UTF-8.
_UNFIT = re.compile(r"[\\\ud800-\udfff]")


def name_maps(surveys: Sequence[Survey], taken: Iterable[str]) -> list[list[str]]:
    """Each input's stem where that tells it from the others, and more of its path where it does not."""
    # Some file systems ignore case.
    taken = {name.casefold() for name in taken}
    claims = Counter(stem for survey in surveys for stem in {s.casefold() for s in _stems(survey.path)})
    chosen = []
    for survey in surveys:
        own = [stem for stem in _stems(survey.path) if claims[stem.casefold()] == 1]
        options = (_files(stem, len(survey.parts)) for stem in _then_numbered(own, _stems(survey.path)[0]))
        names = next(names for names in options if taken.isdisjoint(map(str.casefold, names)))
        taken.update(map(str.casefold, names))
        chosen.append(names)
    return chosen


def _stems(path: Path) -> list[str]:
    path = path.with_suffix("") if path.suffix.lower() in COMPRESSED else path
    # The end of gfs.t00z.pgrb2.0p25.f006 is no extension.
    stem = path.name if path.suffix[2:].isdigit() and len(path.suffix) > 4 else path.stem
    return [_UNFIT.sub("_", name) for name in (stem, f"{path.parent.name.lstrip('.')}-{stem}")]


def _then_numbered(stems: list[str], stem: str) -> Iterator[str]:
    yield from stems
    yield from (f"{stem}-{number}" for number in count(1))


def _files(stem: str, parts: int) -> list[str]:
    return [f"{stem}.nc"] if parts == 1 else [f"{stem}.part{part:05d}.nc" for part in range(1, parts + 1)]
