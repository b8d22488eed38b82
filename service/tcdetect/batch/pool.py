"""The choice between this process, a cluster started here and a running one."""

from typing import Any

from tcdetect.batch.machine import default_workers
from tcdetect.batch.workers import ThisProcess, Workers
from tcdetect.inference.bundle import Bundle


class Pool:
    """Starts a cluster only once there is work enough for one."""

    def __init__(self, bundle: Bundle, device: str, scheduler: Any, count: int | None) -> None:
        self._bundle, self._device, self._scheduler, self._count = bundle, device, scheduler, count
        self._here = ThisProcess(bundle, device)
        self._cluster: Workers | None = None

    def workers(self, is_large: bool) -> Workers:
        if self._cluster is None and self._scheduler is not None:
            from tcdetect.batch.cluster import Cluster

            self._cluster = Cluster.join(self._bundle, self._device, self._scheduler)
        if (
            self._cluster is None
            and (count := self._count or (default_workers(self._device) if is_large else 1)) > 1
        ):
            from tcdetect.batch.cluster import Cluster

            self._cluster = Cluster.start(self._bundle, self._device, count)
        return self._cluster or self._here

    def close(self) -> None:
        self._here.close()
        if self._cluster:
            self._cluster.close()
