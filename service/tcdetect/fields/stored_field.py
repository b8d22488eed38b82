"""A file's OLR as its maker stored it: the planes, and where and when each lies."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tcdetect.errors import InputError, TooLargeError
from tcdetect.fields.coordinates import Placement, find_placement
from tcdetect.fields.grid_files import placement_from
from tcdetect.fields.planes import VERSION_DIM, OtherPlanes, Planes
from tcdetect.fields.source_variable import SourceVariable
from tcdetect.fields.time import (
    Baselines,
    find_periods,
    find_records,
    forecast_starts,
    time_dims,
    with_stated_times,
)
from tcdetect.fields.time.periods import Periods
from tcdetect.fields.time.records import Records
from tcdetect.fields.variables import Choice, choose
from tcdetect.read_options import ReadOptions


@dataclass(frozen=True)
class StoredField:
    choice: Choice
    dims: tuple[Hashable, ...]  # the horizontal ones, as an opened field names them
    grid: dict[str, xr.Variable]
    cells: int
    planes: Planes
    records: Records
    periods: Periods
    starts: np.ndarray | None  # of a forecast, for each plane
    nest: Placement | None  # if the grid moves

    @classmethod
    def among(
        cls, sources: list[SourceVariable], options: ReadOptions, max_cells: int, max_steps: int
    ) -> "StoredField":
        choice = choose(sources, options)
        choice = choice._replace(source=with_stated_times(choice.source))
        source, field = choice.source, choice.source.field
        timed = time_dims(source)
        placement = (
            placement_from(Path(options.grid), source, timed)
            if options.grid
            else find_placement(source, timed)
        )
        sizes = {dim: size for dim, size in field.sizes.items() if dim not in (*placement.dims, VERSION_DIM)}
        cells = prod(size for dim, size in field.sizes.items() if dim not in sizes)
        _check_size(source.name, cells, max_cells, "cells in a step", "Cut out a region, or coarsen it.")
        _check_size(source.name, prod(sizes.values()), max_steps, "steps", "Split it by time.")

        renamed, grid = placement.load()
        records = find_records(source, sizes)
        planes = Planes(choice, sizes, tuple(renamed))
        periods = find_periods(
            choice, records, options.accumulation, lambda record: planes.clearest(record) * choice.unit.scale
        )
        starts = forecast_starts(choice, records, periods)
        nest = placement if isinstance(placement, Placement) and placement.moves_along else None
        return cls(choice, tuple(renamed.values()), grid, cells, planes, records, periods, starts, nest)

    def baselines_in(self, previous: Sequence["StoredField"]) -> tuple[Baselines, OtherPlanes]:
        """The planes of earlier files on which this one's running values may build."""
        places = {label: place for place, label in enumerate(self._members)}
        found: list[tuple[int, float, float]] = []
        others: dict[int, tuple[Planes, int]] = {}
        for other in previous:
            self._check_continues(other)
            start, end, members = other.periods.start, other.periods.end, other._members
            is_wanted = end < self.periods.end.min()
            if self.starts is not None and other.starts is not None:
                is_wanted &= np.isin(other.starts, self.starts)
            for record in np.flatnonzero(is_wanted).tolist():
                if (label := members[other.records.member[record]]) in places:
                    others[self.records.time.size + len(found)] = other.planes, record
                    found.append((places[label], start[record], end[record]))
        return Baselines(*zip(*found, strict=True)), others

    @property
    def _members(self) -> list[Any]:
        labels = self.records.member_labels
        return [self.records.first_member] if labels is None else labels.tolist()

    def _check_continues(self, other: "StoredField") -> None:
        same_grid = self.grid.keys() == other.grid.keys() and all(
            coordinate.equals(other.grid[name]) for name, coordinate in self.grid.items()
        )
        if not same_grid or self.choice.unit != other.choice.unit:
            raise InputError(
                f"{self.choice.source.name} runs on from a file with another grid or unit; expected the same "
                "in all of a forecast's files. Score separate forecasts or regions into separate folders."
            )


def _check_size(name: str, count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise TooLargeError(f"{name} has {count:,} {what}; the limit is {limit:,}. {remedy}")
    if not count:
        raise InputError(f"{name} is empty: it has no {what}. Check the selection or download that made it.")
