"""Labels and winds of patches, from a table with a header or the competition's TSV."""

from pathlib import Path

import pandas as pd

from tcdetect.errors import InputError
from tcdetect.fields.patches import Patches
from tcdetect.grades import ten_minute_wind
from tcdetect.tables import winds
from tcdetect.tables.rows import plain, read_rows, split_cells
from tcdetect.tables.sheet import Sheet, each, number_in, open_text, read_sheet

_HEADINGS = {
    "patch": ("patch", "file", "filename", "file_name", "image", "scene", "name", "id"),
    "label": ("label", "class", "target"),
    **winds.HEADINGS,
}
_MOST_TITLE_LINES = 20
_LABELS = {
    **dict.fromkeys(("true", "yes", "tc"), 1),
    **dict.fromkeys(("false", "no", "nontc"), 0),
}


def read_labels(path: str | Path) -> pd.DataFrame:
    """Read the truth for patches.

    Args:
        path: A table with a header, or the competition's lines of a file name, a tab and 0 or 1.

    Returns:
        A row for each patch, in order, with whichever of `patch`, `label` (0 or 1) and `wind` (kt, as a
        10-minute mean) exist. `attrs["reading"]` is a sentence on the winds' unit.

    Raises:
        InputError: It has neither labels nor winds, or a row is malformed.

    Examples:
        >>> _ = Path("labels.csv").write_text("patch,label\\na.tif,yes\\nb.tif,no\\n")
        >>> read_labels("labels.csv")["label"].tolist()
        [1, 0]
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
        labels = each(text, _label)
        sheet.refuse(~labels.isin([0, 1]), text, "0 or 1")
        table["label"] = labels.astype(int)
    if sheet.present("wind"):
        table["wind"] = ten_minute_wind(winds.read_winds(sheet), winds.averaging_minutes(sheet) or 10)
    rows = pd.DataFrame(table).reset_index(drop=True)
    rows.attrs["reading"] = sheet.describe()
    return rows


def _label(cell: str) -> float:
    return _LABELS.get(cell.lower(), number_in(cell))


def _headerless(path: Path) -> Sheet:
    with open_text(path) as file:
        lines = file.readlines()
    starts = (
        (place, delimiter)
        for place, line in enumerate(lines[:_MOST_TITLE_LINES])
        for delimiter in "\t;,"
        if len(row := split_cells(line.rstrip(f"{delimiter}\n"), delimiter)) == 2
        and _label(plain(row[1])) in (0, 1)
    )
    above, delimiter = next(starts, (0, ""))
    # Under a header that is not understood, the 0 or 1 could be anything.
    if not delimiter or (
        above and len(split_cells(lines[above - 1].rstrip(f"{delimiter}\n"), delimiter)) > 1
    ):
        raise InputError(
            f"{path.name} has no header with a label or wind column; expected one, or the competition's "
            "lines of a file name, a tab and 0 or 1. From a spreadsheet, save it as CSV UTF-8."
        )
    cells, faults = read_rows(
        lines[above:], delimiter, {"patch": 0, "label": 1}, 2, first_line=above + 1, names=["patch"]
    )
    return Sheet(path.name, cells, _HEADINGS, faults=faults)


def labels_for(patches: Patches, labels: Path | None) -> pd.DataFrame:
    """A row for each patch: from the table if there is one, by name where it has names, else in order."""
    if labels is None:
        if patches.truth.columns.empty:
            raise InputError("The patches have neither `label` nor `wind`. Give a table with ⟦labels⟧.")
        return patches.truth
    table = read_labels(labels)
    if "patch" not in table:
        if len(table) != len(patches.names):
            raise InputError(
                f"{labels.name} has {len(table)} rows for {len(patches.names)} patches; expected one for "
                "each, or a `patch` column of names."
            )
        return table
    table = table.set_index("patch")
    # The competition's tables give file names without their folders.
    names = [name if name in table.index else name.rpartition("/")[2] for name in patches.names]
    if missing := [name for name in names if name not in table.index]:
        raise InputError(
            f"{labels.name} has no row for {len(missing)} patches, such as '{missing[0]}'. Add them."
        )
    if len(set(names)) < len(names):
        raise InputError(
            f"Several patches share a name, so {labels.name} is ambiguous. Add their folders to it."
        )
    return table.loc[names].reset_index(drop=True)
