"""Stacks of patches that are already on the model's grid: a NetCDF file, or the competition's TIFFs."""

import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.errors import InputError, TooLargeError
from tcdetect.fields.formats import open_sources, reporting_damage
from tcdetect.fields.formats.compression import COMPRESSED_SUFFIXES, inflated
from tcdetect.fields.packing import Packing, unpacked
from tcdetect.fields.source_variable import SourceVariable, text_of
from tcdetect.fields.values import Quantity, Unit, bounds_of, to_olr
from tcdetect.fields.variables import choose
from tcdetect.grades import ten_minute_wind
from tcdetect.lattice import OLR_OFFSET, OLR_SCALE, WINDOW
from tcdetect.notices import warn
from tcdetect.read_options import ReadOptions

MAX_PATCHES = 20_000_000
MAX_PATCH_PIXELS = 1024

_FIELD_DIMS = {"lat", "lon", "latitude", "longitude"}
_KNOTS = ("", "kt", "kts", "kn", "knot", "knots")
_FOLDER_LABELS = {"tc": 1, "nontc": 0}
TIFF_SIGNATURES = (b"II*\0", b"MM\0*")
_TIFF_SUFFIXES = tuple(tiff + more for tiff in (".tif", ".tiff") for more in ("", *COMPRESSED_SUFFIXES))


class Patches(ABC):
    """What `open_patches` gives. `names` are files within a folder, or labels along a stack."""

    names: list[str]
    attrs: Mapping[str, str] = {}  # `input_variable` and `input_units`, as in maps; TIFFs have neither

    @property
    @abstractmethod
    def truth(self) -> pd.DataFrame:
        """A row for each patch, with `label` and the 10-minute `wind` where the input holds them."""

    @property
    def scenes(self) -> pd.DataFrame:
        """A row for each patch, with its `storm_id` and `time` where the input holds them."""
        return pd.DataFrame(index=range(len(self.names)))

    @abstractmethod
    def read(self, part: slice) -> np.ndarray:
        """(patch, y, x) OLR in W m-2, whole."""

    def batches(self, size: int) -> Iterator[np.ndarray]:
        """The central 64×64 of each patch."""
        for start in range(0, len(self.names), size):
            yield central_window(self.read(slice(start, start + size)))


def central_window(images: np.ndarray) -> np.ndarray:
    height, width = images.shape[-2:]
    if min(height, width) < WINDOW:
        raise InputError(f"The patches are {height}×{width} pixels; expected at least {WINDOW}×{WINDOW}.")
    top, left = (height - WINDOW) // 2, (width - WINDOW) // 2
    return images[..., top : top + WINDOW, left : left + WINDOW]


@contextmanager
def open_patches(
    path: str | Path, *, variable: str | None = None, units: str | None = None, max_patches: int = MAX_PATCHES
) -> Iterator[Patches]:
    """Open patches for `Detector.classify`, in a `with` block. They are read a batch at a time.

    Patches are not regridded. They need the model's 0.14° pixels, and at least 64×64 of them.

    Args:
        path: A NetCDF stack (patch, y, x) of OLR or brightness temperature, a float32 TIFF of
            (300 − OLR) / 200, or a folder of such TIFFs. Folders named TC and nonTC label them.
        variable: The stack's variable. By default, the one that is known as OLR.
        units: Its units, where the file's are absent or wrong: "W m-2", "K" or "degC".
        max_patches: The most patches that a stack may hold.

    Yields:
        The patches' names, their OLR in W m-2, and any labels and winds.

    Raises:
        InputError: The path cannot be read, or holds no patches.
        TooLargeError: The stack has too many patches, or they are over 1,024 pixels wide.

    Examples:
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> stack = synthetic_field(south_north_west_east=(13, 21, 130, 138)).to_numpy()
        >>> xr.DataArray(stack, dims=("patch", "y", "x"), name="olr").to_netcdf("patches.nc")
        >>> with open_patches("patches.nc") as patches:
        ...     patches.names, next(patches.batches(3)).shape
        (['0', '1', '2', '3'], (3, 64, 64))
    """
    path = Path(path)
    if (variable or units) and (path.is_dir() or path.name.lower().endswith(_TIFF_SUFFIXES)):
        warn("TIFFs are always read as (300 − OLR) / 200, so ⟦variable⟧ and ⟦units⟧ have no effect.")
    if path.is_dir():
        yield next(open_tiff_parts(path, None))
    elif path.name.lower().endswith(_TIFF_SUFFIXES):
        yield _TiffPatches([path.name], path.parent)
    else:
        sources, close = open_sources(path)
        try:
            yield _NetcdfPatches(sources, path.name, ReadOptions(variable, units), max_patches)
        finally:
            close()


class _NetcdfPatches(Patches):
    def __init__(
        self, sources: list[SourceVariable], name: str, options: ReadOptions, max_patches: int
    ) -> None:
        source, _, self._unit = choose(sources, options)
        self._name, self._field, self._packing = name, source.field, Packing.of(source.field)
        self.attrs = {"input_variable": source.name, "input_units": self._unit.name}
        if self._unit.quantity is Quantity.ENERGY:
            raise InputError(f"{name} holds sums in J m-2; expected patches in W m-2 or K. Convert them.")
        self._stack, *self._plane = _axes(source.field, name)
        count = source.field.sizes.get(self._stack, 1)
        if not count:
            raise InputError(f"{name} holds no patches.")
        if count > max_patches:
            raise TooLargeError(f"{name} has {count:,} patches; the limit is {max_patches:,}. Split it.")

        beside = {
            key.lower(): other for key, other in source.variables.items() if other.dims == (self._stack,)
        }
        labelled = beside.get(str(self._stack).lower())
        self.names = [str(name) for name in (range(count) if labelled is None else labelled.to_numpy())]
        self._stored_truth = {key: beside[key].compute() for key in ("label", "wind") if key in beside}
        self._stored_scenes = {key: beside[key].compute() for key in ("storm_id", "time") if key in beside}

    @cached_property
    def scenes(self) -> pd.DataFrame:
        stored = xr.Dataset(self._stored_scenes)
        # Times that give no dates stay numbers, and only the scores along tracks need them.
        with suppress(ValueError, OverflowError):
            stored = xr.decode_cf(stored)
        columns = {key: stored[key].to_numpy() for key in self._stored_scenes}
        return pd.DataFrame(columns, index=range(len(self.names)))

    # Checked only on use, since classifying needs no truth.
    @cached_property
    def truth(self) -> pd.DataFrame:
        readers = {"label": _labels, "wind": _ten_minute_knots}
        columns = {key: readers[key](stored, self._name) for key, stored in self._stored_truth.items()}
        return pd.DataFrame(columns, index=range(len(self.names)))

    def read(self, part: slice) -> np.ndarray:
        stored = self._field.isel({self._stack: part}, missing_dims="ignore")
        values = stored.compute().set_dims((self._stack, *self._plane)).to_numpy()
        return _checked(self._packing.unpack(values, np.float32), self._unit, self._name)


def _axes(field: xr.Variable, name: str) -> list[Hashable]:
    """The dimensions of the stack, the rows and the columns."""
    dims, lowered = list(field.dims), {str(dim).lower(): dim for dim in field.dims}
    if _FIELD_DIMS & set(lowered) or len(dims) not in (2, 3):
        raise InputError(
            f"{name} has the dimensions {', '.join(map(str, dims))}; expected patches as (patch, y, x). "
            "For a field, use `score` or /v1/detect, or give ⟦tracks⟧."
        )
    if {"y", "x"} <= set(lowered):
        plane = [lowered["y"], lowered["x"]]
    else:
        plane = dims[:2] if field.shape[0] == field.shape[1] != field.shape[-1] else dims[-2:]
    if max(field.sizes[dim] for dim in plane) > MAX_PATCH_PIXELS:
        raise TooLargeError(f"The patches in {name} are wider than {MAX_PATCH_PIXELS} pixels. Crop them.")
    return [next((dim for dim in dims if dim not in plane), "patch"), *plane]


def _labels(label: xr.Variable, name: str) -> np.ndarray:
    labels = unpacked(label) if label.dtype.kind in "biuf" else label.to_numpy()
    if (others := labels[~(pd.isna(labels) | np.isin(labels, (0, 1)))]).size:
        raise InputError(
            f"{name} has the label {others[0]}; expected 0 or 1. Convert the labels, or give ⟦labels⟧."
        )
    return labels


def _ten_minute_knots(wind: xr.Variable, name: str) -> np.ndarray:
    unit = text_of(wind, "units").lower()
    if unit not in _KNOTS:
        raise InputError(f"The wind in {name} is in '{unit}'; expected knots. Convert it.")
    knots = unpacked(wind)
    # Agencies write -99, -999 or -1 for an unknown wind.
    return ten_minute_wind(np.where(knots >= 0, knots, np.nan), int(wind.attrs.get("averaging_minutes", 10)))


def _checked(values: np.ndarray, unit: Unit, what: str) -> np.ndarray:
    bounds = bounds_of(unit)
    # A patch may lie wholly under cloud.
    return to_olr(np.ascontiguousarray(values), unit, bounds._replace(clear_low=bounds.low), what)


def open_tiff_parts(root: Path, size: int | None) -> Iterator[Patches]:
    """A folder's TIFFs, `size` at a time, so that not even their names are all in memory."""
    names = _tiff_names(root, "")
    part = sorted(islice(names, size))
    if not part:
        raise InputError(f"{root} holds no TIFF files; expected folders such as TC/ and nonTC/.")
    while part:
        yield _TiffPatches(part, root)
        part = sorted(islice(names, size))


def _tiff_names(root: Path, within: str) -> Iterator[str]:
    """As text, since millions of Path objects would take gigabytes. os.walk would list a folder whole."""
    with reporting_damage(str(root / within)), os.scandir(root / within) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _tiff_names(root, f"{within}{entry.name}/")
            elif entry.name[0] != "." and entry.name.lower().endswith(_TIFF_SUFFIXES):
                yield within + entry.name


class _TiffPatches(Patches):
    def __init__(self, names: list[str], root: Path) -> None:
        # Callers may replace `names` with what users typed, so paths never come from it.
        self.names, self._files, self._root = names, names, root

    @cached_property
    def truth(self) -> pd.DataFrame:
        labels = [
            _FOLDER_LABELS.get(f"{self._root.name}/{name}".split("/")[-2].lower()) for name in self._files
        ]
        return pd.DataFrame({} if None in labels else {"label": labels}, index=range(len(labels)))

    def read(self, part: slice) -> np.ndarray:
        return np.stack([central_window(_read_tiff(self._root / name)) for name in self._files[part]])


def _read_tiff(path: Path) -> np.ndarray:
    from PIL import Image

    content = inflated(path) if path.suffix.lower() in COMPRESSED_SUFFIXES else nullcontext(path)
    try:
        with content as plain, Image.open(plain, formats=["TIFF"]) as image:
            if image.mode != "F":
                raise InputError(f"{path} has {image.mode} pixels; expected float32 (300 − OLR) / 200.")
            olr = OLR_OFFSET - OLR_SCALE * np.asarray(image)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable TIFF file: {error}") from error
    if (olr < 0).any() and np.nanmedian(olr) < 0:
        raise InputError(f"{path} is not scaled; expected (300 − OLR) / 200, from about 0 to 1.")
    return _checked(olr, Unit(Quantity.FLUX), str(path))
