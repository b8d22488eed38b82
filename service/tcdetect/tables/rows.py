"""Lines of text as rows of cells."""

import csv
import sys
from collections.abc import Collection, Iterable, Iterator
from unicodedata import normalize

import pandas as pd

# What is wrong with a row, by its line number.
Faults = dict[int, str]

_OPEN_QUOTE = 'a quote (") opens and does not close'
_MOST_LINES_IN_A_CELL = 100


def plain(text: str) -> str:
    # NFKC would turn the ordinal sign, often typed for degrees, into a letter.
    return normalize("NFKC", text.replace("º", "°").replace("˚", "°")).strip()


def split_cells(text: str, delimiter: str) -> list[str]:
    if delimiter == " " and '"' not in text:
        return text.split()
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [text]


def read_rows(
    lines: Iterable[str],
    delimiter: str,
    places: dict[str, int],
    width: int,
    *,
    first_line: int = 1,
    names: Collection[str] = (),
) -> tuple[pd.DataFrame, Faults]:
    """The cells at `places` in each row that is neither empty nor a comment, by line number.

    `width` is the most cells that a row may have, and `names` are the columns whose cells may begin with #.
    """
    needed = max(places.values()) + 1
    may_be_name = all(name in names for name, place in places.items() if place == 0)
    columns: dict[int, list[str]] = {place: [] for place in places.values()}
    numbers, faults = [], {}
    for number, text, is_closed in _records(lines, delimiter, max(needed - 1, width > 1), first_line):
        # Splitting only as far as needed halves the time for IBTrACS, with its 170 columns.
        is_simple = '"' not in text and delimiter != " " and text.count(delimiter) < width
        row = text.split(delimiter, needed) if is_simple else split_cells(text, delimiter)
        if not text.strip(f'{delimiter}" \t\r\n\xa0') or (
            text.lstrip('" ').startswith("#") and not (may_be_name and _is_named_row(row, needed))
        ):
            continue
        # In a later column, such as a note, it harms nothing: the next line is still read as a row.
        if not is_closed and len(row) <= needed:
            faults[number] = _OPEN_QUOTE
        elif any(cell.strip() for cell in row[width:]):
            faults[number] = f"it has {len(row)} cells, and the table {width} columns"
        elif len(row) < needed - 1 and not text.endswith("\n"):
            faults[number] = "the file ends in the middle of this row"
        row += [""] * (needed - len(row))
        numbers.append(number)
        for place, cells in columns.items():
            cells.append(sys.intern(row[place]))
    table = {name: _tidied(columns[place]) for name, place in places.items()}
    return pd.DataFrame(table, numbers, dtype=str), faults


def _tidied(cells: list[str]) -> list[str]:
    tidy = {cell: plain(cell) for cell in set(cells)}
    return [tidy[cell] for cell in cells]


def _is_named_row(row: list[str], needed: int) -> bool:
    """Such as storm #1. A comment has a space after its #, or does not fill the columns."""
    return not row[0].lstrip().startswith("# ") and len(row) >= needed and any(map(str.strip, row[1:]))


def _records(
    lines: Iterable[str], delimiter: str, least: int, first_line: int
) -> Iterator[tuple[int, str, bool]]:
    """Each row's first line number, its text, and whether its quotes close.

    A quoted cell may hold line breaks, but a line with `least` delimiters is the next row.
    """
    start, held = first_line, list[str]()
    for number, line in enumerate(lines, first_line):
        if held and (line.partition('"')[0].count(delimiter) >= least or len(held) > _MOST_LINES_IN_A_CELL):
            yield from ((place, text, place > start) for place, text in enumerate(held, start))
            held = []
        if not held and ('"' not in line or line.startswith("# ")):
            yield number, line, True
            continue
        start = start if held else number
        held.append(line)
        if not split_cells("".join(held).rstrip("\n") + "\n", delimiter)[-1].endswith("\n"):
            yield start, "".join(held), True
            held = []
    yield from ((place, text, place > start) for place, text in enumerate(held, start))
