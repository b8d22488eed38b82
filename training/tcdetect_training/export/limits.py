"""How skill falls on coarse or time-averaged input, and where a bundle should refuse it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tcdetect import find_detections, open_field
from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.evaluation.frame_skill import FrameMatches, match_frames
from tcdetect.inference.detector import Detector
from tcdetect.inference.manifest import InputLimits
from tcdetect.lattice import WINDOW
from tcdetect_training.data.folder import data_files, tracks_in

SPACINGS_DEGREES = (0.25, 0.5, 0.75, 1.0)
MEANS_HOURS = (6, 24)
PROMISED = InputLimits(max_spacing_degrees=0.5, max_averaging_hours=6)
NO_LIMITS = InputLimits(max_spacing_degrees=90, max_averaging_hours=1e6)

# How much worse than on native input a bundle may do.
MAX_POD_LOSS = 0.05
MAX_FAR_GAIN = 0.05
MAX_FALSE_GAIN_PER_FIELD = 1.0

_SCENE_STEP = 3
_HOUR = np.timedelta64(3600, "s")
_OLR_ATTRS = {"units": "W m-2", "standard_name": "toa_outgoing_longwave_flux"}


def coarsen(olr: xr.DataArray, spacing: float) -> xr.DataArray:
    """Area means on the cells of a global grid of this spacing, as a coarser model would write them."""
    lat, lat_weights = _overlaps(olr["lat"].to_numpy(), spacing)
    lon, lon_weights = _overlaps(olr["lon"].to_numpy(), spacing)
    values = olr.to_numpy()
    total, known = (lat_weights @ part @ lon_weights.T for part in (np.nan_to_num(values), ~np.isnan(values)))
    means = total / np.where(known > 0.5, known, np.nan)
    return _field(means, olr["time"].to_numpy(), lat, lon)


def _overlaps(centres: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    half = (centres[1] - centres[0]) / 2
    first, last = np.round([(centres[0] - half) / spacing, (centres[-1] + half) / spacing], 6)
    starts = np.arange(np.ceil(first), np.floor(last))[:, None] * spacing
    shared = np.minimum(starts + spacing, centres + half) - np.maximum(starts, centres - half)
    return starts[:, 0] + spacing / 2, (shared.clip(0) / spacing).astype(np.float32)


def time_means(olr: xr.DataArray, hours: int) -> xr.DataArray | None:
    """Running trapezoidal means, timed at their midpoints; None if no frames span this period."""
    times = olr["time"].to_numpy()
    starts = times[np.isin(times + hours * _HOUR, times)]
    if not starts.size:
        return None
    means = [olr.sel(time=slice(t, t + hours * _HOUR)).integrate("time", "h") / hours for t in starts]
    return _field(np.stack(means), starts + hours * _HOUR / 2, olr["lat"].to_numpy(), olr["lon"].to_numpy())


def _field(values: np.ndarray, time: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> xr.DataArray:
    coords = {"time": time, "lat": lat, "lon": lon}
    return xr.DataArray(values.astype(np.float32), coords, list(coords), name="olr", attrs=_OLR_ATTRS)


def load_field(path: Path) -> xr.DataArray:
    """A file's whole series in memory, as OLR in W m-2 by time, latitude and longitude."""
    with open_field(path) as olr:
        return _field(olr.to_numpy(), *(olr[dim].to_numpy() for dim in olr.dims))


def scenes_as_fields(scenes: xr.Dataset, hours: int) -> Iterator[xr.DataArray]:
    """Some storm-centred scenes, each with the frames of the next `hours` on its own fixed grid."""
    olr, times = scenes["olr"].transpose("scene", "y", "x").to_numpy(), scenes["time"].to_numpy()
    y, x, lats, lons = (scenes[name].to_numpy() for name in ("y", "x", "center_lat", "center_lon"))
    for storm in scenes.groupby("storm_id").groups.values():
        series = np.array(storm)[times[storm].argsort()]
        for start in times[series[::_SCENE_STEP]]:
            span = series[(times[series] >= start) & (times[series] <= start + hours * _HOUR)]
            lat, lon = y + lats[span[len(span) // 2]], x + lons[span[len(span) // 2]]
            frames = [olr[at][_nearest(y, lat - lats[at])][:, _nearest(x, lon - lons[at])] for at in span]
            yield _field(np.stack(frames), times[span], lat, lon)


def _nearest(axis: np.ndarray, places: np.ndarray) -> np.ndarray:
    return abs(axis[:, None] - places).argmin(axis=0)


def without_limits(detector: Detector) -> Detector:
    """The same detector, but it accepts any spacing and any time mean."""
    manifest = detector.manifest.model_copy(update={"limits": NO_LIMITS})
    return Detector(manifest, detector.backend)


def degraded_skill(
    detector: Detector, fields: Iterable[xr.DataArray], tracks: BestTracks, spacing: float | None, hours: int
) -> dict[str, Any] | None:
    """LabelledFrame skill after coarsening and averaging; None if no field is long enough for the mean."""
    matches = []
    for field in fields:
        olr = time_means(field, hours) if hours else field
        if olr is not None:
            maps = detector.detect(coarsen(olr, spacing) if spacing else olr)
            matches.append(match_frames(maps, find_detections(maps), tracks))
    return FrameMatches.join(matches).summary() if matches else None


def choose_limits(detector: Detector, data: Path) -> tuple[InputLimits, list[dict[str, Any]]]:
    """Widen the spacing while skill holds, then the averaging at that spacing. Returns the evidence too."""
    scenes = [
        s for s in map(xr.load_dataset, data_files(data, "storms", "val")) if s.sizes["y"] >= 2 * WINDOW
    ]
    fields = [load_field(path) for path in data_files(data, "fields", "val")]
    if not (scenes or fields):
        return PROMISED, []
    detector, tracks = without_limits(detector), tracks_in(data)
    evidence: list[dict[str, Any]] = []

    def holds(spacing: float | None, hours: int) -> bool:
        storms = (field for dataset in scenes for field in scenes_as_fields(dataset, hours))
        row = {
            "spacing_degrees": spacing,
            "mean_hours": hours,
            "scenes": degraded_skill(detector, storms, tracks, spacing, hours),
            "fields": degraded_skill(detector, fields, tracks, spacing, hours),
        }
        evidence.append(row)
        return _as_good(row, evidence[0])

    holds(None, 0)
    spacing, hours = PROMISED.max_spacing_degrees, PROMISED.max_averaging_hours
    # The limits let in any mix of spacing and mean, so a wider one must hold with the other's too.
    for wider in (each for each in SPACINGS_DEGREES if each > PROMISED.max_spacing_degrees):
        if not (holds(wider, 0) and holds(wider, round(hours))):
            break
        spacing = wider
    for longer in (each for each in MEANS_HOURS if each > PROMISED.max_averaging_hours):
        if not holds(spacing, longer):
            break
        hours = longer
    return InputLimits(max_spacing_degrees=spacing, max_averaging_hours=hours), evidence


def _as_good(row: dict[str, Any], native: dict[str, Any]) -> bool:
    """What could not be measured does not pass."""
    if not (row["scenes"] and row["fields"] and row["scenes"]["pod"] and native["scenes"]["pod"]):
        return False
    false_gain = [skill["fields"]["false_detections"] / skill["fields"]["frames"] for skill in (row, native)]
    return (
        native["scenes"]["pod"] - row["scenes"]["pod"] <= MAX_POD_LOSS
        and row["scenes"]["far"] - native["scenes"]["far"] <= MAX_FAR_GAIN
        and false_gain[0] - false_gain[1] <= MAX_FALSE_GAIN_PER_FIELD
    )
