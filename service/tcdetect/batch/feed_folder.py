"""A feed read as an output folder. It may be written meanwhile, and its frames need not share a region."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial, reduce
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from tcdetect.batch.feed_store import transaction
from tcdetect.batch.inputs import signature
from tcdetect.batch.parts import require_map
from tcdetect.batch.record import MAPS, WORK, InputEntry
from tcdetect.batch.windows import WHOLE_MASK, ScoredWindows, packed, unpacked
from tcdetect.calendars import from_seconds
from tcdetect.errors import InputError
from tcdetect.fields.formats.damage import reporting_damage
from tcdetect.files import netcdf_name
from tcdetect.lattice import STRIDE_DEGREES, Region
from tcdetect.outputs import ATTRIBUTES
from tcdetect.storms import read_detections


class FeedFolder:
    """A feed at this moment. Its frames and tables go back to its start, and its maps less far."""

    def __init__(self, path: Path, calendar: str) -> None:
        self._path, self._calendar = path, calendar
        with transaction(path / WORK) as store:
            self._frames = list(store.frames())
        self._mapped = [(second, name, origin) for second, name, origin in self._frames if name]

    def entries(self) -> list[InputEntry]:
        """One for each frame."""
        return [
            InputEntry(
                path=Path(origin.path),
                signature=origin.signature,
                steps=1,
                seconds=[second],
                calendar=self._calendar,
                members=None,
                pixels=prod(origin.region.pixel_shape),
                cells=0,
                steps_per_map=1,
                variable=origin.variable,
                units=origin.units,
                work="",
                maps=[name] if name else [],
                map_bytes=[0],
                scored_fraction=[origin.scored_fraction],
                warnings={sentence: [] for sentence in origin.warnings if name},
            )
            for second, name, origin in self._frames
        ]

    def scored_windows(self) -> ScoredWindows:
        """For each time, what any of its frames scored."""
        region, by_time = _around([origin.region for *_, origin in self._frames]), defaultdict(set)
        for second, _, origin in self._frames:
            by_time[second].add(origin.mask)
        found: dict[frozenset[str], int] = {}
        numbers = [[found.setdefault(frozenset(masks), len(found))] for masks in by_time.values()]
        masks = [packed(np.any(list(map(unpacked, each)), axis=0), WHOLE_MASK) for each in found]
        return ScoredWindows(region=region, masks=masks, numbers=numbers)

    def table(self, name: str) -> pd.DataFrame:
        """By track and time. It is read from the database, as the file may be in the middle of a line."""
        with tempfile.TemporaryDirectory() as folder:
            with transaction(self._path / WORK) as store:
                Path(folder, name).write_bytes(store.lines(name)[1])
            table = read_detections(Path(folder, name), self._calendar)
        keys = [key for key in ("track_id", "time") if key in table]
        return table.sort_values(keys, kind="stable", ignore_index=True)

    def check_input(self, second: int | None) -> None:
        """Raise InputError unless one file still holds all the OLR of this time's map."""
        origins = [origin for at, _, origin in self._mapped if second in (None, at)]
        if not origins:
            raise InputError(f"The feed {self._path} no longer has a map of that time.")
        if second is not None and [origin.region for origin in origins] != [self._region]:
            raise InputError(f"The maps of {self._path} are joined from files of different regions.")
        if not Path(origins[0].path).exists() or signature(Path(origins[0].path)) != origins[0].signature:
            raise InputError(f"A feed keeps no OLR, and {origins[0].path} is gone or has changed.")

    def maps(self) -> xr.Dataset:
        """As Dask arrays, on a region that holds all frames. Of two at one time, the first to come counts."""
        by_time: dict[int, list[Path]] = defaultdict(list)
        for second, name, _ in self._mapped:
            by_time[second].append(self._path / MAPS / name)
        region = self._region
        pattern = _placed(by_time[max(by_time)][0], region)
        # Imported late, since it takes longer than scoring a region.
        import dask.array

        join = dask.delayed(partial(_joined, region=region, pattern=pattern))
        steps = [join(paths) for paths in by_time.values()]

        def series(name: str, layer: xr.DataArray) -> xr.Variable:
            planes = [dask.array.from_delayed(step[name], layer.shape, layer.dtype) for step in steps]
            return xr.Variable(("time", *layer.dims), dask.array.stack(planes), layer.attrs)

        times = ("time", from_seconds(list(by_time), self._calendar), ATTRIBUTES["time"])
        layers = {name: series(str(name), layer) for name, layer in pattern.items()}
        maps = xr.Dataset(layers, {"time": times, **pattern.coords}, pattern.attrs)
        for name in ("variable", "units"):
            found = dict.fromkeys(getattr(origin, name) for *_, origin in self._mapped)
            maps.attrs[f"input_{name}"] = " or ".join(found)
        return maps.assign_attrs(input=self._path.resolve().name)

    @cached_property
    def _region(self) -> Region:
        return _around([origin.region for *_, origin in self._mapped])


def _around(regions: Sequence[Region]) -> Region:
    if not regions:
        raise InputError("The feed has no frames yet. Add a file to it.")
    return Region.around(regions)


def _placed(path: Path, region: Region) -> xr.Dataset:
    require_map(path)
    # NetCDF is not safe between Dask's threads, and xarray locks values but not attributes.
    with reporting_damage(path.name), netcdf_name(path) as name, NETCDF4_PYTHON_LOCK:
        stored = xr.load_dataset(name, engine="netcdf4", lock=False, decode_times=False)
    maps = stored.isel(time=0, drop=True)
    west = region.first_column * STRIDE_DEGREES
    lon = maps["lon"].copy(data=(maps["lon"].to_numpy() - west) % 360 + west)
    return maps.assign_coords(lon=lon.variable).reindex(lat=region.lat, lon=region.lon)


def _joined(paths: list[Path], region: Region, pattern: xr.Dataset) -> dict[str, np.ndarray]:
    """A map that has passed its retention since the folder was opened is missing."""
    found = []
    for path in paths:
        try:
            found.append(_placed(path, region))
        except InputError:
            if path.exists():
                raise
    maps = reduce(xr.Dataset.combine_first, found) if found else xr.full_like(pattern, np.nan)
    share = max((each["scored_fraction"].item() for each in found), default=0)
    return {str(name): layer.to_numpy() for name, layer in maps.items()} | {
        "scored_fraction": np.array(share, np.float32)
    }
