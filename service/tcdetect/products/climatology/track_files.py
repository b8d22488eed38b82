"""Any track file as points with a grade: tcdetect's own formats, and all that best tracks come in."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tcdetect.calendars import REAL_CALENDAR, STAMP_DAY, YEAR_IN_DAYS, from_seconds, to_seconds
from tcdetect.errors import InputError
from tcdetect.evaluation.best_tracks import read_best_tracks
from tcdetect.fields.formats import netcdf_dataset, reporting_damage
from tcdetect.fields.formats.registry import NETCDF
from tcdetect.grades import is_cyclone, one_minute_wind
from tcdetect.notices import collected_warnings
from tcdetect.outputs import STAGES
from tcdetect.products.climatology.census import detected_points, observed_points
from tcdetect.storms import read_detections
from tcdetect.tables.sheet import open_text
from tcdetect.tables.ticks import calendar_of
from tcdetect.wording import counted

_LINES_TO_TELL = 100
_OWN_CSV = r"(?is)cyclone.probability|\bstage\b.*[,;\t][ \"]*(cyclone|precursor)[ \"]*[,;\t\n]"
_OWN_STITCHNODES = "track_id, year, month, day, hour, i, j, lon, lat, stage"
_LONG_MONTHS = (1, 3, 5, 7, 8, 10, 12)


@dataclass(frozen=True)
class TrackFile:
    points: pd.DataFrame  # as a `Census` takes them
    is_own: bool
    reading: str = ""  # what was stated or assumed
    attrs: Mapping[Any, Any] = field(default_factory=dict)  # those of tcdetect's NetCDF


def read_track_file(
    path: Path, calendar: str | None, wind_minutes: int | None = None, period: tuple[Any, Any] | None = None
) -> TrackFile:
    """Without a stated or given calendar, it is the real one unless the dates show months of 30 days."""
    if calendar:
        return _read(path, calendar, wind_minutes, period)
    try:
        found = _read(path, REAL_CALENDAR, wind_minutes, period)
    except InputError as error:
        # Only a 30 February, or a 29th in a common year, can be read this way and not the other.
        with suppress(InputError):
            return _read(path, "360_day", wind_minutes, period)
        raise error from None
    if calendar_of(found.points["time"].to_numpy()) == REAL_CALENDAR and _skips_31sts(found.points):
        with collected_warnings():
            return _read(path, "360_day", wind_minutes, period)
    return found


def _skips_31sts(points: pd.DataFrame) -> bool:
    """Whether there is none, and several tracks step over one."""
    month, day = np.divmod(points["stamp"].to_numpy() // STAMP_DAY % YEAR_IN_DAYS, 100)
    goes_on = (points["track_id"] == points["track_id"].shift(-1)).to_numpy(bool)
    skips = goes_on & np.isin(month, _LONG_MONTHS) & (day == 30) & (np.roll(day, -1) == 1)
    return bool(skips.sum() > 1 and not (day == 31).any())


def _read(
    path: Path, calendar: str, wind_minutes: int | None, period: tuple[Any, Any] | None = None
) -> TrackFile:
    tracks, attrs = _own_tracks(path, calendar)
    if tracks is not None:
        if "track_id" not in tracks or tracks.empty:
            raise InputError(
                f"{path.name} has no tracks; expected rows with a track_id. Link detections with `tcdetect "
                "track`, or give their output folder."
            )
        return TrackFile(detected_points(tracks), True, attrs=attrs)
    fixes = read_best_tracks(path, period, calendar, members=True)
    if fixes["wind"].isna().all():
        raise InputError(f"{path.name} has no winds; expected them, to tell which tracks are cyclones.")
    minutes, reading = wind_minutes or fixes.attrs["wind_minutes"], fixes.attrs["reading"]
    reading += " Its winds are taken as 1-minute means." * (minutes not in (1, 10))
    fixes["is_cyclone"] = is_cyclone(fixes["wind"], fixes["status"])
    if not (reach := fixes.groupby("track_id")["is_cyclone"].any()).all():
        reading += f" Of its {counted(len(reach), 'track')}, {reach.sum():,} are ever tropical with 34 kt."
    minutes = 10 if minutes == 10 else 1
    points = observed_points(fixes, minutes).assign(wind=one_minute_wind(fixes["wind"], minutes))
    return TrackFile(points, False, reading.strip())


def _own_tracks(path: Path, calendar: str) -> tuple[pd.DataFrame | None, Mapping[Any, Any]]:
    """Their stages say what is a cyclone, and those of a bundle without winds have none."""
    with open_text(path) as file:
        if NETCDF.starts(file.buffer.peek(4)[:4]):  # type: ignore[attr-defined]
            return _own_netcdf(path)
        head = "".join(islice(file, _LINES_TO_TELL))
    if head.lstrip().startswith("{"):
        raise InputError(
            f"{path.name} is JSON; expected tracks as CSV, NetCDF or a tracker's text. Export those."
        )
    if head.startswith(_OWN_STITCHNODES):
        return _own_stitchnodes(path, calendar), {}
    return read_detections(path, calendar) if re.search(_OWN_CSV, head) else None, {}


def _own_netcdf(path: Path) -> tuple[pd.DataFrame | None, Mapping[Any, Any]]:
    with reporting_damage(path.name), netcdf_dataset(path) as file:
        if not (str(file.attrs.get("source")).startswith("tcdetect") and "row_size" in file):
            return None, {}
        names = [name for name in ("lat", "lon", "wind", "grade", "member") if name in file]
        tracks = pd.DataFrame({name: file[name].to_numpy() for name in names}).assign(
            track_id=np.repeat(file["track_id"].to_numpy(), file["row_size"].to_numpy()),
            time=from_seconds(file["time"].to_numpy(), file["time"].attrs["calendar"]),
            stage=np.take(STAGES, file["stage"].to_numpy()),
        )
        return tracks, file.attrs


def _own_stitchnodes(path: Path, calendar: str) -> pd.DataFrame:
    """Unlike those of TempestExtremes, its winds are in knots."""
    with reporting_damage(path.name):
        tracks = pd.read_csv(path, skipinitialspace=True)
        parts = tracks.reindex(columns=["year", "month", "day", "hour", "minute"], fill_value=0).astype(int)
        digits = (parts @ [10**8, 10**6, 10**4, 100, 1]).astype(str).str.zfill(12)
        tracks["stage"] = np.take(STAGES, tracks["stage"])
    return tracks.assign(time=from_seconds(*to_seconds(digits, calendar)))
