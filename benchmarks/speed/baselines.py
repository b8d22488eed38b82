"""One global field by other means, and the arithmetic that the machine can do."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.cold_cloud import cold_features
from benchmarks.speed.bench import Bench, seconds
from tcdetect import open_field
from tcdetect.inference.bundle import Bundle
from tcdetect.inference.scanning import Network, scan_windows
from tcdetect.inference.session import Session
from tcdetect_training.building import build_network
from tcdetect_training.ensemble import Ensemble
from tcdetect_training.graph import export_graph, fold_batch_norms
from tcdetect_training.origin import Origin
from tcdetect_training.recipe import Recipe
from tcdetect_training.views import VIEW_SETS

BATCH_SIZES = (1, 4, 8, 16, 32, 64, 256, 1024)
_SGEMM_SIDES = (1024, 2048, 3072)


def by_window(bench: Bench, network: Network, windows: int, sizes: Iterable[int]) -> tuple[float, int]:
    """Seconds for a global field, from a sample of its windows, and the batch size that was best."""
    image, wanted = bench.global_image
    sample = np.zeros_like(wanted)
    sample.flat[:windows] = True
    trials = {size: seconds(partial(scan_windows, network, image, sample, size), 1) for size in sizes}
    best = min(trials, key=trials.__getitem__)
    again = seconds(partial(scan_windows, network, image, sample, best))
    return min(again, trials[best]) * wanted.sum() / windows, best


def in_torch(bench: Bench, device: str) -> tuple[float, int]:
    manifest, members = Bundle.load().manifest, Origin.read("ensemble").members
    ensemble = fold_batch_norms(Ensemble(members, [m.weight for m in manifest.members], manifest.views))
    place = device.removesuffix("+tf32") if torch.cuda.is_available() else "cpu"
    ensemble.eval().to(place, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def network(windows: np.ndarray) -> np.ndarray:
        return ensemble(torch.from_numpy(windows[..., None]).permute(0, 3, 1, 2).to(place)).cpu().numpy()

    return by_window(bench, network, bench.count(512), (16, 64, 128, 512))


def winner(bench: Bench) -> tuple[float, int]:
    """One untrained PyramidNet-110 is timed, since weights change no time, and counted for every pass."""
    recipe = Recipe.read("winner")
    session = Session(export_graph(Ensemble([build_network(recipe)], [1], ["identity"])), bench.device)
    one_pass, batch = by_window(bench, session.run, bench.count(32), (1, 4, 16))
    return one_pass * len(recipe.hard_negative_ratios) * len(VIEW_SETS[recipe.views]), batch


def tobac_seconds(bench: Bench) -> float:
    with open_field(bench.global_field) as olr:
        return seconds(partial(cold_features, olr.load(), 135, 1))


def operations(height: int, width: int) -> float:
    """Floating-point operations in the default ensemble's convolutions, for one image in one piece."""
    bundle = Bundle.load()
    with FlopCounterMode(display=False) as counter:
        for member in Origin.of(bundle).members:
            member.to("meta")(torch.empty(1, 1, height, width, device="meta"))
    return counter.get_total_flops() * len(bundle.manifest.views)


def sgemm_rate(threads: int) -> float:
    """Operations a second: the best of NumPy's and torch's libraries, on three sizes of square matrix."""
    rates, before = [], torch.get_num_threads()
    with threadpool_limits(threads):
        torch.set_num_threads(threads)
        for side in _SGEMM_SIDES:
            matrices = torch.rand(3, side, side)
            left, right, out = matrices.numpy()
            ways = partial(np.matmul, left, right, out=out), partial(torch.mm, *matrices[:2], out=matrices[2])
            rates += [2 * side**3 / seconds(way, 5) for way in ways]
    torch.set_num_threads(before)
    return max(rates)
