"""A table of text as people and spreadsheets save it, whose errors name the line."""

import csv
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TextIO
from unicodedata import normalize

import pandas as pd

from tcdetect.errors import InputError

# For each wanted column, its headings in order of preference.
Headings = Mapping[str, tuple[str, ...]]

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 100
_BLANKS = ("na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "--", "–", "—", ".", "?")
_NUMBER_SIGNS = str.maketrans({"−": "-", "–": "-", ",": ".", "°": None, "'": None})


@dataclass
class Sheet:
    """Cells as stripped text under plain headings, indexed by line number."""

    name: str
    cells: pd.DataFrame
    headings: Headings
    units: dict[str, str] = field(default_factory=dict)

    def present(self, column: str) -> list[str]:
        return [heading for heading in self.headings[column] if heading in self.cells]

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
        return cells.mask(cells.str.lower().isin(_BLANKS), "")

    def numbers(self, text: pd.Series) -> pd.Series:
        """NaN where blank. No value here reaches a thousand, so a comma can only be a decimal one."""
        numbers = pd.to_numeric(text.str.translate(_NUMBER_SIGNS), errors="coerce").astype(float)
        self.refuse(numbers.isna() & (text != ""), text, "a number")
        return numbers

    def refuse(self, wrong: pd.Series, text: pd.Series, expected: str) -> None:
        if wrong.any():
            line = wrong.idxmax()
            others = f" and {wrong.sum() - 1:,} more like it" * bool(wrong.sum() > 1)
            raise InputError(
                f"{self.name}, line {line}: {text.name} is {text[wrong].iloc[0]!r}; expected {expected}. "
                f"Correct that line{others}."
            )


def open_text(path: Path) -> TextIO:
    try:
        return path.open(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Check the path.") from error


def split_heading(text: str) -> tuple[str, str]:
    """A heading's plain name and its bracketed unit: "Max Wind (m/s)" gives `max_wind` and `m/s`."""
    name, *unit = re.split(r"[(\[]", text.lower(), maxsplit=1)
    return re.sub(r"[\W_]+", "_", name).strip("_"), "".join(unit).strip(")] ")


def read_sheet(path: Path, headings: Headings, keys: tuple[str, ...]) -> Sheet | None:
    """The table under the first line that has a heading of one of `keys`, or None if no line has."""
    wanted = {heading for column in headings.values() for heading in column}
    marks = {heading for key in keys for heading in headings[key]}
    with open_text(path) as file:
        for number, line in enumerate(islice(file, _LINES_BEFORE_HEADER), 1):
            delimiter = max(_DELIMITERS, key=line.count)
            names = [split_heading(cell) for cell in re.split(re.escape(delimiter), line.replace('"', ""))]
            if marks & {name for name, _ in names}:
                header = [split_heading(cell) for cell in next(csv.reader([line], delimiter=delimiter))]
                places = {
                    name: place for place, (name, _) in reversed(list(enumerate(header))) if name in wanted
                }
                cells = read_rows(path.name, file, delimiter, places, len(header), number)
                repeated_header = cells.iloc[:, 0].str.lower().str.replace(" ", "_") == cells.columns[0]
                return Sheet(path.name, cells[~repeated_header], headings, dict(header))
    return None


def read_rows(
    name: str, lines: Iterable[str], delimiter: str, places: dict[str, int], width: int, lines_read: int = 0
) -> pd.DataFrame:
    """The cells at `places` in each row that is neither empty nor a comment."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = {}
    try:
        for row in reader:
            if any(cell.strip() for cell in row[width:]):
                raise csv.Error(f"it has {len(row)} cells, and the table {width} columns")
            cells = [
                normalize("NFKC", row[place]).strip() if place < len(row) else "" for place in places.values()
            ]
            if "".join(row).strip() and not row[0].startswith("#"):
                rows[lines_read + reader.line_num] = cells
    except csv.Error as error:
        raise InputError(
            f"{name}, line {lines_read + reader.line_num}: {error}. Correct it, or save the table again as "
            "CSV."
        ) from error
    return pd.DataFrame(list(rows.values()), list(rows), list(places), dtype=str)
