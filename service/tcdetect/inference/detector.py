"""From a field to its maps."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.errors import BundleError, InputError
from tcdetect.fields import Regridder, as_olr, check_scorable, regridder_for
from tcdetect.fields.patches import Patches
from tcdetect.inference.backends.onnx_runtime import Session
from tcdetect.inference.bundle import DEFAULT_MODEL, Bundle
from tcdetect.inference.coverage import report_coverage
from tcdetect.inference.gaps import CLEAR_SKY_OLR, NOTABLE_SHARE, fill_stack, fill_windows, filled_share
from tcdetect.inference.manifest import Manifest
from tcdetect.inference.maps import MapLayout, build_maps, interpret
from tcdetect.inference.scanning import images_per_run, scan_dense, scan_windows
from tcdetect.lattice import WINDOW, scale_olr
from tcdetect.notices import collected_warnings, warn
from tcdetect.outputs import PATCH_COLUMNS

# A patch of one value is a fill, unless it is clear sky at a sensor's ceiling.
_FLAT_OLR = 1e-3


class Observer:
    """Subclass this to time a detector, or to follow its progress. A Dask array's steps are not heard."""

    def timing(self, stage: str) -> AbstractContextManager[None]:
        """Entered around each piece of "decode" and "regrid", perhaps from another thread."""
        return nullcontext()

    def planned(self, layout: MapLayout) -> None:
        """Heard before any step is scored. Raise to refuse the field."""

    def scored(self, pixels: np.ndarray, inside: np.ndarray, scores: np.ndarray) -> None:
        """Heard for each step in turn: its OLR on the lattice, the field's windows, and their scores."""


class Detector:
    """A bundle loaded on a device. Thread-safe, and can be sent to Dask workers."""

    def __init__(
        self,
        bundle: Bundle,
        device: str = "auto",
        threads: int | None = None,
        dense: bool | None = None,
        session: Session | None = None,
    ) -> None:
        if dense and not bundle.manifest.window_exact:
            raise BundleError(
                f"The model {bundle.manifest.name} is not window-exact, so a dense pass would be wrong. "
                "Leave `dense` out."
            )
        self.bundle, self.manifest = bundle, bundle.manifest
        self.session = session or Session(bundle.graph, device, threads)
        self.dense = bundle.manifest.window_exact if dense is None else dense
        self._channels = bundle.manifest.channels.count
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
        observer: Observer | None = None,
    ) -> xr.Dataset:
        """The maps of every step of a field. They are lazy if the field is a Dask array.

        What could not be scored is missing, with a warning. If nothing could, this raises InputError.
        """
        olr = as_olr(field, variable=variable, units=units, accumulation=accumulation)
        with collected_warnings() as notices:
            maps = self.score(olr, observer)
            if not maps.chunks:
                name = olr.attrs.get("source") or olr.attrs["source_variable"]
                report_coverage(name, maps["scored_fraction"], notices.sentences())
        notices.pass_on()
        return maps

    def score(self, olr: xr.DataArray, observer: Observer | None = None) -> xr.Dataset:
        """`detect` for some steps from `open_field`, unchanged. Gives maps even if no window is scored."""
        observer = observer or Observer()
        with observer.timing("regrid"):
            check_scorable(olr, **self.manifest.limits.model_dump())
            layout, regrid = MapLayout.of(olr), regridder_for(olr)
        observer.planned(layout)
        values = olr.variable.transpose(*layout.steps, *regrid.dims)
        if values.chunks is None:
            return build_maps(self._score_steps(values, regrid, observer), layout, self.bundle)
        shape = {"channel": self._channels, "row": layout.region.rows, "column": layout.region.columns}
        scores = xr.apply_ufunc(
            self._score_steps,
            values.chunk(dict.fromkeys(regrid.dims, -1)),
            kwargs={"regrid": regrid, "observer": Observer()},
            input_core_dims=[regrid.dims],
            output_core_dims=[list(shape)],
            dask="parallelized",
            dask_gufunc_kwargs={"output_sizes": shape, "meta": np.empty(0, np.float32)},
        )
        return build_maps(scores.data, layout, self.bundle)

    def classify(self, patches: Patches) -> pd.DataFrame:
        """One row for each patch, in order. A patch that is flat or has large gaps has empty cells."""
        size = images_per_run((WINDOW, WINDOW), self.session.tile)
        batches = [self.score_patches(olr) for olr in patches.batches(size)]
        layers = interpret(np.concatenate(batches).T, self.manifest)
        table = pd.DataFrame(
            {"patch": patches.names} | {name: layers[name] for name in PATCH_COLUMNS if name in layers}
        )
        unscored = int(table["probability"].isna().sum())
        if unscored == len(table):
            raise InputError("No patch can be scored: each is flat, or has too many missing values.")
        if unscored:
            warn(
                f"{unscored:,} of {len(table):,} patches were not scored: they are flat, or have large gaps."
            )
        return table.astype({"detected": "Int8", "grade": "Int8"})

    def score_pixels(self, olr: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """A regridder's pixels and its `inside` windows, to (channel, row, column) scores."""
        return self._score_stack(olr[None], inside)[0]

    def score_patches(self, olr: np.ndarray) -> np.ndarray:
        """(patch, 64, 64) OLR to (patch, channel) scores."""
        filled, scorable = fill_windows(olr)
        scorable &= (np.ptp(filled, axis=(1, 2)) > _FLAT_OLR) | (filled[:, 0, 0] >= CLEAR_SKY_OLR)
        return np.where(scorable[:, None], self.session.run(scale_olr(filled))[..., 0, 0], np.float32("nan"))

    def scan(self, images: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Scaled images without gaps, and the windows wanted, to (image, channel, row, column) scores."""
        scan = partial(scan_dense, tile=self.session.tile) if self.dense else scan_windows
        return scan(self.session.run, images, wanted, self._channels)

    def _score_stack(self, olr: np.ndarray, inside: np.ndarray) -> np.ndarray:
        filled, scorable = fill_stack(olr)
        if filled is not olr and (filled_share(olr)[scorable & inside] > NOTABLE_SHARE).any():
            warn("Thin or small gaps in the data were filled from the pixels around them, and then scored.")
        return self.scan(scale_olr(filled), scorable & inside)

    def _score_steps(
        self, values: xr.Variable | np.ndarray, regrid: Regridder, observer: Observer
    ) -> np.ndarray:
        leading = values.shape[: -len(regrid.dims)]
        steps, size = list(np.ndindex(leading)), images_per_run(regrid.region.pixel_shape, self.session.tile)
        scores = np.empty((len(steps), self._channels, *regrid.inside.shape), dtype=np.float32)

        def on_lattice(step: tuple[int, ...]) -> np.ndarray:
            with observer.timing("decode"):
                plane = np.asarray(values[step])
            with observer.timing("regrid"):
                return regrid(plane)

        # A few steps at a time, so that a lazily read file is never in memory whole.
        def read(start: int) -> np.ndarray:
            return np.stack([on_lattice(step) for step in steps[start : start + size]])

        starts = range(0, len(steps), size)
        for start, olr in zip(starts, _one_ahead(read, starts), strict=True):
            scores[start : start + size] = self._score_stack(olr, regrid.inside)
            for pixels, step_scores in zip(olr, scores[start:], strict=False):
                observer.scored(pixels, regrid.inside, step_scores)
        return scores.reshape(*leading, *scores.shape[1:])

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (self.manifest.model_dump_json(), self.bundle.graph, self._settings)

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        return self.bundle.fingerprint, self._settings


def _one_ahead(read: Callable[[int], np.ndarray], starts: range) -> Iterator[np.ndarray]:
    """Each is read while the one before it is scored."""
    if not starts:
        return
    with ThreadPoolExecutor(1, "reading") as reader:
        current = read(starts[0])
        for start in starts[1:]:
            following = reader.submit(copy_context().run, read, start)
            yield current
            current = following.result()
        yield current


@lru_cache(maxsize=2)
def _revive(manifest: str, graph: bytes, settings: tuple[str, int | None, bool | None]) -> Detector:
    """Each process starts one session, however many tasks bring it the detector."""
    return Detector(Bundle(Manifest.model_validate_json(manifest), graph), *settings)
