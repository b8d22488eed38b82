"""Many map files as one lazy dataset. A file is open only while values are read from it."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import numpy as np
import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from tcdetect.area import Area
from tcdetect.fields.formats import netcdf_store, reporting_damage
from tcdetect.lattice import Region

_STEP_DIMS = ("time", "member")
_ABSENT = -1
_KEPT_ENCODING = {"dtype", "_FillValue", "zlib", "complevel", "shuffle"}


@dataclass(frozen=True)
class Shelf:
    """Where each field of the series is stored. The arrays are by time and member."""

    paths: list[Path]
    file: np.ndarray  # its place in `paths`
    step: np.ndarray  # its places within that file
    member: np.ndarray

    @classmethod
    def of(cls, files: Sequence[tuple[Path, np.ndarray, np.ndarray]], shape: tuple[int, int]) -> "Shelf":
        """Each file comes with the places of its times and its members in the series."""
        file, step, member = np.full((3, *shape), _ABSENT, np.int32)
        for number, (_, rows, columns) in enumerate(files):
            fields = np.ix_(rows, columns)
            file[fields] = number
            step[fields], member[fields] = np.indices((len(rows), len(columns)))
        return cls([path for path, *_ in files], file, step, member)

    def chunks(self) -> Iterator[tuple[int, ...]]:
        """Along time and member, such that none lies in two files."""
        for axis, size in enumerate(self.file.shape):
            changes = np.flatnonzero(np.diff(self.file, axis=axis).any(axis=1 - axis)) + 1
            yield tuple(np.diff([0, *changes, size]).tolist())


@dataclass(frozen=True)
class _Layer:
    """One variable of all the files, as an array that Dask can slice."""

    shelf: Shelf
    name: Hashable
    shape: tuple[int, ...]
    dtype: np.dtype
    region: Region | None  # for a map: each file's may be any part of it

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        file, step, member = (of[key[:2]] for of in (self.shelf.file, self.shelf.step, self.shelf.member))
        values = np.full((*file.shape, *self.shape[2:]), np.nan, self.dtype)
        for number in np.unique(file[file != _ABSENT]):
            held = file == number
            steps = step[held]
            stored = self._read(self.shelf.paths[number], slice(steps.min(), steps.max() + 1))
            if stored is not None:
                values[held] = stored[steps - steps.min(), member[held]]
        return values[:, :, *key[2:]]

    def _read(self, path: Path, steps: slice) -> np.ndarray | None:
        # xarray would take ten times as long, to decode every other variable.
        with reporting_damage(path.name), closing(netcdf_store(path)) as store:
            variables = store.ds.variables
            if (variable := variables.get(self.name)) is None:
                return None
            with NETCDF4_PYTHON_LOCK:
                stored = np.ma.filled(variable[steps].astype(self.dtype), np.nan)
                if self.region:
                    stored = self.region.placed(stored, Region.of(variables["lat"][:], variables["lon"][:]))
        return stored.reshape(len(stored), -1, *self.shape[2:])


def lazy_maps(sample: xr.Dataset, shelf: Shelf, region: Region) -> xr.Dataset:
    """Variables like those of `sample`, by time and member, with no coordinates along those two."""
    import dask.array

    if region != Region.of(sample["lat"].to_numpy(), sample["lon"].to_numpy()):
        sample = sample.isel(time=[0]).reindex(lat=region.lat, lon=region.lon)
        sample.attrs["input_south_north_west_east"] = list(Area.seen_by(region.lat, region.lon))
    chunks, variables = tuple(shelf.chunks()), {}
    for name, variable in sample.data_vars.items():
        if "time" not in variable.dims:
            variables[name] = variable.variable.load()
            continue
        others = {dim: size for dim, size in variable.sizes.items() if dim not in _STEP_DIMS}
        layer = _Layer(
            shelf,
            name,
            (*shelf.file.shape, *others.values()),
            variable.dtype,
            region if "lat" in others else None,
        )
        values = dask.array.from_array(
            layer,
            (*chunks, *others.values()),
            name=f"{name}-{uuid4().hex}",
            fancy=False,
            meta=np.empty((0,) * layer.ndim, layer.dtype),
        )
        encoding = {key: variable.encoding[key] for key in variable.encoding.keys() & _KEPT_ENCODING}
        variables[name] = xr.Variable((*_STEP_DIMS, *others), values, variable.attrs, encoding)
    coords = sample.drop_dims(_STEP_DIMS, errors="ignore").coords
    return xr.Dataset(variables, coords, sample.attrs)
