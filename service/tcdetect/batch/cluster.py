"""Tasks on Dask distributed: a cluster started here, or one that is already running."""

import gc
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, as_completed, get_worker
from distributed.client import FutureCancelledError

from tcdetect.batch import tasks
from tcdetect.batch.record import Survey
from tcdetect.batch.tasks import Block, Part, ScoredBlock, SignedInput
from tcdetect.errors import InputError, TcdetectError
from tcdetect.inference.backends import Backend, shared_backend
from tcdetect.inference.backends.devices import gpus_for, parse_device
from tcdetect.inference.bundle import Bundle
from tcdetect.inference.detector import Detector

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 10
_LOCAL_CONFIG = {
    # Watching the workers costs a few percent of small machines, and nothing here shows what is seen.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.tick.interval": "500ms",
    # Dask's own value hands each freed field back to the system, and faults the next one in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}

_in_use: list[Backend] = []  # in a worker: that of its latest task


@dataclass(frozen=True)
class _Placement:
    """`threads` are for one task. A worker of a running cluster has a task for each of its own threads."""

    device: str
    threads: int = 1
    gpus: tuple[int, ...] = ()


class Cluster:
    def __init__(self, client: Client, bundle: Bundle, placement: _Placement, owned: ExitStack) -> None:
        self._client, self._limits, self._owned = client, bundle.manifest.limits, owned
        self._placement = placement
        # A task and not scattered data, so that it outlives the worker that first held it.
        self._bundle = self._submit(Bundle, bundle.manifest, bundle.graph)

    @classmethod
    def start(cls, bundle: Bundle, device: str, workers: int) -> "Cluster":
        with ExitStack() as owned:
            owned.enter_context(dask.config.set(_LOCAL_CONFIG))
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                # A key for this run alone, or any user of the machine could have the workers run code.
                security=True,
                dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            client = owned.enter_context(Client(owned.enter_context(cluster), set_as_default=False))
            client.run(_settle_in)
            placement = _Placement(device, max(1, CPU_COUNT // workers), tuple(gpus_for(device)))
            return cls(client, bundle, placement, owned.pop_all())

    @classmethod
    def join(cls, bundle: Bundle, device: str, scheduler: Any) -> "Cluster":
        """`scheduler` is an address, a cluster object or a client, which is left open."""
        owned = ExitStack()
        if not isinstance(scheduler, Client):
            try:
                scheduler = owned.enter_context(
                    Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError, TypeError) as error:
                raise InputError(
                    f"No Dask scheduler answers at {scheduler} ({error}); expected an address such as "
                    "tcp://host:8786. Start one, or leave out ⟦scheduler⟧ to score on this machine."
                ) from error
        return cls(scheduler, bundle, _Placement(device), owned)

    def load_model(self) -> None:
        if _outcome(self._submit(_load_model, self._bundle, self._placement)):
            raise TcdetectError("Workers died as they loaded the model. Give each at least 1.5 GB of memory.")

    def devices(self) -> str:
        loaded = self._client.run(_loaded_devices, on_error="ignore").values()
        devices = " and ".join(sorted(set().union(*loaded))) or "workers that have since left"
        return f"{devices}, {len(loaded)} Dask worker{'s' * (len(loaded) != 1)}"

    def survey(self, sources: list[SignedInput]) -> Iterator[Survey | InputError]:
        return map(_outcome, [self._submit(tasks.survey, source, self._limits) for source in sources])

    def score(
        self, parts: Iterable[Part], advance: Callable[[int], None]
    ) -> Iterator[tuple[Part, InputError | None]]:
        """Only a few parts are in the cluster at a time, so that memory does not grow with the job."""
        waiting, running = enumerate(parts), as_completed(loop=self._client.loop)
        work: dict[Future, Block | Part] = {}
        blocks_of: dict[Future, list[Future]] = {}

        def start(item: Block | Part, future: Future) -> Future:
            work[future] = item
            running.add(future)
            return future

        def score_block(block: Block, order: int = 0) -> Future:
            return start(
                block, self._submit(_score_block, block, self._bundle, self._placement, priority=-order)
            )

        def write_part(part: Part, blocks: list[Future]) -> Future:
            return start(part, self._submit(tasks.write_part, part, *blocks, priority=1))

        def top_up() -> None:
            wanted = 8 * max(2, sum(self._client.nthreads().values()))
            while len(work) < wanted and (following := next(waiting, None)):
                order, part = following
                blocks = [score_block(block, order) for block in part.blocks]
                blocks_of[write_part(part, blocks)] = blocks

        top_up()
        low_water = len(work) // 2
        for future in running:
            done = work.pop(future)
            if isinstance(done, Part):
                blocks = blocks_of.pop(future, [])
                if blocks and _was_fatal(future):
                    # Once more, with the blocks on which workers died as missing.
                    pairs = zip(done.blocks, blocks, strict=True)
                    write_part(
                        done,
                        [score_block(replace(b, is_fatal=True)) if _was_fatal(f) else f for b, f in pairs],
                    )
                else:
                    yield done, _outcome(future)
            elif future.status == "finished":
                advance(done.fields)
            if len(work) <= low_water:
                top_up()
                low_water = len(work) // 2

    def close(self) -> None:
        self._bundle.release()
        self._owned.close()

    def _submit(self, function: Callable[..., Any], *arguments: Any, priority: int = 0) -> Future:
        return self._client.submit(function, *arguments, priority=priority, pure=False)


def _outcome(future: Future) -> Any:
    try:
        return future.result()
    except InputError as error:
        return error
    except KilledWorker as error:
        failure = InputError(
            "Several workers died while they worked on it. Check the file with `tcdetect inspect`, or give "
            "each worker more memory."
        )
        failure.__cause__ = error
        return failure
    except FutureCancelledError as error:
        raise TcdetectError("The Dask scheduler went away. Run the same command again to resume.") from error


def _was_fatal(future: Future) -> bool:
    return future.status != "cancelled" and isinstance(future.exception(), KilledWorker)


def _settle_in() -> None:
    """All workers import this module at once, and the collector then skips all that the imports made."""
    gc.freeze()


def _detector(bundle: Bundle, placement: _Placement) -> Detector:
    """This worker's one model."""
    device = placement.device
    if placement.gpus and (index := placement.gpus[int(get_worker().name) % len(placement.gpus)]):
        device = str(parse_device(device)._replace(gpu=index))
    backend = shared_backend(bundle.graph, device, placement.threads)
    _in_use[:] = [backend]
    return Detector(bundle.manifest, backend)


def _load_model(bundle: Bundle, placement: _Placement) -> None:
    _detector(bundle, placement)


def _loaded_devices() -> list[str]:
    return [str(backend.device) for backend in _in_use]


def _score_block(block: Block, bundle: Bundle, placement: _Placement) -> ScoredBlock:
    return tasks.score_block(block, _detector(bundle, placement))
