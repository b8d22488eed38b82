"""Reading and converting one step at a time, directly or as Dask tasks."""

from collections.abc import Hashable
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from tcdetect.fields import emission
from tcdetect.fields.choosing import Choice
from tcdetect.fields.formats import reporting_damage
from tcdetect.fields.lazy import PlaneArray
from tcdetect.fields.packing import Packing
from tcdetect.fields.timing.steps import NONE, Steps
from tcdetect.fields.units import Quantity

# Old ERA5 downloads hold final and preliminary data on this dimension, each missing where the other is not.
VERSION_DIM = "expver"


class Planes:
    """A variable as a list of horizontal planes. A stored plane has a first axis of versions."""

    def __init__(self, choice: Choice, sizes: dict[Hashable, int], horizontal: tuple[Hashable, ...]) -> None:
        self._name, self._field, self._sizes = choice.source.name, choice.source.field, sizes
        self._dims = (VERSION_DIM, *horizontal)
        self.shape = tuple(self._field.sizes[dim] for dim in horizontal)
        self.packing = Packing.of(self._field)

    def stored(self, record: int) -> np.ndarray:
        index = np.unravel_index(record, tuple(self._sizes.values())) if self._sizes else ()
        plane = self._field.isel(dict(zip(self._sizes, map(int, index), strict=True)))
        with reporting_damage(self._name):
            # Loaded first, because xarray transposes a lazy array with an index for every value.
            plane = xr.Variable(plane.dims, plane.values)
        return plane.set_dims(self._dims).values

    def stored_in_dask(self) -> Any:
        """Axes of record, version and the plane, in chunks of one record."""
        array = self._field.set_dims((*self._sizes, *self._dims)).data
        count = len(self._sizes)
        return array.rechunk((1,) * count + (-1,) * len(self._dims)).reshape(-1, *array.shape[count:])

    def clearest(self, record: int) -> float:
        return emission.clearest(_unpack(self.packing, self.stored(record), np.float32))


def _unpack(packing: Packing, stored: np.ndarray, dtype: type) -> np.ndarray:
    values = packing.unpack(stored[0], dtype)
    for version in stored[1:]:
        np.copyto(values, packing.unpack(version, dtype), where=np.isnan(values))
    return values


class Converter:
    """Makes a step's OLR from its stored planes. It holds no data, so it is cheap to send to workers."""

    def __init__(self, choice: Choice, steps: Steps, packing: Packing) -> None:
        self._name, self._unit, self.steps, self._packing = choice.source.name, choice.unit, steps, packing
        self._bounds = emission.FLUX
        if choice.unit.quantity is Quantity.TEMPERATURE:
            self._bounds = emission.PROVEN_WINDOW if choice.known.doubtful else emission.TEMPERATURE

    def __call__(self, step: tuple[int, int], stored: np.ndarray, earlier: np.ndarray | None) -> np.ndarray:
        steps, unit = self.steps, self._unit
        if steps.record[step] == NONE:
            return np.full(stored.shape[1:], np.nan, np.float32)
        if earlier is None or steps.earlier[step] == NONE:
            values = _unpack(self._packing, stored, np.float32)
        else:
            values = _unpack(self._packing, stored, np.float64)
            values -= steps.share[step] * _unpack(self._packing, earlier, np.float64)
        # WRF and ICON write their first step before they have computed any radiation.
        if step[0] == 0 and len(steps.record) > 1 and not values.flat[0] and not values.any():
            return np.full(values.shape, np.nan, np.float32)
        when = f"step {step[0]}" if steps.dates is None else str(steps.dates[step[0]])[:19]
        scale = unit.scale * float(steps.factor[step])
        return emission.to_olr(
            values, unit.quantity, scale, unit.offset, self._bounds, f"{self._name} at {when}"
        )


class _StepReader:
    def __init__(self, planes: Planes, converter: Converter) -> None:
        self._planes, self._converter = planes, converter

    def __call__(self, time: int, member: int = 0) -> np.ndarray:
        record, earlier = (
            array[time, member] for array in (self._converter.steps.record, self._converter.steps.earlier)
        )
        before = None if earlier == NONE else self._planes.stored(earlier)
        return self._converter((time, member), self._planes.stored(max(record, 0)), before)


def lazy_olr(planes: Planes, converter: Converter, leading: tuple[int, ...]) -> Any:
    """An array that converts a step when it is indexed."""
    return PlaneArray(_StepReader(planes, converter), leading, planes.shape, np.float32).lazily()


def dask_olr(planes: Planes, converter: Converter, leading: tuple[int, ...]) -> Any:
    """A Dask array with one task for each step."""
    import dask.array
    from dask.base import tokenize
    from dask.delayed import delayed

    stored, steps = planes.stored_in_dask(), converter.steps
    wanted = (steps.record, steps.earlier) if steps.differenced else (steps.record,)
    olr = dask.array.map_blocks(
        _convert_block,
        *(stored[records.ravel().clip(0)].rechunk({0: 1}) for records in wanted),
        converter=delayed(converter, name=f"converter-{tokenize(converter)}", traverse=False),
        chunks=((1,) * prod(leading), (1,), *stored.chunks[2:]),
        meta=np.empty((0,) * stored.ndim, np.float32),
    )
    return olr[:, 0].reshape(*leading, *planes.shape)


def _convert_block(
    stored: np.ndarray,
    earlier: np.ndarray | None = None,
    *,
    converter: Converter,
    block_id: tuple[int, ...] = (),
) -> np.ndarray:
    step = divmod(block_id[0], converter.steps.record.shape[1])
    return converter(step, stored[0], None if earlier is None else earlier[0])[None, None]
