"""Best tracks from the agencies' and trackers' formats, or from a plain table."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tcdetect.calendars import date_text
from tcdetect.errors import InputError
from tcdetect.evaluation.best_tracks import statuses
from tcdetect.evaluation.best_tracks.text import read_headerless
from tcdetect.fields.formats.registry import NETCDF
from tcdetect.notices import warn
from tcdetect.sphere import wrap_longitude
from tcdetect.tables import angles, dates, winds
from tcdetect.tables.sheet import Headings, Sheet, each, read_sheet
from tcdetect.tables.ticks import to_dates, to_ticks

_NAMES = ("name", "storm_name")
_HEADINGS = {
    "track_id": ("track_id", "trackid", "sid", "storm_id", "stormid", "id", "track", "storm", *_NAMES),
    "track_type": ("track_type",),
    "grid_index": ("i",),
    **angles.HEADINGS,
    **winds.HEADINGS,
    **statuses.HEADINGS,
    **dates.HEADINGS,
}
_MEMBERS = {"member": ("member", "ensemble_member", "member_id", "realization", "ensemble")}
_LONGEST_GAP = pd.Timedelta(days=30)
_MOST_FAULTS_NAMED = 5
_HURRICANE_KNOTS = 64

_TimeSpan = tuple[Any, Any]


def read_best_tracks(
    path: str | Path, period: _TimeSpan | None = None, calendar: str = "standard", *, members: bool = False
) -> pd.DataFrame:
    """Read observed or modelled tracks.

    Args:
        path: IBTrACS, HURDAT2, an ATCF deck, StitchNodes' output, track NetCDF, or a plain table.
        period: The first and last time that matter. A malformed row that lies more than 30 days outside it is
            left out with a warning.
        calendar: The CF calendar of its dates, such as "360_day", unless the file states its own.
        members: Also read any column of ensemble members, as `member`. Each then has its own tracks.

    Returns:
        One row for each track and time, in that order: `track_id`, `time` (UTC), `lat` (degrees north), `lon`
        (degrees east, in [-180, 180)), `wind` (kt) and `status` (two letters, or "" where unknown).
        Times are datetime64 in the real calendar, and cftime dates in any other. `attrs["reading"]` is a
        sentence on the units and zones that were stated or assumed, and `attrs["wind_minutes"]` what the
        heading says that the winds are means over, or None.

    Raises:
        InputError: The format, a unit or a time zone is not understood, or any other row is malformed.

    Examples:
        >>> rows = ["id,time,lat,lon,wind (m/s),status", "A,2000-09-01 06:00,15N,60W,30,TS"]
        >>> _ = Path("best.csv").write_text("\\n".join(rows))
        >>> read_best_tracks("best.csv")[["lat", "lon", "wind"]].round().to_dict("records")
        [{'lat': 15.0, 'lon': -60.0, 'wind': 58.0}]
    """
    sheet = _open(Path(path), _HEADINGS | (_MEMBERS if members else {}))
    sheet.require(["track_id", "lat", "lon", "wind"])
    # IBTrACS repeats part of a storm as a spur where agencies disagree.
    sheet.cells = sheet.cells[
        ~each(sheet.text("track_type"), lambda cell: "spur" in cell.lower()).astype(bool)
    ]
    _drop_remarks(sheet)
    if sheet.cells.empty:
        raise InputError(f"{sheet.name} has a header and no rows; expected one row for each track and time.")
    calendar = dates.read_calendar(sheet, calendar)
    tracks = _without_faults(sheet, _read_columns(sheet, calendar), period, calendar)
    tracks = _with_winds_between(_with_namesakes_apart(tracks, calendar))
    tracks = statuses.with_statuses_supplied(sheet, tracks).assign(time=to_dates(tracks["time"], calendar))
    _check_assumed_knots(sheet, tracks)
    tracks.attrs = {"reading": sheet.describe(), "wind_minutes": winds.averaging_minutes(sheet)}
    return tracks


def _open(path: Path, headings: Headings) -> Sheet:
    if path.is_file():
        with path.open("rb") as file:
            is_netcdf = NETCDF.starts(file.read(4))
        if is_netcdf:
            from tcdetect.evaluation.best_tracks.netcdf import read_netcdf

            return read_netcdf(path, headings)
    if sheet := read_headerless(path, headings) or read_sheet(path, headings, ("lat",), patient=True):
        return sheet
    raise InputError(
        f"{path.name} has no header with a lat column; expected IBTrACS, HURDAT2, an ATCF b-deck, "
        "StitchNodes' output, track NetCDF, or a table of track_id, time, lat, lon, wind and status. From a "
        "spreadsheet, save it as CSV UTF-8."
    )


def _drop_remarks(sheet: Sheet) -> None:
    """Such as a source under the table: one cell of words, and no position."""
    unplaced = sheet.cells[(sheet.text("lat") == "") & (sheet.text("lon") == "")]
    dated = unplaced.apply(lambda cells: cells.str.match(r"\d")).any(axis=1)
    remarks = unplaced.index[((unplaced != "").sum(axis=1) <= 1) & ~dated]
    sheet.cells = sheet.cells.drop(remarks[remarks > sheet.cells.index.difference(unplaced.index).max()])


def _read_columns(sheet: Sheet, calendar: str) -> pd.DataFrame:
    identifiers = sheet.filled(sheet.present("track_id")[0])
    sheet.refuse(identifiers == "", identifiers, "the track's name or number in every row")
    # Only StitchNodes gives each point's grid index beside the parts of its date.
    is_stitchnodes = sheet.present("grid_index") and sheet.present("hour")
    lon, knots = angles.read_angles(sheet, "lon"), winds.read_winds(sheet, "m/s" if is_stitchnodes else "kt")
    tracks = pd.DataFrame(
        {
            "track_id": identifiers,
            "time": dates.read_times(sheet, calendar),
            "lat": angles.read_angles(sheet, "lat"),
            "lon": lon.where(lon.between(-180, 180, "left"), wrap_longitude(lon).round(8)),
            "wind": knots,
            "status": statuses.read_statuses(sheet, knots),
        }
    )
    if sheet.present("member"):
        tracks["member"] = sheet.text("member")
        if tracks.groupby("track_id")["member"].nunique().max() > 1:
            tracks["track_id"] += " of " + tracks["member"]
    # Beside storm A, a row of "#A" was commented out.
    names = set(identifiers.unique())
    commented = identifiers.isin([name for name in names if name.startswith("#") and name[1:] in names])
    if commented.any():
        warn(
            f"{sheet.name}: {commented.sum():,} rows from line {commented.idxmax()} on are read as comments."
        )
    tracks = tracks[~commented & (~tracks.duplicated() | tracks.index.isin(sheet.faults))]
    sound = tracks[~tracks.index.isin(sheet.faults)]
    repeated = _spelled(sound["time"][sound.duplicated(["track_id", "time"])], calendar)
    sheet.refuse(repeated.notna(), repeated, "one position for each track and time")
    return tracks


def _spelled(ticks: pd.Series, calendar: str) -> pd.Series:
    return pd.Series(to_dates(ticks, calendar), ticks.index, name=ticks.name).map(date_text).astype(str)


def _without_faults(
    sheet: Sheet, tracks: pd.DataFrame, period: _TimeSpan | None, calendar: str
) -> pd.DataFrame:
    is_faulty = tracks.index.isin(sheet.faults)
    faults = {line: sheet.faults[line] for line in tracks.index[is_faulty]}
    if not faults:
        return tracks
    if period is None or is_faulty.all():
        raise sheet.error(faults)
    first, last = (times[is_faulty] for times in _possible_times(sheet, tracks, calendar))
    start, end = to_ticks(period, calendar) + np.array([-1, 1]) * _LONGEST_GAP.to_numpy().astype("m8[s]")
    is_far = (last < start) | (first > end)
    if not is_far.all():
        raise sheet.error({line: faults[line] for line in is_far.index[~is_far]})
    for line in list(faults)[:_MOST_FAULTS_NAMED]:
        warn(f"{sheet.name}, {sheet.row_word} {line}, far outside the period, is left out: {faults[line]}.")
    if len(faults) > _MOST_FAULTS_NAMED:
        warn(f"{sheet.name} has {len(faults):,} malformed rows in all, far outside the period and left out.")
    return tracks[~is_faulty]


def _possible_times(sheet: Sheet, tracks: pd.DataFrame, calendar: str) -> tuple[pd.Series, pd.Series]:
    """The first and last time that each row may be of: its own, else its year's, track's or neighbours'."""
    times = tracks["time"]
    spelled = dates.spelled_times(sheet, calendar)[0][times.index[times.isna()]]
    new_year = spelled.str.extract(r"\b((?:18|19|20)\d\d)")[0].dropna() + "-01-01"
    year = pd.Series(to_ticks(new_year, calendar), new_year.index).reindex(times.index)
    in_track = times.groupby(tracks["track_id"].mask(tracks["track_id"] == ""))
    around = pd.concat([times.ffill(), times.bfill()], axis=1)
    first, last = (
        times.fillna(year + pd.Timedelta(days=days))
        .fillna(in_track.transform(end))
        .fillna(getattr(around, end)(axis=1, skipna=False))
        for end, days in (("min", 0), ("max", 366))
    )
    return first, last


def _check_assumed_knots(sheet: Sheet, tracks: pd.DataFrame) -> None:
    """Agencies give knots in steps of five, and call nothing below 64 kt a hurricane."""
    knots = tracks["wind"][tracks["status"].isin(("HU", "TY"))].dropna()
    looks_converted = len(knots) > 2 and knots.median() < _HURRICANE_KNOTS and (knots % 5 != 0).mean() > 0.5
    if looks_converted and "winds in kt (assumed)" in sheet.reading:
        raise InputError(
            f"{sheet.name} gives no unit for its winds, and its hurricanes have about {knots.median():.0f}, "
            "too little for knots. Name the unit in the heading, as in `wind (m/s)`."
        )


def _with_namesakes_apart(tracks: pd.DataFrame, calendar: str) -> pd.DataFrame:
    """Sorted. Names and numbers return in later seasons, and such a storm gets its first date added."""
    tracks = tracks.sort_values(["track_id", "time"])
    returns = tracks.groupby("track_id")["time"].diff() > _LONGEST_GAP
    since = tracks["time"].where(returns).groupby(tracks["track_id"]).ffill().dropna()
    tracks.loc[since.index, "track_id"] += " " + _spelled(since, calendar).str[:10]
    return tracks.sort_values(["track_id", "time"], ignore_index=True)


def _with_winds_between(tracks: pd.DataFrame) -> pd.DataFrame:
    """Interpolate winds within each track, since IBTrACS leaves the official one blank every other row."""
    known = pd.DataFrame({"wind": tracks["wind"], "time": tracks["time"].where(tracks["wind"].notna())})
    before, after = known.groupby(tracks["track_id"]).ffill(), known.groupby(tracks["track_id"]).bfill()
    share = (tracks["time"] - before["time"]) / (after["time"] - before["time"])
    return tracks.assign(
        wind=tracks["wind"].fillna(before["wind"] + share * (after["wind"] - before["wind"]))
    )
