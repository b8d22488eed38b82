"""Tables as CSV that a spreadsheet opens safely, and the labels in them read back."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from tcdetect.errors import InputError
from tcdetect.files import atomic_path
from tcdetect.outputs import DATE_COLUMNS

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# What a spreadsheet or a CSV reader would take for a number, a date, a truth value or a blank.
_NOT_PLAIN_TEXT = re.compile(
    r"""['#\s].*|.*\s|\W*|true|false|n/?a|<na>|nan|null|none|inf(inity)?
    |(?=.*\d)([\d\s.,:/%$€£()+-]|(?<=[\d.])e(?=[\d+-])|(?<=\d)t(?=\d)|(?<=[\d\s])[ap]m$
        |(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|ember|ober)?)+""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_INTEGER = r"0|-?[1-9]\d{0,17}"
_NUMBER = r"-?(0|[1-9]\d*)([.,]\d+)?([eE][+-]\d+)?"
_ROWS_AT_ONCE = 20_000


def as_text_times(table: pd.DataFrame) -> pd.DataFrame:
    """The same table with ISO 8601 times, in any calendar, and None where there is no time."""
    return table.assign(**{name: _as_text(table[name]) for name in DATE_COLUMNS if name in table})


def _as_text(dates: pd.Series) -> pd.Series:
    codes, times = pd.factorize(dates)
    # factorize gives missing times the code -1.
    texts = pd.Series([*(time.isoformat() for time in times), None], dtype=object)
    return pd.Series(texts.to_numpy()[codes], index=dates.index, dtype=object)


def csv_text(table: pd.DataFrame, header: bool = True) -> str:
    table = as_text_times(table)
    # Names of patches and members come from users' files.
    names = {"patch": table["patch"].map(_defused)} if "patch" in table else {}
    if "member" in table and table["member"].dtype.kind not in "iuf":
        names["member"] = table["member"].map(
            {label: label_cell(label) for label in table["member"].unique()}
        )
    return table.assign(**names).to_csv(index=False, header=header, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        for start in range(0, len(table) or 1, _ROWS_AT_ONCE):
            file.write(csv_text(table.iloc[start : start + _ROWS_AT_ONCE], header=not start))


def write_submission(table: pd.DataFrame, path: Path) -> None:
    """The competition's TSV: each patch's file name, and 1 for a cyclone or a precursor."""
    names = table["patch"].str.replace(r".*/", "", regex=True)
    if (repeated := names[names.duplicated()]).size:
        raise InputError(
            f"Several patches are named {repeated.iloc[0]}; a submission needs each name once. "
            "Classify one folder at a time, or write a CSV file."
        )
    rows = pd.DataFrame({"name": names.map(_defused), "label": (table["detected"].fillna(0) > 0).astype(int)})
    with atomic_path(path) as scratch:
        rows.to_csv(scratch, sep="\t", header=False, index=False, lineterminator="\n")


def label_cell(label: Any) -> Any:
    """A member's label as a cell. An apostrophe marks text that would be read as anything else."""
    return f"'{label}" if isinstance(label, str) and _NOT_PLAIN_TEXT.fullmatch(label) else _defused(label)


def labels_in(cells: list[str], known: Sequence[Any]) -> list[Any]:
    """What `label_cell` wrote: text, unless all are plain numbers. `known` are any labels to expect."""
    if known and isinstance(known[0], str):
        # Format 1 marked only formulas, and `Sheet` tidies its cells.
        spelt = {normalize("NFKC", label_cell(label)).strip(): label for label in known}
        spelt |= {label: label for label in known} | {label_cell(label): label for label in known}
        return [spelt.get(cell, cell.removeprefix("'")) for cell in cells]
    if all(re.fullmatch(_INTEGER, cell) for cell in cells):
        numbers: list[Any] = [int(cell) for cell in cells]
    elif all(re.fullmatch(_NUMBER, cell) for cell in cells):
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    else:
        numbers = []
    if len(set(numbers)) < len(cells):
        return [cell.removeprefix("'") for cell in cells]
    if known and isinstance(known[0], float):
        # A spreadsheet drops digits, and so does single precision.
        nearest = [known[np.abs(np.subtract(known, number)).argmin()] for number in numbers]
        return np.where(np.isclose(nearest, numbers, 1e-6, 0), nearest, numbers).tolist()
    return numbers


def _defused(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
