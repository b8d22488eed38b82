"""Which windows of each field were scored, in a form that is small enough for a folder's record."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import BaseModel, model_validator

from tcdetect.lattice import GLOBAL_COLUMNS, MAX_LATITUDE, STRIDE_DEGREES, Region

EQUATOR_ROW = round(MAX_LATITUDE / STRIDE_DEGREES)
# A mask's rows run from the south, and its columns east from the prime meridian.
MASK_SHAPE = (2 * EQUATOR_ROW + 1, GLOBAL_COLUMNS)
WHOLE_MASK = Region(-EQUATOR_ROW, MASK_SHAPE[0], 0, MASK_SHAPE[1])
# A coordinate of maps, with each field's packed mask.
SCORED_MASKS = "scored_masks"

_FIELDS_IN_MEMORY = 1024


class ScoredWindows(BaseModel):
    """Most fields share one mask, so each is kept once."""

    region: Region  # of the maps
    masks: list[str]  # which `unpacked` reads
    numbers: list[list[int]]  # each field's place in `masks`, by time and member

    @model_validator(mode="after")
    def _check_numbers(self) -> "ScoredWindows":
        if not set().union(*self.numbers) <= set(range(len(self.masks))):
            raise ValueError("a field has no mask")
        return self

    @classmethod
    def of(cls, probability: xr.DataArray) -> "ScoredWindows":
        """`probability` is a map variable, which is read a block at a time."""
        rows, columns = (
            np.rint(probability[axis].to_numpy() / STRIDE_DEGREES).astype(int) for axis in ("lat", "lon")
        )
        size = max(_FIELDS_IN_MEMORY // probability.sizes.get("member", 1), 1)
        found: dict[bytes, int] = {}
        numbers = []
        for first in range(0, probability.sizes["time"], size):
            block = np.isfinite(probability.variable[first : first + size].to_numpy())
            for fields in block.reshape(len(block), -1, len(rows) * len(columns)):
                numbers.append([found.setdefault(field.tobytes(), len(found)) for field in fields])
        region = Region(int(rows[0]), len(rows), int(columns[0]), len(columns))
        masks = [packed(np.frombuffer(content, bool).reshape(len(rows), -1), region) for content in found]
        return cls(region=region, masks=masks, numbers=numbers)

    @classmethod
    def around(cls, lat: np.ndarray, lon: np.ndarray) -> "ScoredWindows":
        """No fields, and two masks: the empty one, and the smallest rectangle that holds these places."""
        rows = np.rint(lat / STRIDE_DEGREES).astype(int).clip(-EQUATOR_ROW, EQUATOR_ROW)
        columns = np.unique(np.rint(lon / STRIDE_DEGREES).astype(int) % GLOBAL_COLUMNS)
        gaps = np.diff(columns, prepend=columns[-1] - GLOBAL_COLUMNS)
        west, width = int(columns[gaps.argmax()]), int(GLOBAL_COLUMNS - gaps.max()) + 1
        region = Region(int(rows.min()), int(np.ptp(rows)) + 1, west, width)
        return cls(region=region, masks=["", packed(True, region)], numbers=[])

    @classmethod
    def joined(cls, parts: Sequence["ScoredWindows"]) -> "ScoredWindows":
        """One after another in time."""
        found: dict[str, int] = {}
        numbers = []
        for part in parts:
            places = np.array([found.setdefault(mask, len(found)) for mask in part.masks])
            numbers += places[part.numbers].tolist()
        return cls(region=Region.around(part.region for part in parts), masks=list(found), numbers=numbers)

    def any_scored(self, numbers: np.ndarray) -> np.ndarray:
        """For some of its `numbers`, whether each time has a scored window."""
        return np.array(list(map(bool, self.masks)))[numbers].any(axis=1)


def packed(windows: np.ndarray | bool, region: Region) -> str:
    """The bits of a mask, deflated and in base 64. Empty if no window was scored."""
    mask = np.zeros(MASK_SHAPE, bool)
    rows = EQUATOR_ROW + region.first_row + np.arange(region.rows)
    mask[np.ix_(rows, (region.first_column + np.arange(region.columns)) % GLOBAL_COLUMNS)] = windows
    return b64encode(zlib.compress(np.packbits(mask).tobytes())).decode() if mask.any() else ""


def unpacked(text: str) -> np.ndarray:
    if not text:
        return np.zeros(MASK_SHAPE, bool)
    return np.unpackbits(np.frombuffer(zlib.decompress(b64decode(text)), np.uint8)).reshape(MASK_SHAPE) > 0


def were_scored(masks: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Whether each of some windows, given by its centre in degrees, is in its own packed mask."""
    rows, columns = (np.rint(degrees / STRIDE_DEGREES).astype(int) for degrees in (lat, lon))
    scored = np.zeros(rows.shape, bool)
    for mask, held in pd.Series(masks).groupby(masks).indices.items():
        scored[held] = unpacked(mask)[EQUATOR_ROW + rows[held], columns[held] % GLOBAL_COLUMNS]
    return scored


def scored_cells(maps: xr.Dataset) -> xr.DataArray:
    """Where `probability` is not missing. Maps with `SCORED_MASKS` need not be read for it."""
    if SCORED_MASKS not in maps.coords:
        return maps["probability"].notnull()
    masks, region = maps[SCORED_MASKS], Region.of(maps["lat"].to_numpy(), maps["lon"].to_numpy())
    numbers, distinct = pd.factorize(masks.to_numpy().ravel())
    planes = np.array([region.placed(unpacked(mask), WHOLE_MASK) for mask in distinct], bool)
    shape = (*masks.shape, region.rows, region.columns)
    return xr.DataArray(planes[numbers].reshape(shape), dims=(*masks.dims, "lat", "lon"))
