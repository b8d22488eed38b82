"""Tables as CSV that a spreadsheet opens safely."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from tcdetect.errors import InputError
from tcdetect.files import atomic_path

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# What a spreadsheet or a CSV reader would take for a number, a date, a truth value or a blank.
_NOT_PLAIN_TEXT = re.compile(
    r"""['#\s].*|.*\s|\W*|true|false|n/?a|<na>|nan|null|none|inf(inity)?
    |(?=.*\d)([\d\s.,:/%$€£()+-]|(?<=[\d.])e(?=[\d+-])|(?<=\d)t(?=\d)|(?<=[\d\s])[ap]m$
        |(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|ember|ober)?)+""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_ROWS_AT_ONCE = 20_000


def as_text_times(table: pd.DataFrame) -> pd.DataFrame:
    """The same table with ISO 8601 times, in any calendar, and None where there is no time."""
    if "time" not in table:
        return table
    codes, times = pd.factorize(table["time"])
    # factorize gives missing times the code -1.
    texts = pd.Series([*(time.isoformat() for time in times), None], dtype=object)
    return table.assign(time=pd.Series(texts.to_numpy()[codes], index=table.index, dtype=object))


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


def _defused(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
