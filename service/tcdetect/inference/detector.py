"""From a field to its maps."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.errors import BundleError
from tcdetect.fields import Regridder, as_olr, check_scorable, regridder_for
from tcdetect.fields.patches import Patches
from tcdetect.inference.bundle import DEFAULT_MODEL, Bundle
from tcdetect.inference.gaps import fill_gaps
from tcdetect.inference.manifest import Manifest
from tcdetect.inference.maps import MapLayout, build_maps, interpret
from tcdetect.inference.scanning import BATCH_WINDOWS, scan_dense, scan_windows
from tcdetect.inference.session import CHANNELS, Session
from tcdetect.lattice import scale_olr

PATCH_COLUMNS = ["probability", "cyclone_probability", "detected", "grade"]


class Detector:
    """A bundle loaded on a device. Thread-safe, and can be sent to Dask workers."""

    def __init__(
        self, bundle: Bundle, device: str = "auto", threads: int | None = None, dense: bool | None = None
    ) -> None:
        if dense and not bundle.manifest.window_exact:
            raise BundleError(
                f"The model {bundle.manifest.name} is not window-exact, so a dense pass would be wrong. "
                "Leave `dense` out."
            )
        self.bundle, self.manifest = bundle, bundle.manifest
        self.session = Session(bundle.graph, device, threads)
        self.dense = bundle.manifest.window_exact if dense is None else dense
        self._settings = (device, threads, dense)

    @classmethod
    def load(
        cls,
        model: str | Path = DEFAULT_MODEL,
        device: str = "auto",
        *,
        threads: int | None = None,
        dense: bool | None = None,
    ) -> "Detector":
        """`model` is a shipped bundle's name or a bundle's folder. `dense=False` scores window by window."""
        return cls(Bundle.load(model), device, threads, dense)

    def detect(
        self,
        field: xr.DataArray | xr.Dataset,
        *,
        variable: str | None = None,
        units: str | None = None,
        accumulation: str | None = None,
    ) -> xr.Dataset:
        """The maps of every step of a field. They are lazy if the field is a Dask array."""
        olr = as_olr(field, variable=variable, units=units, accumulation=accumulation)
        check_scorable(olr, **self.manifest.limits.model_dump())
        layout, regrid = MapLayout.of(olr), regridder_for(olr)
        values = olr.variable.transpose(*layout.steps, *regrid.dims)
        if values.chunks is None:
            return build_maps(self._score_steps(values, regrid), layout, self.bundle)
        shape = {"channel": CHANNELS, "row": layout.region.rows, "column": layout.region.columns}
        scores = xr.apply_ufunc(
            self._score_steps,
            values.chunk(dict.fromkeys(regrid.dims, -1)),
            kwargs={"regrid": regrid},
            input_core_dims=[regrid.dims],
            output_core_dims=[list(shape)],
            dask="parallelized",
            dask_gufunc_kwargs={"output_sizes": shape, "meta": np.empty(0, np.float32)},
        )
        return build_maps(scores.data, layout, self.bundle)

    def classify(self, patches: Patches) -> pd.DataFrame:
        """One row for each patch, in order. A patch with more than 10% missing has empty cells."""
        batches = [self.score_patches(olr) for olr in patches.batches(BATCH_WINDOWS)]
        scores = xr.DataArray(np.concatenate(batches), dims=["patch", "channel"])
        table = interpret(scores, self.manifest.thresholds)[PATCH_COLUMNS].to_dataframe()
        table = table.astype({"detected": "Int8", "grade": "Int8"}).reset_index()
        return table.assign(patch=patches.names)

    def score_pixels(self, olr: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """A regridder's pixels and its `inside` windows, to (channel, row, column) scores."""
        filled, scorable = fill_gaps(olr)
        scan = scan_dense if self.dense else scan_windows
        return scan(self.session.run, scale_olr(filled), scorable & inside)

    def score_patches(self, olr: np.ndarray) -> np.ndarray:
        """(patch, 64, 64) OLR to (patch, channel) scores."""
        filled, scorable = map(np.stack, zip(*map(fill_gaps, olr), strict=True))
        return np.where(scorable[:, 0], self.session.run(scale_olr(filled))[..., 0, 0], np.float32("nan"))

    def _score_steps(self, values: xr.Variable | np.ndarray, regrid: Regridder) -> np.ndarray:
        steps = values.shape[: -len(regrid.dims)]
        scores = np.empty((*steps, CHANNELS, regrid.region.rows, regrid.region.columns), dtype=np.float32)
        # One step at a time, so that a lazily read file is never in memory whole.
        for step in np.ndindex(steps):
            scores[step] = self.score_pixels(regrid(np.asarray(values[step])), regrid.inside)
        return scores

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (self.manifest.model_dump_json(), self.bundle.graph, self._settings)

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        return self.bundle.fingerprint, self._settings


@lru_cache(maxsize=2)
def _revive(manifest: str, graph: bytes, settings: tuple[str, int | None, bool | None]) -> Detector:
    """Each process starts one session, however many tasks bring it the detector."""
    return Detector(Bundle(Manifest.model_validate_json(manifest), graph), *settings)
