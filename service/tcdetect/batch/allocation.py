"""How many threads or processes a job gets."""

from collections.abc import Sequence
from typing import Any

from dask.system import CPU_COUNT

from tcdetect.batch.record import Survey
from tcdetect.batch.tasks import BLOCK_PIXELS
from tcdetect.batch.workers import ThisProcess, Workers
from tcdetect.inference.backends.devices import gpus_for
from tcdetect.inference.bundle import Bundle

# Below these, starting a cluster takes longer than it saves.
CLUSTER_CORE_SECONDS = 15
CLUSTER_FILES = 100
# Beyond this its start hardly counts, and it outlives a file that crashes a library.
_LONG_CORE_SECONDS = 120
# Roughly what one core takes for a field, for each of its cells, and for a pixel through one member.
_FIELD_SECONDS, _CELL_SECONDS, _PIXEL_SECONDS = 3e-3, 1e-8, 3e-8
_WINDOW_BY_WINDOW = 30

WORKER_BYTES = 1.5e9
# Reading and writing a field take longer than a GPU needs for it, so the others do that meanwhile.
WORKERS_PER_GPU = 4
# Lanes read one at a time, so more would wait. With few blocks each, they would also end far apart.
_MOST_LANES, _BLOCKS_PER_LANE = 4, 3


class WorkersOnDemand:
    """Starts a cluster only once there is work enough for one."""

    def __init__(self, bundle: Bundle, device: str, scheduler: Any, count: int | None) -> None:
        self._bundle, self._device, self._scheduler, self._count = bundle, device, scheduler, count
        self._here = ThisProcess(bundle, device)
        self._cluster: Workers | None = None

    def for_opening(self, files: int) -> Workers:
        return self._cluster_if(files > CLUSTER_FILES) or self._here

    def for_scoring(self, work: Sequence[tuple[int, Survey]]) -> Workers:
        """`work` has each input, after the number of its fields that are to be scored."""
        manifest = self._bundle.manifest
        passes = len(manifest.members) * len(manifest.views)
        passes *= 1 if manifest.window_exact else _WINDOW_BY_WINDOW
        reading = sum(fields * (_FIELD_SECONDS + each.cells * _CELL_SECONDS) for fields, each in work)
        seconds = reading + sum(fields * each.pixels * passes * _PIXEL_SECONDS for fields, each in work)
        lanes = self._lanes(sum(fields * min(each.pixels / BLOCK_PIXELS, 1) for fields, each in work))
        lanes_suffice = lanes == CPU_COUNT and reading * lanes < seconds < _LONG_CORE_SECONDS
        cluster = self._cluster_if(seconds > CLUSTER_CORE_SECONDS and not lanes_suffice)
        return cluster or ThisProcess(self._bundle, self._device, lanes)

    def close(self) -> None:
        self._here.close()
        if self._cluster:
            self._cluster.close()

    def _lanes(self, blocks: float) -> int:
        most = min(_MOST_LANES, int(blocks / _BLOCKS_PER_LANE))
        lanes = max((count for count in range(2, most + 1) if CPU_COUNT % count == 0), default=1)
        return 1 if lanes > 1 and gpus_for(self._device) else lanes

    def _cluster_if(self, is_large: bool) -> Workers | None:
        count = self._count or (default_workers(self._device) if is_large and self._scheduler is None else 1)
        if self._cluster is None and (self._scheduler is not None or count > 1):
            from tcdetect.batch.cluster import Cluster

            if self._scheduler is None:
                self._cluster = Cluster.start(self._bundle, self._device, count)
            else:
                self._cluster = Cluster.join(self._bundle, self._device, self._scheduler)
        return self._cluster


def default_workers(device: str) -> int:
    """As many as this machine has room for."""
    # Imported late, since a small job never needs distributed.
    from distributed.system import MEMORY_LIMIT

    room = max(1, min(CPU_COUNT, int(MEMORY_LIMIT // WORKER_BYTES)))
    gpus = len(gpus_for(device))
    return max(gpus, min(room, WORKERS_PER_GPU * gpus)) if gpus else room
