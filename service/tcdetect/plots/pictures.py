"""From a run and a user's choices to a picture on disk."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tcdetect.calendars import STAMP_MONTH, STAMP_YEAR, Period, days_of, months_around
from tcdetect.errors import InputError
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect.plots.area import Area
from tcdetect.plots.census import Census, detected_census, observed_census, seasons_in, shared_times
from tcdetect.plots.choices import Choices, Kind
from tcdetect.plots.counts import counts_figure
from tcdetect.plots.density import density_figure
from tcdetect.plots.exposure import Searched
from tcdetect.plots.picture_files import MOST_FRAMES, save_animation, save_figure
from tcdetect.plots.scene import scene_figure
from tcdetect.plots.subjects import Run
from tcdetect.plots.tracks import tracks_figure
from tcdetect.storms import find_detections


def draw(
    run: Run, choices: Choices, progress: Callable[[str, int, int], None], note: Callable[[str], None]
) -> None:
    """`note` is told how any best tracks were read."""
    if choices.kind == Kind.animation:
        save_animation(_frames(run, choices, progress), choices.out, choices.fps)
    elif choices.kind == Kind.map:
        save_figure(_map(run, choices), choices.out)
    else:
        save_figure(_climatology(*take_censuses(run, choices, note), choices), choices.out)


def take_censuses(
    run: Run, choices: Choices, note: Callable[[str], None] = lambda _: None
) -> tuple[list[Census], Area]:
    """The detected cyclones, then any observed ones, and the area that they share."""
    all_times, member, chosen_area = _times(run), _member(run, choices), _area(choices)
    times = all_times[Period.parse(choices.start, choices.end).pick(all_times)]
    best = _best_tracks(choices.best_tracks, choices.best_years, times, note) if choices.best_tracks else None
    if best and not choices.best_years:
        times = shared_times(times, best)

    maps = run.maps()[["probability", "scored_fraction"]].isel(time=np.isin(all_times, times))
    maps = (maps if run.members else maps.expand_dims("member")).transpose("time", "member", ...)
    tracks = run.tracks()
    if choices.member is not None:
        maps = maps.isel(member=[member])
        tracks = tracks[tracks["member"].astype(str) == str(run.members[member])]
    fraction = maps["scored_fraction"].to_numpy()
    searched = Searched.of(maps["probability"], fraction, times)
    area = chosen_area or searched.area
    area.require_overlap(searched.area)
    searched = searched.inside(area)
    times = times[fraction.any(axis=1) & np.isin(days_of(times), searched.days)]

    censuses = [detected_census(tracks, times, area, searched)]
    if best and choices.best_years:
        times = seasons_in(choices.best_years, times, best)
        searched = searched.observed_on(np.unique(days_of(times)))
    if best:
        censuses.append(observed_census(best, times, area, searched.observed(), choices.wind_minutes))
    return censuses, area


def _best_tracks(
    path: Path, years: tuple[int, int] | None, times: np.ndarray, note: Callable[[str], None]
) -> BestTracks:
    ends = np.clip(years, 1, 9999) * STAMP_YEAR + np.array([1, 12]) * STAMP_MONTH if years else times
    table = read_best_tracks(path, months_around(ends))
    note(table.attrs["reading"])
    return BestTracks(table)


def _climatology(censuses: list[Census], area: Area, choices: Choices) -> Figure:
    if choices.kind == Kind.tracks:
        return tracks_figure(censuses, area)
    if choices.kind == Kind.counts:
        return counts_figure(censuses)
    return density_figure(censuses, area, choices.cell, genesis=choices.kind == Kind.genesis)


def _map(run: Run, choices: Choices) -> Figure:
    indices = _indices(run, choices)
    if choices.step >= len(indices):
        raise InputError(f"There is no step {choices.step}; expected ⟦step⟧ from 0 to {len(indices) - 1}.")
    return next(_scenes(run, indices[[choices.step]], choices))


def _frames(run: Run, choices: Choices, progress: Callable[[str, int, int], None]) -> Iterator[Figure]:
    indices = _indices(run, choices)[:: choices.every]
    if len(indices) > MOST_FRAMES:
        raise InputError(
            f"The animation would have {len(indices):,} frames; the limit is {MOST_FRAMES}. Choose a period "
            "with ⟦start⟧ and ⟦end⟧, or skip steps with ⟦every⟧."
        )
    for done, figure in enumerate(_scenes(run, indices, choices)):
        progress("Drawing", done, len(indices))
        yield figure


def _scenes(run: Run, indices: np.ndarray, choices: Choices) -> Iterator[Figure]:
    area = _area(choices)
    for maps, pixels in run.steps(indices, _member(run, choices)):
        remark = "OLR not available" if pixels is None else ""
        yield scene_figure(
            maps, find_detections(maps), pixels, layer=choices.layer.value, area=area, remark=remark
        )


def _indices(run: Run, choices: Choices) -> np.ndarray:
    if choices.start or choices.end:
        return Period.parse(choices.start, choices.end).pick(_times(run))
    return np.arange(run.step_count)


def _times(run: Run) -> np.ndarray:
    if run.times is None:
        raise InputError("The input has no times, and so no periods or tracks. Draw its maps, with ⟦step⟧.")
    return run.times


def _member(run: Run, choices: Choices) -> int:
    names = list(map(str, run.members))
    if choices.member is None:
        return 0
    if choices.member not in names:
        remedy = (
            f"expected one of {', '.join(names)}" if names else "the input is no ensemble, so leave it out"
        )
        raise InputError(f"⟦member⟧ is {choices.member}; {remedy}.")
    return names.index(choices.member)


def _area(choices: Choices) -> Area | None:
    return Area.parse(*choices.area) if choices.area else None
