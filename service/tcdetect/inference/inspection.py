"""What can be said of a field without running a model."""

from math import isfinite
from typing import Any

import numpy as np
import xarray as xr

from tcdetect.fields import spacing_degrees
from tcdetect.fields.regridder import regridder_at
from tcdetect.inference.coverage import report_coverage
from tcdetect.inference.gaps import fill_gaps
from tcdetect.notices import Notices
from tcdetect.wording import counted

_STEPS_TRIED = 32


def first_scored_fraction(olr: xr.DataArray, notices: Notices) -> float:
    """Raises InputError unless the first step, or one of some later ones, has a window to score."""
    leading, shares = [dim for dim in ("time", "member") if dim in olr.dims], []
    steps = list(np.ndindex(*(olr.sizes[dim] for dim in leading)))
    for step in steps[:: len(steps) // _STEPS_TRIED + 1]:
        shares.append(0.0)
        if regrid := regridder_at(olr, step[0]):
            plane = olr.variable.transpose(*leading, *regrid.dims)[step].values
            shares[-1] = float(fill_gaps(regrid(plane))[1][regrid.inside].mean())
        if shares[-1]:
            return shares[0]
    report_coverage(f"the {counted(len(shares), 'step')} tried", shares, notices.sentences())
    return 0.0


def describe_field(olr: xr.DataArray) -> dict[str, Any]:
    first = olr.isel(time=0).isel(member=0, missing_dims="ignore")
    present = first.values[np.isfinite(first.values)]
    numbers = {
        "spacing_degrees": spacing_degrees(olr),
        "averaging_hours": olr.attrs["averaging_hours"],
        "mean_olr": float(present.mean(dtype=float)) if present.size else np.nan,
        "missing_share": 1 - present.size / first.size,
    }
    ends = olr["time"].values[[0, -1]] if "time" in olr.coords else np.array([])
    return {
        "variable": olr.attrs["source_variable"],
        "units": olr.attrs["source_units"],
        "conversion": olr.attrs["conversion"],
        "grid": " × ".join(f"{size} {dim}" for dim, size in first.sizes.items()),
        "steps": olr.sizes["time"],
        "members": olr.sizes.get("member"),
        **{
            key: str(time)[:19].replace(" ", "T")
            for key, time in zip(("first_time", "last_time"), ends, strict=False)
        },
        **{key: round(number, 6) if isfinite(number) else None for key, number in numbers.items()},
    }
