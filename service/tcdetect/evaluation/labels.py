"""Labels and winds of patches, from a table with a header or the competition's TSV."""

from pathlib import Path

import pandas as pd

from tcdetect.errors import InputError
from tcdetect.fields.patches import Patches
from tcdetect.grades import one_minute_wind, ten_minute_wind
from tcdetect.tables import dates, winds
from tcdetect.tables.rows import plain, read_rows, split_cells
from tcdetect.tables.sheet import Sheet, each, number_in, open_text, read_sheet
from tcdetect.tables.ticks import calendar_of, to_ticks

_HEADINGS = {
    "patch": ("patch", "file", "filename", "file_name", "image", "scene", "name", "id"),
    "label": ("label", "class", "target"),
    **winds.HEADINGS,
}
_WIND_HEADINGS = {
    "storm_id": ("storm_id", "track_id", "sid"),
    **dates.HEADINGS,
    **winds.HEADINGS,
    "wind": ("wind_1min",),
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


def scene_truth(patches: Patches, labels: Path | None = None, one_minute: Path | None = None) -> pd.DataFrame:
    """`labels_for`, with the patches' `storm_id` and `time`, and `wind_1min` from any table of those."""
    truth, scenes = labels_for(patches, labels), patches.scenes
    truth = truth.assign(
        **{name: scenes[name] for name in scenes if name != "time" or _are_dates(scenes[name])}
    )
    if one_minute is None:
        return truth
    if "wind" not in truth:
        raise InputError("The patches have no `wind` for ⟦winds⟧ to replace. Give one, or leave that out.")
    knots = given_winds(truth, one_minute)
    if knots.isna().all():
        raise InputError(f"{one_minute.name} has none of the patches' storms and times. Leave ⟦winds⟧ out.")
    return truth.assign(wind_1min=knots.fillna(pd.Series(one_minute_wind(truth["wind"], 10))))


def _are_dates(times: pd.Series) -> bool:
    return all(hasattr(time, "year") for time in times.dropna()[:1])


def given_winds(scenes: pd.DataFrame, path: Path) -> pd.Series:
    """For each `storm_id` and `time`, its 1-minute wind in knots in a table of those three, or NaN."""
    sheet = read_sheet(path, _WIND_HEADINGS, ("wind",))
    if sheet is None or not {"storm_id", "time"} <= set(scenes):
        raise InputError(
            f"{path.name} cannot be matched with the patches; expected the columns storm_id, time and "
            "wind_1min, and the first two in the patches too."
        )
    sheet.require(["storm_id"])
    times = to_ticks(dates.read_times(sheet, calendar_of(scenes["time"].to_numpy())))
    given = pd.Series(winds.read_winds(sheet).to_numpy(), [sheet.text("storm_id").to_numpy(), times])
    wanted = pd.MultiIndex.from_arrays([scenes["storm_id"].astype(str), to_ticks(scenes["time"])])
    return given[~given.index.duplicated()].reindex(wanted).set_axis(scenes.index)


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
