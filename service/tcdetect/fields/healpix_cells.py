"""Finding a field's HEALPix grid, as easy.gems, CF 1.13 and xdggs describe it."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.fields.source_variable import SourceVariable, number_in, text_of
from tcdetect.fields.time.axes import first_named

HEALPIX = "healpix"

_INDEX_NAMES = ("healpix_index", r"cells?(_ids?|_index)?|i?pix(el)?|values?")
_LEVELS = ("refinement_level", "healpix_level", "level", "zoom")
_ORDERS = {"nest": "nest", "nested": "nest", "ring": "ring"}
# Cells of 0.8 km.
_MAX_NSIDE = 2**13


@dataclass(frozen=True)
class HealpixCells:
    """Finding them reads no values."""

    source: SourceVariable
    dims: tuple[Hashable]
    mapping: xr.Variable
    index: xr.Variable | None

    @classmethod
    def find(cls, source: SourceVariable, time_dims: set[Hashable]) -> "HealpixCells | None":
        """Stores often have a `crs` that no variable names."""
        named = text_of(source.field, "grid_mapping")
        mappings = [source.variables[named]] if named in source.variables else source.variables.values()
        mapping = next(filter(is_healpix, mappings), None)
        dims = [dim for dim in source.field.dims if dim not in time_dims]
        if mapping is None or not dims:
            return None
        dim = max(dims, key=source.field.sizes.__getitem__)
        along = {name: other for name, other in source.companions().items() if other.dims == (dim,)}
        return cls(source, (dim,), mapping, along.get(first_named(along, _INDEX_NAMES) or str(dim)))

    @property
    def are_numbered(self) -> bool:
        return self.index is not None or self._count == 12 * self._nside() ** 2

    def load(self) -> tuple[dict[Hashable, Hashable], dict[str, xr.Variable]]:
        """As `Placement.load`. The whole sphere gets no coordinate, which would be larger than a step."""
        nside, scheme = self._nside(), text_of(self.mapping, "healpix_order")
        scheme = scheme or text_of(self.mapping, "indexing_scheme")
        if (order := _ORDERS.get(scheme.lower())) is None:
            raise InputError(
                f"The HEALPix grid of {self.source.name} has the order {scheme!r}; expected healpix_order or "
                "indexing_scheme to be nested or ring. Correct it, or convert the cells to one of those."
            )
        if not (nside % 1 == 0 and 1 <= nside <= _MAX_NSIDE and (order == "ring" or np.log2(nside) % 1 == 0)):
            raise InputError(
                f"The HEALPix grid of {self.source.name} has an nside of {nside:g}; expected a power of two "
                f"up to {_MAX_NSIDE}. Correct healpix_nside or refinement_level, or use a coarser level."
            )
        mapping = {"grid_mapping_name": HEALPIX, "healpix_nside": int(nside), "healpix_order": order}
        coords = {"crs": xr.Variable((), 0, mapping)}
        if (cells := self._numbers(12 * int(nside) ** 2)) is not None:
            coords["cell"] = xr.Variable("cell", cells, {"standard_name": "healpix_index"})
        return {self.dims[0]: "cell"}, coords

    @property
    def _count(self) -> int:
        return self.source.field.sizes[self.dims[0]]

    def _nside(self) -> float:
        levels = (np.exp2(number_in(self.mapping.attrs, key)) for key in _LEVELS)
        stated = (number_in(self.mapping.attrs, "healpix_nside"), *levels)
        return float(next(filter(np.isfinite, stated), np.sqrt(self._count / 12)))

    def _numbers(self, total: int) -> np.ndarray | None:
        """None for the whole sphere in its order."""
        numbers = None if self.index is None else self.index.values
        if self._count == total and (numbers is None or (numbers[1:] >= numbers[:-1]).all()):
            return None
        if numbers is not None and numbers.dtype.kind in "iuf":
            ordered = np.sort(numbers)
            is_whole = numbers.dtype.kind != "f" or not (numbers % 1).any()
            if is_whole and ordered[0] >= 0 and ordered[-1] < total and (ordered[1:] > ordered[:-1]).all():
                return numbers.astype(np.int64)
        raise InputError(
            f"{self.source.name} has {self._count:,} cells, and its HEALPix grid has {total:,}; expected all "
            "of them, or a coordinate with a distinct number for each, from 0. Correct the crs, or add that."
        )


def is_healpix(mapping: xr.Variable) -> bool:
    return HEALPIX in (text_of(mapping, "grid_mapping_name").lower(), text_of(mapping, "grid_name").lower())
