"""One global field by other means, and the arithmetic that the machine can do."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.cold_cloud import cold_features
from benchmarks.speed.bench import Bench, Timer, side_by_side, timer
from tcdetect import open_field
from tcdetect.inference.backends.onnx_runtime import OnnxRuntime
from tcdetect.inference.bundle import Bundle
from tcdetect.inference.scanning import Network, scan_windows
from tcdetect.lattice import WINDOW
from tcdetect_training.networks.ensemble import Ensemble, TorchBackend
from tcdetect_training.networks.graph import ensemble_of, export_graph
from tcdetect_training.networks.published import build_network
from tcdetect_training.networks.views import VIEW_SETS
from tcdetect_training.recipes import Recipe

BATCH_SIZES = (1, 4, 16, 32, 64, 256)


def by_window(bench: Bench, network: Network, windows: int, sizes: Iterable[int]) -> tuple[Timer, int]:
    """Times a sample of a global field's windows at the best batch size, and scales it to the whole."""
    image, wanted = bench.global_image
    sample = np.zeros_like(wanted)
    sample.flat[:windows] = True
    channels = network(image[:, :WINDOW, :WINDOW]).shape[1]
    trials = {
        size: timer(partial(scan_windows, network, image, sample, channels, size), wanted.sum() / windows)
        for size in sizes
    }
    times = side_by_side(trials, 2)
    best = min(times, key=times.__getitem__)
    return trials[best], best


def in_torch(bench: Bench, device: str) -> tuple[Timer, int]:
    place = device.removesuffix("+tf32") if torch.cuda.is_available() else "cpu"
    backend = TorchBackend(ensemble_of(Bundle.load()), place)
    return by_window(bench, backend.run, bench.count(256), (16, 64, 256))


def winner(bench: Bench) -> tuple[Timer, int]:
    """One untrained PyramidNet-110 is timed, since weights change no time, and counted for every pass."""
    recipe = Recipe.read("winner")
    backend = OnnxRuntime(export_graph(Ensemble([build_network(recipe)], [1], ["identity"])), bench.device)
    one_pass, batch = by_window(bench, backend.run, bench.count(16), (1, 4, 16))
    passes = len(recipe.hard_negative_ratios) * len(VIEW_SETS[recipe.views])
    return lambda: one_pass() * passes, batch


def tobac(bench: Bench) -> Timer:
    with open_field(bench.global_field) as olr:
        return timer(partial(cold_features, olr.load(), 135, 1))


def operations(height: int, width: int) -> float:
    """Floating-point operations in the default ensemble's convolutions, for one image in one piece."""
    bundle = Bundle.load()
    members = ensemble_of(bundle).members
    with FlopCounterMode(display=False) as counter:
        for member in members:
            member.to("meta")(torch.empty(1, 1, height, width, device="meta"))
    return counter.get_total_flops() * len(bundle.manifest.views)
