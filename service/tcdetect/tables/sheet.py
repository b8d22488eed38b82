"""A table of text as people and spreadsheets save it, whose errors name the line."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from tcdetect.errors import InputError
from tcdetect.notices import warn
from tcdetect.tables.rows import Faults, plain, read_rows, split_cells
from tcdetect.tables.units import is_unit

# For each wanted column, its headings in order of preference.
Headings = Mapping[str, tuple[str, ...]]

_DELIMITERS = ",;\t| "
_LINES_BEFORE_HEADER = 100
_MOST_UNITS_ROWS = 2
_LONGEST_HEADING = 80
_BLANKS = ("na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "-", "--", "–", "—", ".", "?")
_NUMBER_SIGNS = str.maketrans({"−": "-", "–": "-", ",": ".", "°": None, "'": None})
_NAME_COLUMNS = ("track_id", "patch", "member")
_VALUE = r"[-+−]?[\d.,]+ ?°?[a-z/]{0,5}|.*\d[-/.:]\d+[-/.:]\d.*"
_DESCRIPTION = r"[(\[].*[)\]]|text|string|bool(ean)?|flag|units?|0 ?(/|or|-) ?1"


@dataclass
class Sheet:
    """Cells as stripped text under plain headings, indexed by line number."""

    name: str
    cells: pd.DataFrame
    headings: Headings
    units: dict[str, str] = field(default_factory=dict)  # by heading, in lower case
    title: str = ""  # what stands above the header, in lower case
    # A patient sheet gathers its faulty rows, for its reader to judge. Any other refuses the first.
    patient: bool = False
    faults: Faults = field(default_factory=dict)
    row_word: str = "line"
    # How it was read, in phrases such as "winds in kt (assumed)".
    reading: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.faults and not self.patient:
            raise self.error(self.faults)

    def present(self, column: str) -> list[str]:
        return [heading for heading in self.headings.get(column, ()) if heading in self.cells]

    def require(self, columns: Iterable[str]) -> None:
        for column in columns:
            if not self.present(column):
                raise InputError(
                    f"{self.name} has no {column} column; expected one headed "
                    f"{' or '.join(self.headings[column][:3])}. Add or rename it."
                )

    def text(self, column: str) -> pd.Series:
        """Each row's first cell that is not blank among the column's headings."""
        merged = pd.Series("", self.cells.index, dtype=str, name=column)
        for heading in self.present(column):
            merged = merged.mask(merged == "", self.filled(heading))
        return merged

    def filled(self, heading: str) -> pd.Series:
        cells = self.cells[heading]
        return cells.mask(cells.isin([cell for cell in cells.unique() if cell.lower() in _BLANKS]), "")

    def numbers(self, text: pd.Series) -> pd.Series:
        """NaN where blank."""
        numbers = each(text, number_in).astype(float)
        self.refuse(numbers.isna() & (text != ""), text, "a number")
        return numbers

    def refuse(self, wrong: pd.Series, text: pd.Series, expected: str) -> None:
        faults = {
            line: f"{text.name} is {cell[:60]!r}; expected {expected}" for line, cell in text[wrong].items()
        }
        if faults and not self.patient:
            raise self.error(faults)
        self.faults = faults | self.faults

    def error(self, faults: Faults) -> InputError:
        line = min(faults)
        others = f" and {len(faults) - 1:,} more" * (len(faults) > 1)
        return InputError(
            f"{self.name}, {self.row_word} {line}: {faults[line]}. Correct that {self.row_word}{others}."
        )

    def describe(self) -> str:
        return f"Read {self.name} with {'; '.join(dict.fromkeys(self.reading))}." if self.reading else ""


def each(cells: pd.Series, read: Callable[[Any], Any]) -> pd.Series:
    """`read` of every cell. It is called once for each distinct one, as an archive repeats most."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    values = pd.Series([read(cell) for cell in distinct.tolist()], dtype=None if len(cells) else object)
    return values.take(codes).set_axis(cells.index).rename(cells.name)


def number_in(text: str) -> float:
    """NaN if it is none. No value here reaches a thousand, so a comma can only be a decimal one."""
    try:
        return float(text.translate(_NUMBER_SIGNS))
    except ValueError:
        return float("nan")


def open_text(path: Path) -> TextIO:
    try:
        return path.open(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Check the path.") from error


def split_heading(text: str, wanted: set[str]) -> tuple[str, str]:
    """A heading's plain name and its unit: "Max Wind (m/s)" and "max_wind_m/s" give `max_wind` and `m/s`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][A-Za-z])", " ", plain(text[:_LONGEST_HEADING]))
    name, *rest = re.split(r"[(\[]", spaced.lower(), maxsplit=1)
    bracketed = re.sub(r"[()\[\]]", " ", "".join(rest)).strip()
    words = list(re.finditer(r"[^\W_]+", name))
    joined = ["_".join(word[0] for word in words[:count]) for count in range(len(words) + 1)]
    for count in range(len(words), 0, -1):
        unit = re.sub(r"^[\s_,/:.*]*(in[ _])?", "", name[words[count - 1].end() :]).strip()
        if joined[count] in wanted and (is_unit(unit) or count == len(words)):
            return joined[count], f"{unit * is_unit(unit)} {bracketed}".strip()
    return joined[-1], bracketed


def read_faultless(path: Path, types: Mapping[str, str]) -> pd.DataFrame | None:
    """The quick way, for millions of rows: plain CSV with a value of its column's type in every cell.

    The columns come in the order of `types`. None for any other file, which `read_sheet` then reads.
    """
    with open_text(path) as file:
        try:
            table = pd.read_csv(file, dtype=dict(types), keep_default_na=False, na_values=[""])
        except ValueError:
            return None
    if isinstance(table.index, pd.RangeIndex) and set(table) <= set(types) and table.notna().all(axis=None):
        return table[[name for name in types if name in table]]
    return None


def read_sheet(path: Path, headings: Headings, keys: tuple[str, ...], patient: bool = False) -> Sheet | None:
    """The table under its header: the line with the most headings, one of them of `keys`. Else None."""
    wanted = set(chain(*headings.values()))
    marks = {heading for key in keys for heading in headings[key]}
    names = [heading for column in _NAME_COLUMNS for heading in headings.get(column, ())]
    with open_text(path) as file:
        head = list(islice(file, _LINES_BEFORE_HEADER))
        if not (found := _find_header(head, wanted, marks)):
            return None
        above, delimiter, header = found
        places = {name: place for place, (name, _) in reversed(list(enumerate(header))) if name in wanted}
        body = chain(head[above + 1 :], file)
        cells, faults = read_rows(body, delimiter, places, len(header), first_line=above + 2, names=names)
    for name, place in places.items():
        if header.count(header[place]) > 1:
            warn(f"{path.name} has several columns headed {name}; the first is read.")
    units = {name: header[place][1] for name, place in places.items()}
    key = next(name for name in places if name in marks)
    is_header = each(cells[key], lambda cell: cell[:1].isalpha() and split_heading(cell, wanted)[0] == key)
    cells = cells[~is_header.astype(bool)]
    has_names = any(name in places for name in names)
    for _ in range(_MOST_UNITS_ROWS):
        if cells.empty or not _is_units_row(
            cells.iloc[0], has_names and not any(cells.iloc[0].get(n) for n in names)
        ):
            break
        for name, cell in cells.iloc[0].items():
            unit = re.sub(r"[()\[\]]", " ", cell.lower()).strip()
            if unit not in (*_BLANKS, units[name]):
                units[name] = f"{units[name]} {unit}".strip()
        # Files that were joined repeat it, with their header.
        cells = cells[(cells != cells.iloc[0]).any(axis=1)]
    faults = {line: fault for line, fault in faults.items() if line in cells.index}
    return Sheet(path.name, cells, headings, units, "".join(head[:above]).lower(), patient, faults)


def _find_header(
    lines: list[str], wanted: set[str], marks: set[str]
) -> tuple[int, str, list[tuple[str, str]]] | None:
    """Its place among the lines, its delimiter, and each cell's name and unit."""
    best, found = (0, False, False), None
    for place, line in enumerate(lines):
        if not any(mark.rpartition("_")[2] in plain(line).lower() for mark in marks):
            continue
        delimiter = max(_DELIMITERS[:-1], key=line.count)
        spaced = line.lstrip("# ")
        for mark, text in [(delimiter, line)] + [(" ", spaced)] * (delimiter not in line):
            header = [split_heading(cell, wanted) for cell in split_cells(text, mark)]
            names = {name for name, _ in header} & wanted
            # A title or a comment may name the columns too.
            merit = (len(names), mark != " ", not line.startswith("#"))
            is_prose = mark == " " and len(names) <= max(len(header) / 3, 2 * (len(header) > 2))
            if names & marks and merit > best and not is_prose:
                best, found = merit, (place, mark, header)
    return found


def _is_units_row(row: pd.Series, lacks_name: bool) -> bool:
    """It has no value. Labels can be words, so in their narrow tables it must lack a name or give a unit."""
    cells = [cell.lower() for cell in row if cell != "1" or len(row) <= 4]
    if any(re.fullmatch(_VALUE, cell) and not is_unit(cell) and cell not in ("0/1", ".") for cell in cells):
        return False
    return (
        len(row) > 4 or lacks_name or any(is_unit(cell) or re.fullmatch(_DESCRIPTION, cell) for cell in cells)
    )
