"""What monitoring wants to know about a field and its detections."""

import time
from collections import Counter

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.lattice import STRIDE, WINDOW
from tcdetect.server.jobs import StepSummary
from tcdetect.storms.basins import basin_of

_MARGIN = (WINDOW - STRIDE) // 2


def summarise_step(pixels: np.ndarray, inside: np.ndarray, probability: np.ndarray) -> StepSummary:
    """Over the pixels nearest to each window's centre, so that space beyond the grid is not missing."""
    rows, columns = inside.shape
    blocks = pixels[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].reshape(rows, STRIDE, columns, STRIDE)
    olr = blocks.swapaxes(1, 2)[inside]
    present = olr[np.isfinite(olr)]
    if not present.size:
        return StepSummary(0, 1, np.nan, np.nan)
    scored = float(np.isfinite(probability[inside]).mean())
    return StepSummary(scored, 1 - present.size / olr.size, float(present.mean()), float(present.std()))


def count_by_basin(detections: pd.DataFrame) -> Counter[tuple[str, str]]:
    basins = basin_of(detections["lat"].to_numpy(), detections["lon"].to_numpy()).tolist()
    return Counter(zip(detections["stage"], basins, strict=True))


def newest_past_time(maps: xr.Dataset) -> float:
    """In Unix seconds, or 0. One forecast or projection must not make a dead feed look fresh."""
    if "time" not in maps.coords or maps["time"].dtype.kind != "M":
        return 0
    seconds = maps["time"].to_numpy().astype("M8[s]").astype(np.int64)
    return float(seconds[seconds <= time.time()].max(initial=0))
