"""From a field to its maps."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tcdetect.errors import BundleError, InputError
from tcdetect.fields import Regridder, as_olr, regridder_for
from tcdetect.fields.nests import is_moving
from tcdetect.fields.patches import Patches
from tcdetect.fields.regridder import regridder_at
from tcdetect.inference.backends import Backend, start_backend
from tcdetect.inference.bundle import AUTO, DAILY, DEFAULT_MODEL, Bundle
from tcdetect.inference.coverage import report_coverage
from tcdetect.inference.gaps import CLEAR_SKY_OLR, NOTABLE_SHARE, fill_stack, fill_windows, filled_share
from tcdetect.inference.manifest import Manifest
from tcdetect.inference.maps import MapLayout, build_maps, interpret
from tcdetect.inference.model_choice import check_suits, is_within
from tcdetect.inference.scanning import images_per_run, scan_dense, scan_windows
from tcdetect.lattice import WINDOW, scale_olr
from tcdetect.notices import collected_warnings, warn
from tcdetect.outputs import PATCH_COLUMNS

# A patch of one value is a fill, unless it is clear sky at a sensor's ceiling.
_FLAT_OLR = 1e-3


class Observer:
    """Subclass this to time a detector, or to follow its progress. A Dask array's steps are not heard.

    Examples:
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> class Steps(Observer):
        ...     def scored(self, pixels, inside, scores):
        ...         print("one more step")
        >>> field = synthetic_field(south_north_west_east=(8, 26, 125, 143), steps=2)
        >>> maps = Detector.load("fast", "cpu").detect(field, observer=Steps())
        one more step
        one more step
    """

    def timing(self, stage: str) -> AbstractContextManager[None]:
        """Give a context that is entered around each piece of a stage, perhaps from another thread.

        Args:
            stage: "decode" or "regrid". Patches are only decoded.
        """
        return nullcontext()

    def planned(self, layout: MapLayout) -> None:
        """Heard before any step of a field is scored. Raise to refuse the field.

        Args:
            layout: The region and the steps that the maps will have.
        """

    def scored(self, pixels: np.ndarray, inside: np.ndarray, scores: np.ndarray) -> None:
        """Heard for each step of a field in turn.

        Args:
            pixels: The step's OLR on the lattice in W m-2, as (y, x).
            inside: Which windows lie within the field, as (row, column).
            scores: The graph's output as (channel, row, column), NaN where not scored.
        """


class Detector:
    """A model on a device. Thread-safe, and can be sent to Dask workers. `load` is the usual way to one.

    Args:
        manifest: What the model says of itself: its outputs, thresholds and limits.
        backend: What runs its graph.
        dense: False scores window by window. By default a window-exact model takes one pass over a field.
        fallback: Makes the detector for fields beyond the manifest's limits, when the first one comes.

    Raises:
        BundleError: A dense pass is asked of a model that is not window-exact.

    Examples:
        >>> bundle = Bundle.load("fast")
        >>> Detector(bundle.manifest, start_backend(bundle.graph, "cpu")).dense
        True
    """

    def __init__(
        self,
        manifest: Manifest,
        backend: Backend,
        dense: bool | None = None,
        fallback: Callable[[], "Detector"] | None = None,
    ) -> None:
        if dense and not manifest.window_exact:
            raise BundleError(
                f"The model {manifest.name} is not window-exact, so a dense pass would be wrong. "
                "Leave `dense` out."
            )
        self.manifest, self.backend = manifest, backend
        self.dense = manifest.window_exact if dense is None else dense
        self._channels, self._make_fallback = manifest.channels.count, fallback

    @classmethod
    def load(
        cls,
        model: str | Path | Bundle = DEFAULT_MODEL,
        device: str = "auto",
        *,
        threads: int | None = None,
        dense: bool | None = None,
    ) -> "Detector":
        """Verify a bundle, and start it on a device.

        Args:
            model: A shipped bundle's name, a bundle's folder, or a bundle in memory. "auto" is
                `ensemble`, which hands a field that is too coarse or too long a mean for it to `daily`.
            device: "auto", "cpu", "cuda" or "cuda:N". Only "auto" falls back to the CPU. "cpu+bf16" and
                "cuda+tf32" round more coarsely, for speed.
            threads: For inference on the CPU. By default, all cores.
            dense: False scores window by window, which is slower and gives the same numbers.

        Returns:
            The detector. Its `backend.device` says where it really runs.

        Raises:
            BundleError: The bundle is missing or damaged.
            DeviceError: The device is unknown, or is not there.

        Examples:
            >>> print(Detector.load("fast", "cpu").backend.device)
            cpu
        """
        bundle = model if isinstance(model, Bundle) else Bundle.load(model)
        fallback = partial(cls.load, DAILY, device, threads=threads, dense=dense) if model == AUTO else None
        return cls(bundle.manifest, start_backend(bundle.graph, device, threads), dense, fallback)

    @cached_property
    def fallback(self) -> "Detector | None":
        """What scores the fields beyond this model's limits: `daily`, if the model was "auto"."""
        return self._make_fallback() if self._make_fallback else None

    def for_field(self, olr: xr.DataArray) -> "Detector":
        """Choose the detector that scores a field, as `detect` does.

        Args:
            olr: A field from `open_field`.

        Returns:
            This one, or its `fallback` if the field is beyond its limits.
        """
        return self if is_within(olr, self.manifest.limits) else self.fallback or self

    def detect(
        self,
        field: xr.DataArray | xr.Dataset,
        *,
        variable: str | None = None,
        units: str | None = None,
        accumulation: str | None = None,
        grid: str | Path | None = None,
        observer: Observer | None = None,
    ) -> xr.Dataset:
        """Score every step of a field. What could not be scored is missing, with an InputWarning.

        Args:
            field: From `open_field`, or your own OLR or brightness temperature with its coordinates.
            variable: The variable to read, where a Dataset has several that could be meant.
            units: Its units, such as "W m-2" or "K", where its own are missing or wrong.
            accumulation: The period that each value covers: such as "3h", or "since-start" or "instant".
            grid: A file with the cells' positions, for ICON or MPAS output that lacks them.
            observer: Hears of the work as it is done.

        Returns:
            CF maps by `time`, `lat` and `lon`, and `member` if the field has members. Probabilities run
                from 0 to 1, and offsets are in degrees. The maps are lazy if the field is a Dask array.
                Their attribute `model` names the bundle that scored them.

        Raises:
            InputError: The field is not understood, is too coarse, or has no window that can be scored.

        Examples:
            >>> from tcdetect.fields.synthetic import synthetic_field
            >>> field = synthetic_field(south_north_west_east=(8, 26, 125, 143), steps=2)
            >>> maps = Detector.load("fast", "cpu").detect(field)
            >>> maps["probability"].dims, maps.sizes["time"]
            (('time', 'lat', 'lon'), 2)
        """
        olr = as_olr(field, variable=variable, units=units, accumulation=accumulation, grid=grid)
        with collected_warnings() as notices:
            maps = self.score(olr, observer)
            if not maps.chunks:
                name = olr.attrs.get("source") or olr.attrs["source_variable"]
                report_coverage(name, maps["scored_fraction"], notices.sentences())
        notices.pass_on()
        return maps

    def score(self, olr: xr.DataArray, observer: Observer | None = None) -> xr.Dataset:
        """`detect` for a field that is read already. Gives maps even if no window is scored.

        Args:
            olr: Some steps from `open_field`, otherwise unchanged, in W m-2.
            observer: Hears of the work as it is done.

        Returns:
            The maps, as from `detect`.

        Raises:
            InputError: The field is too coarse for the model, or is a mean over too long a time.
        """
        observer = observer or Observer()
        with observer.timing("regrid"):
            chosen = self.for_field(olr)
        if chosen is not self:
            return chosen.score(olr, observer)
        with observer.timing("regrid"):
            check_suits(olr, self.manifest.limits)
            layout = MapLayout.of(olr)
        observer.planned(layout)
        if is_moving(olr):
            return self._score_nest(olr, layout, observer)
        regrid = regridder_for(olr)
        values = olr.variable.transpose(*layout.steps, *regrid.dims)
        precision = self.backend.device.precision
        if values.chunks is None:
            return build_maps(self._score_steps(values, regrid, observer), layout, self.manifest, precision)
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
        return build_maps(scores.data, layout, self.manifest, precision)

    def classify(self, patches: Patches, observer: Observer | None = None) -> pd.DataFrame:
        """Score the central 64×64 pixels of each patch.

        Args:
            patches: From `open_patches`.
            observer: Times the reading.

        Returns:
            One row for each patch, in order. A patch that is flat or has large gaps has empty cells.

        Raises:
            InputError: No patch can be scored.

        Examples:
            >>> import tempfile
            >>> from tcdetect.fields.patches import open_patches
            >>> olr = np.random.default_rng(0).uniform(120, 280, (3, 64, 64))
            >>> stack = xr.DataArray(olr, dims=("patch", "y", "x"), name="olr", attrs={"units": "W m-2"})
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     stack.to_netcdf(f"{folder}/patches.nc")
            ...     with open_patches(f"{folder}/patches.nc") as patches:
            ...         table = Detector.load("fast", "cpu").classify(patches)
            >>> table["probability"].between(0, 1).tolist()
            [True, True, True]
        """
        observer, size = observer or Observer(), images_per_run((WINDOW, WINDOW), self.backend.tile)
        unread, batches = patches.batches(size), []
        for _ in range(0, len(patches.names), size):
            with observer.timing("decode"):
                olr = next(unread)
            batches.append(self.score_patches(olr))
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
        """Score one step that is on the lattice already.

        Args:
            olr: A regridder's (y, x) pixels in W m-2, NaN where missing.
            inside: Its (row, column) mask of the windows within the field.

        Returns:
            The graph's output as (channel, row, column), NaN where not scored.
        """
        return self._score_stack(olr[None], inside)[0]

    def score_patches(self, olr: np.ndarray) -> np.ndarray:
        """Score windows that are cut already.

        Args:
            olr: (patch, 64, 64) pixels in W m-2, NaN where missing.

        Returns:
            The graph's output as (patch, channel), NaN for a patch that is flat or has large gaps.
        """
        filled, scorable = fill_windows(olr)
        scorable &= (np.ptp(filled, axis=(1, 2)) > _FLAT_OLR) | (filled[:, 0, 0] >= CLEAR_SKY_OLR)
        return np.where(scorable[:, None], self.backend.run(scale_olr(filled))[..., 0, 0], np.float32("nan"))

    def scan(self, images: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Run the graph alone, with no filling or scaling.

        Args:
            images: Scaled OLR without gaps, as (image, y, x).
            wanted: Which windows to score, as (image, row, column).

        Returns:
            The graph's output as (image, channel, row, column), NaN where not wanted.
        """
        scan = partial(scan_dense, tile=self.backend.tile) if self.dense else scan_windows
        return scan(self.backend.run, images, wanted, self._channels)

    def _score_stack(self, olr: np.ndarray, inside: np.ndarray) -> np.ndarray:
        filled, scorable = fill_stack(olr)
        if filled is not olr and (filled_share(olr)[scorable & inside] > NOTABLE_SHARE).any():
            warn("Thin or small gaps in the data were filled from the pixels around them, and then scored.")
        return self.scan(scale_olr(filled), scorable & inside)

    def _score_steps(
        self, values: xr.Variable | np.ndarray, regrid: Regridder, observer: Observer
    ) -> np.ndarray:
        leading = values.shape[: -len(regrid.dims)]
        steps, size = list(np.ndindex(leading)), images_per_run(regrid.region.pixel_shape, self.backend.tile)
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

    def _score_nest(self, olr: xr.DataArray, layout: MapLayout, observer: Observer) -> xr.Dataset:
        """Each step on its own grid, and then placed in the region that all share."""
        region, steps = layout.region, tuple(layout.steps.values())
        scores = np.full((*steps, self._channels, region.rows, region.columns), np.nan, np.float32)
        windows = np.ones(steps, int)
        for step in np.ndindex(steps):
            pixels, inside = (
                np.full(region.pixel_shape, np.nan, np.float32),
                np.zeros(scores.shape[-2:], bool),
            )
            with observer.timing("regrid"):
                regrid = regridder_at(olr, step[0])
            if regrid:
                with observer.timing("decode"):
                    plane = olr.variable.transpose(*layout.steps, *regrid.dims)[step].values
                own = regrid(plane)
                scores[step] = region.placed(self.score_pixels(own, regrid.inside), regrid.region)
                pixels, inside = (
                    region.placed(own, regrid.region),
                    region.placed(regrid.inside, regrid.region),
                )
                windows[step] = regrid.inside.sum()
            observer.scored(pixels, inside, scores[step])
        return build_maps(
            scores, replace(layout, windows=windows), self.manifest, self.backend.device.precision
        )

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        return (
            self.manifest.model_dump_json(),
            self.backend.device.name,
            self.dense,
            bool(self._make_fallback),
        )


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
