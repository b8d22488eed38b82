"""Reading and converting one step at a time, directly or as Dask tasks."""

from collections.abc import Hashable, Mapping
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from tcdetect.calendars import date_text
from tcdetect.errors import BlankStartError, InputError
from tcdetect.fields.artefacts import SHARP, find_artefacts
from tcdetect.fields.formats import reporting_damage
from tcdetect.fields.packing import Packing
from tcdetect.fields.plane_array import PlaneArray
from tcdetect.fields.time.steps import NONE, Steps
from tcdetect.fields.values import bounds_of, clearest, expected_values, hide_fills, to_olr
from tcdetect.fields.variables import Choice
from tcdetect.lattice import OLR_OFFSET
from tcdetect.notices import collected_warnings, warn

# Old ERA5 downloads hold final and preliminary data on this dimension, each missing where the other is not.
VERSION_DIM = "expver"
# Batch scoring knows by this ending which steps to try again.
UNREADABLE = "cannot be read there: the file is damaged."
_STEPS_TRIED = 16

Step = tuple[int, int]  # time and member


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

    def places_along(self, dim: Hashable, records: np.ndarray) -> np.ndarray:
        return np.unravel_index(records, tuple(self._sizes.values()))[list(self._sizes).index(dim)]

    def stored_in_dask(self) -> Any:
        """Axes of record, version and the plane, in chunks of one record."""
        array = self._field.set_dims((*self._sizes, *self._dims)).data
        count = len(self._sizes)
        return array.rechunk((1,) * count + (-1,) * len(self._dims)).reshape(-1, *array.shape[count:])

    def clearest(self, record: int) -> float:
        return clearest(_unpack(self.packing, self.stored(record), np.float32))


# The planes of other files, by their numbers in `Steps.earlier`: each file's planes, and the record there.
OtherPlanes = Mapping[int, tuple[Planes, int]]


def _unpack(packing: Packing, stored: np.ndarray, dtype: type) -> np.ndarray:
    values = packing.unpack(stored[0], dtype)
    for version in stored[1:]:
        np.copyto(values, packing.unpack(version, dtype), where=np.isnan(values))
    return values


class Converter:
    """Makes a step's OLR from its stored planes. It holds no data, so it is cheap to send to workers.

    `reach` is the part of a plane that windows can cover.
    """

    def __init__(
        self, choice: Choice, steps: Steps, packing: Packing, reach: tuple[slice, ...], others: OtherPlanes
    ) -> None:
        self._other_packings = {number: planes.packing for number, (planes, _) in others.items()}
        self._name, self._unit, self.steps, self._packing = choice.source.name, choice.unit, steps, packing
        self._reach, self._bounds = reach, bounds_of(choice.unit, doubtful=choice.known.doubtful)

    def __call__(self, step: Step, stored: np.ndarray, earlier: np.ndarray | None) -> np.ndarray:
        """A step with impossible values is missing, unless it is the only one."""
        try:
            return self.strictly(step, stored, earlier)
        except InputError as error:
            cause = f"has implausible values; {expected_values(self._unit.quantity, self._bounds)}"
            self.lose(step, error, "holds only zeros." if isinstance(error, BlankStartError) else cause)
            return np.full(stored.shape[1:], np.nan, np.float32)

    def lose(self, step: Step, error: InputError, cause: str) -> None:
        if self.steps.record.size == 1:
            raise error
        warn(f"Nothing was scored, since {self._name} {cause}", self._when(step))

    def strictly(self, step: Step, stored: np.ndarray, earlier: np.ndarray | None) -> np.ndarray:
        steps, unit = self.steps, self._unit
        if steps.record[step] == NONE:
            return np.full(stored.shape[1:], np.nan, np.float32)
        if earlier is None or steps.earlier[step] == NONE:
            values = _unpack(self._packing, stored, np.float32)
        else:
            before = self._running(
                step, earlier, self._other_packings.get(steps.earlier[step], self._packing)
            )
            values = self._running(step, stored, self._packing) - steps.share[step] * before
        rate = unit._replace(scale=unit.scale * float(steps.factor[step]))
        olr = to_olr(values, rate, self._bounds, f"{self._name} at {self._when(step)}")
        return self._without_artefacts(step, olr, SHARP)

    def _running(self, step: Step, stored: np.ndarray, packing: Packing) -> np.ndarray:
        """Screened before it is differenced, which would turn a fill into values that look like weather."""
        values = _unpack(packing, stored, np.float64)
        hide_fills(values)
        return self._without_artefacts(step, values, SHARP * clearest(values) / OLR_OFFSET)

    def _without_artefacts(self, step: Step, values: np.ndarray, sharp: float) -> np.ndarray:
        if (artefacts := find_artefacts(values[self._reach], sharp)) is not None:
            values[self._reach][artefacts] = np.nan
            warn(
                f"{self._name} has flat areas or stuck lines that are not weather, such as undeclared fills "
                "or zeroed bytes. They count as missing.",
                self._when(step),
            )
        return values

    def _when(self, step: Step) -> str:
        dates = self.steps.dates
        return f"step {step[0]}" if dates is None else date_text(dates[step[0]])


class StepReader:
    def __init__(self, planes: Planes, converter: Converter, others: OtherPlanes) -> None:
        self._planes, self._converter, self._others = planes, converter, others

    def __call__(self, time: int, member: int = 0) -> np.ndarray:
        try:
            stored = self._stored((time, member))
        except InputError as error:
            self._converter.lose((time, member), error, UNREADABLE)
            return np.full(self._planes.shape, np.nan, np.float32)
        return self._converter((time, member), *stored)

    def check(self) -> None:
        """Raise InputError if the first step is impossible and no other tried is possible: a wrong unit."""
        shape, errors = self._converter.steps.record.shape, []
        tried = np.unique(np.linspace(0, prod(shape) - 1, _STEPS_TRIED).astype(int))
        for step in (divmod(int(index), shape[1]) for index in tried):
            try:
                with collected_warnings():
                    olr = self._converter.strictly(step, *self._stored(step))
            except InputError as error:
                errors.append(error)
            else:
                if not errors or not np.isnan(olr).all():
                    return
        errors = [error for error in errors if not isinstance(error, BlankStartError)] or errors
        if tried.size == prod(shape) or not isinstance(errors[0], BlankStartError):
            raise errors[0]

    def _stored(self, step: Step) -> tuple[np.ndarray, np.ndarray | None]:
        record, earlier = self._converter.steps.record[step], self._converter.steps.earlier[step]
        planes, place = self._others.get(earlier, (self._planes, earlier))
        return self._planes.stored(max(record, 0)), None if earlier == NONE else planes.stored(place)

    def lazy_olr(self, leading: tuple[int, ...]) -> Any:
        """An array that converts a step when it is indexed."""
        return PlaneArray(self, leading, self._planes.shape, np.float32).lazily()


def is_unchanged(olr: xr.Variable) -> bool:
    """Whether its values still come from `lazy_olr`. Any that were loaded may have been changed in place."""
    array = olr._data
    while hasattr(array, "array"):
        array = array.array
    return isinstance(array, PlaneArray)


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
