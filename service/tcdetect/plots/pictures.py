"""From results and a user's choices to a picture on disk."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from tcdetect.area import Area
from tcdetect.batch.windows import ScoredWindows
from tcdetect.calendars import STAMP_MONTH, STAMP_YEAR, Period, days_of, months_around, stamps
from tcdetect.errors import InputError
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect.plots.canvas import MOST_FRAMES, name_input, save_animation, save_figure
from tcdetect.plots.choices import PictureChoices, PictureKind
from tcdetect.plots.counts import counts_figure
from tcdetect.plots.density import density_figure
from tcdetect.plots.scene import scene_figure
from tcdetect.plots.tracks import tracks_figure
from tcdetect.products.climatology.census import (
    Census,
    detected_census,
    observed_census,
    seasons_in,
    shared_times,
)
from tcdetect.products.climatology.exposure import Exposure


class Results(Protocol):
    """What is drawn. Whoever supplies it does any scoring."""

    @property
    def frames(self) -> xr.Dataset | xr.DataArray:
        """Anything with the maps' `time` and `member`, which can be had without scoring."""

    @property
    def maps(self) -> xr.Dataset: ...

    def scored_windows(self) -> ScoredWindows: ...

    def scored_times(self) -> np.ndarray:
        """Those of `scored_windows`, which in a feed go back further than its maps."""

    def tracks(self) -> pd.DataFrame: ...

    def detections(self, maps: xr.Dataset) -> pd.DataFrame:
        """At least those of this step."""

    def steps(self, indices: np.ndarray, member: int) -> Iterator[tuple[xr.Dataset, np.ndarray | None]]:
        """The maps of each of these times, and its OLR on the lattice if that can be had."""


def draw(
    results: Results,
    choices: PictureChoices,
    progress: Callable[[str, int, int], None],
    note: Callable[[str], None],
) -> None:
    """`note` is told how any best tracks were read."""
    if choices.kind == PictureKind.animation:
        save_animation(_frames(results, choices, progress), choices.out, choices.fps)
    elif choices.kind == PictureKind.map:
        save_figure(_map(results, choices), choices.out)
    else:
        figure = _climatology(*take_censuses(results, choices, note), choices)
        save_figure(name_input(figure, results.maps.attrs), choices.out)


def take_censuses(
    results: Results, choices: PictureChoices, note: Callable[[str], None] = lambda _: None
) -> tuple[list[Census], Area]:
    """The detected cyclones, then any observed ones, and the area that they share."""
    all_times, member, chosen_area = (
        _times(results, with_maps=False),
        _member(results, choices),
        _area(choices),
    )
    times = all_times[Period.parse(choices.start, choices.end).pick(all_times)]
    best = _best_tracks(choices.best_tracks, choices.best_years, times, note) if choices.best_tracks else None
    if best and not choices.best_years:
        times = shared_times(times, best)

    windows, tracks = results.scored_windows(), results.tracks()
    numbers = np.array(windows.numbers)[np.isin(all_times, times)]
    if choices.member is not None:
        numbers = numbers[:, [member]]
        tracks = tracks[tracks["member"].astype(str) == choices.member]
    exposure = Exposure.of(windows.masks, numbers, times)
    area = chosen_area or exposure.area
    area.require_overlap(exposure.area)
    exposure = exposure.inside(area)
    times = times[windows.any_scored(numbers) & np.isin(days_of(times), exposure.days)]

    censuses = [detected_census(tracks, times, area, exposure)]
    if best and choices.best_years:
        times = seasons_in(choices.best_years, times, best)
        exposure = exposure.observed_on(np.unique(days_of(times)))
    if best:
        censuses.append(observed_census(best, times, area, exposure.observed(), choices.wind_minutes))
    return censuses, area


def _best_tracks(
    path: Path, years: tuple[int, int] | None, times: np.ndarray, note: Callable[[str], None]
) -> BestTracks:
    ends = np.clip(years, 1, 9999) * STAMP_YEAR + np.array([1, 12]) * STAMP_MONTH if years else times
    table = read_best_tracks(path, months_around(ends))
    note(table.attrs["reading"])
    return BestTracks(table)


def _climatology(censuses: list[Census], area: Area, choices: PictureChoices) -> Figure:
    if choices.kind == PictureKind.tracks:
        return tracks_figure(censuses, area)
    if choices.kind == PictureKind.counts:
        return counts_figure(censuses)
    return density_figure(censuses, area, choices.cell, genesis=choices.kind == PictureKind.genesis)


def _map(results: Results, choices: PictureChoices) -> Figure:
    indices = _indices(results, choices)
    if choices.step >= len(indices):
        raise InputError(f"There is no step {choices.step}; expected ⟦step⟧ from 0 to {len(indices) - 1}.")
    return next(_scenes(results, indices[[choices.step]], choices))


def _frames(
    results: Results, choices: PictureChoices, progress: Callable[[str, int, int], None]
) -> Iterator[Figure]:
    indices = _indices(results, choices)[:: choices.every]
    if len(indices) > MOST_FRAMES:
        raise InputError(
            f"The animation would have {len(indices):,} frames; the limit is {MOST_FRAMES}. Choose a period "
            "with ⟦start⟧ and ⟦end⟧, or skip steps with ⟦every⟧."
        )
    for done, figure in enumerate(_scenes(results, indices, choices)):
        progress("Drawing", done, len(indices))
        yield figure


def _scenes(results: Results, indices: np.ndarray, choices: PictureChoices) -> Iterator[Figure]:
    area = _area(choices)
    for maps, pixels in results.steps(indices, _member(results, choices)):
        remark = "OLR not available" if pixels is None else ""
        yield scene_figure(
            maps, results.detections(maps), pixels, layer=choices.layer.value, area=area, remark=remark
        )


def _indices(results: Results, choices: PictureChoices) -> np.ndarray:
    if choices.start or choices.end:
        return Period.parse(choices.start, choices.end).pick(_times(results))
    return np.arange(results.frames.sizes["time"])


def _times(results: Results, with_maps: bool = True) -> np.ndarray:
    if "time" not in results.frames.coords:
        raise InputError("The input has no times, and so no periods or tracks. Draw its maps, with ⟦step⟧.")
    return stamps(results.frames["time"].to_numpy() if with_maps else results.scored_times())


def _member(results: Results, choices: PictureChoices) -> int:
    names = (
        list(map(str, results.frames["member"].to_numpy().tolist()))
        if "member" in results.frames.dims
        else []
    )
    if choices.member is None:
        return 0
    if choices.member not in names:
        remedy = (
            f"expected one of {', '.join(names)}" if names else "the input is no ensemble, so leave it out"
        )
        raise InputError(f"⟦member⟧ is {choices.member}; {remedy}.")
    return names.index(choices.member)


def _area(choices: PictureChoices) -> Area | None:
    return Area.parse(*choices.area) if choices.area else None
