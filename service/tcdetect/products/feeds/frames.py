"""From a field to frames: all that a feed keeps of each time, ready to pass between processes."""

import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import minimum_filter

from tcdetect.batch.feed_store import FrameOrigin
from tcdetect.batch.windows import packed
from tcdetect.calendars import to_seconds
from tcdetect.errors import InputError
from tcdetect.inference.maps import write_maps
from tcdetect.lattice import GLOBAL_COLUMNS, STRIDE_DEGREES, Region
from tcdetect.outputs import MEASURES, NEEDED_COLUMNS
from tcdetect.storms.detections import find_peaks


@dataclass(frozen=True)
class Frame:
    second: int  # since 1970
    calendar: str
    digest: str  # the same weather has the same, however it is stored
    origin: FrameOrigin
    peaks: pd.DataFrame
    in_view: np.ndarray  # the cells in which a storm would be found: scored, like all around them
    netcdf: bytes  # its maps

    def view_of(self, lat: float, lon: float) -> bool | None:
        """Whether a storm there would be found. None outside the frame's region."""
        region = self.origin.region
        row = round(lat / STRIDE_DEGREES) - region.first_row
        column = (round(lon / STRIDE_DEGREES) - region.first_column) % GLOBAL_COLUMNS
        return bool(self.in_view[row, column]) if 0 <= row < region.rows and column < region.columns else None


def in_time_order(olr: xr.DataArray) -> xr.DataArray:
    """Raise InputError unless a feed can take the field."""
    name = olr.attrs.get("source") or "The field"
    if "time" not in olr.coords:
        raise InputError(f"{name} has no time, which a feed needs to follow storms. Give it a time axis.")
    if olr.sizes.get("member", 1) > 1:
        raise InputError(f"{name} holds an ensemble; a feed follows one series. Send one member.")
    olr = olr.isel(member=0, drop=True, missing_dims="ignore")
    return olr if olr.indexes["time"].is_monotonic_increasing else olr.sortby("time")


def frames_of(
    maps: xr.Dataset, path: str, signature: str, warnings: list[str], scratch: Path | None = None
) -> Iterator[Frame]:
    """One for each time at which any window was scored. `path` and `signature` are the input's."""
    seconds, calendar = to_seconds(maps["time"].to_numpy())
    region = Region.of(maps["lat"].to_numpy(), maps["lon"].to_numpy())
    variable, units = maps.attrs["input_variable"], maps.attrs["input_units"]
    edges = ["constant", "wrap" if region.periodic else "constant"]
    for index in np.flatnonzero(maps["scored_fraction"]):
        step = maps.isel(time=[index])
        probability, peaks = step["probability"].to_numpy()[0], find_peaks(step)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            write_maps(step, Path(folder, "maps.nc"), durable=False)
            netcdf = Path(folder, "maps.nc").read_bytes()
        scored, share = np.isfinite(probability), step["scored_fraction"].item()
        origin = FrameOrigin(
            path, signature, variable, units, region, packed(scored, region), share, warnings
        )
        yield Frame(
            second=int(seconds[index]),
            calendar=calendar,
            digest=hashlib.sha256(repr(region).encode() + probability.tobytes()).hexdigest()[:16],
            origin=origin,
            peaks=peaks[[name for name in peaks if name in (*NEEDED_COLUMNS, *MEASURES)]],
            in_view=minimum_filter(scored, size=3, mode=edges),
            netcdf=netcdf,
        )
