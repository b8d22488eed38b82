"""A run: tracks, when and where they were looked for, and what made them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tcdetect.area import GLOBE, Area
from tcdetect.batch.folder import OutputFolder
from tcdetect.batch.record import RECORD, TRACKS
from tcdetect.calendars import (
    STAMP_DAY,
    STAMP_MONTH,
    Period,
    days_of,
    months_around,
    span_text,
    stamps,
)
from tcdetect.errors import InputError
from tcdetect.notices import warn
from tcdetect.products.climatology.census import Census, detected_points
from tcdetect.products.climatology.coverage import covered_basins, covered_days, members_in
from tcdetect.products.climatology.exposure import WITHIN_REACH, Exposure
from tcdetect.products.climatology.track_files import TrackFile, read_track_file
from tcdetect.storms.detections import shortest_step_hours
from tcdetect.storms.exports import FILE_NAMES
from tcdetect.storms.link_rules import LinkRules
from tcdetect.tables.ticks import calendar_of
from tcdetect.wording import counted, name_some

# Runs that differ in any of these differ by more than their climate.
MAKING = ("tracker", "model", "link rules", "geography", "averaging")


@dataclass(frozen=True)
class Run:
    name: str
    points: pd.DataFrame
    times: np.ndarray  # stamps
    exposure: Exposure
    area: Area  # outside which nothing counts
    origin: dict[str, str]

    def census(self, exposure: Exposure, times: np.ndarray | None = None) -> Census:
        """On the days and at the places of `exposure`, and from the first to the last of any `times`."""
        times = self.times if times is None else times
        times = times[np.isin(days_of(times), exposure.days)]
        return Census.of(self.name, self.points, times, self.area, exposure)


def read_run(
    name: str,
    path: Path,
    period: Period,
    area: Area | None,
    calendar: str | None = None,
    wind_minutes: int | None = None,
    matters: Period | None = None,
) -> Run:
    """An output folder or a track file. A folder's exports are covered as the folder is.

    A track file may have faults far from the time that `matters`, which by default is the period.
    """
    matters = matters or period
    file = None
    if path.is_dir() or (path.name in FILE_NAMES.values() and (path.parent / RECORD).is_file()):
        folder = OutputFolder(path if path.is_dir() else path.parent)
        if not path.is_dir() and path.name != TRACKS:
            file = read_track_file(path, folder.calendar)
        points = file.points if file else detected_points(folder.tracks())
        times, exposure = _scored(folder, period)
        origin = _origin_of_folder(folder) | (_origin_of_file(file) if file else {})
    else:
        file = read_track_file(path, calendar, wind_minutes, _months_of(matters))
        points, (times, exposure) = file.points, _inferred(file, period, name, matters)
        origin = _origin_of_file(file) | {"calendar": calendar_of(points["time"].to_numpy())}
        origin["coverage"] = f"{', '.join(exposure.basins())} (inferred from its tracks)"
    if area:
        area.require_overlap(exposure.area._replace(south=-90, north=90))
        exposure = exposure.inside(area)
    members = counted(int(exposure.patterns.max()), "member")
    days = counted(len(np.unique(times // STAMP_DAY)), "day")
    origin = {"source": str(path), "period": f"{span_text(times)}: {days}, {members}", **origin}
    return Run(name, points, times, exposure, area or GLOBE, origin)


def _scored(folder: OutputFolder, period: Period) -> tuple[np.ndarray, Exposure]:
    if not all(entry.seconds for entry in folder.record.published):
        raise InputError("It has fields without times, and so no tracks. Score fields that have times.")
    folder.repeat_warnings()
    times, windows = stamps(folder.times()), folder.scored_windows()
    chosen = period.pick(times)
    times, numbers = times[chosen], np.array(windows.numbers)[chosen]
    return times[windows.any_scored(numbers)], Exposure.of(windows.masks, numbers, times)


def _inferred(file: TrackFile, period: Period, name: str, matters: Period) -> tuple[np.ndarray, Exposure]:
    points = file.points
    times = covered_days(points, period, name, matters)
    # The ends of a period are padded with zeros or nines, so a whole month is allowed for.
    if any(np.isfinite(end) and _apart(end, time) for end, time in zip(period, times[[0, -1]], strict=True)):
        warn(f"{name} can tell only of {span_text(times)}, so the rest of the period is left out.")
    exposure = Exposure.throughout(np.unique(days_of(times)), covered_basins(points), members_in(points))
    return times, exposure.inside(WITHIN_REACH) if file.is_own else exposure


def _apart(end: float, time: int) -> bool:
    year, month = divmod(int(end) // STAMP_MONTH, 100)
    return year * 100 + min(max(month, 1), 12) != time // STAMP_MONTH


def _months_of(period: Period) -> tuple[Any, Any] | None:
    if not np.isfinite(period).all():
        return None
    years, months = np.divmod(np.array(period) // STAMP_MONTH, 100)
    return months_around((years.clip(1, 9998) * 100 + months.clip(1, 12)) * STAMP_MONTH)


def _origin_of_folder(folder: OutputFolder) -> dict[str, str]:
    record = folder.record
    inputs = record.published
    hours = sorted({entry.averaging_hours for entry in inputs if entry.averaging_hours is not None})
    read = dict.fromkeys(" in ".join(filter(None, (entry.variable, entry.units))) for entry in inputs)
    step = shortest_step_hours(folder.times())
    origin = {
        "tracker": "tcdetect",
        "model": _model_text(record.settings.model, record.settings.model_fingerprint),
        "link rules": _rules_text((record.link_rules or LinkRules()).for_step(step)),
        "geography": "on" if record.geography else "off",
        "averaging": name_some([f"{length:g} h" if length else "snapshots" for length in hours]),
        "calendar": folder.calendar,
        "inputs": f"{counted(len(inputs), 'input')}: {name_some([entry.path for entry in inputs], 5)}",
        "variable": ", ".join(filter(None, read)),
    }
    return {key: text for key, text in origin.items() if text}


def _origin_of_file(file: TrackFile) -> dict[str, str]:
    if not file.is_own:
        return {"tracker": "not tcdetect", "reading": file.reading}
    attrs: Mapping[Any, Any] = file.attrs
    origin = {"tracker": "tcdetect"}
    if "model_fingerprint" in attrs:
        origin["model"] = _model_text(attrs["model"], attrs["model_fingerprint"])
    if rules := {key: attrs[f"link_{key}"] for key in asdict(LinkRules()) if f"link_{key}" in attrs}:
        origin["link rules"] = _rules_text(LinkRules(**rules).for_step(0))
    return origin


def _model_text(name: str, fingerprint: str) -> str:
    return f"{name} ({fingerprint[:8]})"


def _rules_text(rules: LinkRules) -> str:
    values = asdict(rules)
    # Precursors count for nothing here.
    del values["keep_precursors"]
    return ", ".join(f"{name} {value:g}" for name, value in values.items())
