"""Labels and winds of patches, from a table with a header or the competition's TSV."""

from pathlib import Path

import pandas as pd

from tcdetect.errors import InputError
from tcdetect.grades import ten_minute_wind
from tcdetect.tables import winds
from tcdetect.tables.rows import read_rows
from tcdetect.tables.sheet import Sheet, open_text, read_sheet

_HEADINGS = {
    "patch": ("patch", "file", "filename", "file_name", "image", "scene", "name", "id"),
    "label": ("label", "class", "target"),
    **winds.HEADINGS,
}
_LABELS = {
    **dict.fromkeys(("1", "true", "yes", "tc"), 1),
    **dict.fromkeys(("0", "false", "no", "nontc"), 0),
}


def read_labels(path: str | Path) -> pd.DataFrame:
    """A row for each patch, in order, with whichever of `patch`, `label` (0 or 1) and `wind` (kt) exist.

    Winds are 10-minute means. `attrs["reading"]` is a sentence on their unit.
    """
    path = Path(path)
    sheet = read_sheet(path, _HEADINGS, ("label", "wind")) or _headerless(path)
    if sheet.cells.empty:
        raise InputError(f"{path.name} has a header and no rows; expected one row for each patch.")
    table = {}
    if sheet.present("patch"):
        table["patch"] = names = sheet.cells[sheet.present("patch")[0]]
        sheet.refuse((names == "") | names.duplicated(), names, "a different name in every row")
    if sheet.present("label"):
        text = sheet.text("label")
        labels = text.str.lower().str.replace(r"^([01])[.,]0*$", r"\1", regex=True).map(_LABELS)
        sheet.refuse(labels.isna(), text, "0 or 1")
        table["label"] = labels.astype(int)
    if sheet.present("wind"):
        table["wind"] = ten_minute_wind(winds.read_winds(sheet), winds.averaging_minutes(sheet) or 10)
    rows = pd.DataFrame(table).reset_index(drop=True)
    rows.attrs["reading"] = sheet.describe()
    return rows


def _headerless(path: Path) -> Sheet:
    with open_text(path) as file:
        lines = file.readlines()
    first = next((line for line in lines if line.strip()), "")
    if first.partition("\t")[2].strip() not in ("0", "1"):
        raise InputError(
            f"{path.name} has no header with a label or wind column; expected one, or the competition's "
            "lines of a file name, a tab and 0 or 1. From a spreadsheet, save it as CSV UTF-8."
        )
    cells, faults = read_rows(lines, "\t", {"patch": 0, "label": 1}, 2, names=["patch"])
    return Sheet(path.name, cells, _HEADINGS, faults=faults)
