"""Kill workers, reload, and send SIGTERM, each under load, and count the accepted requests that are lost."""

import signal
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

import psutil
import typer

from benchmarks.service_load import LONGEST_RUN_SECONDS, conclude, good_cases, under_load
from benchmarks.serving import Service, running_service, wait_for

CLIENTS = 8
PAUSE_SECONDS = 2


def kill_workers(service: Service, seconds: float) -> int:
    killed = set()
    for _ in range(int(seconds / PAUSE_SECONDS) or 1):
        time.sleep(PAUSE_SECONDS)
        wait_for(lambda: service.wait_for_log("started")["worker"] not in killed)
        pid = service.wait_for_log("started")["worker"]
        psutil.Process(pid).kill()
        killed.add(pid)
    return len(killed)


def reload(service: Service, seconds: float) -> int:
    for _ in range(int(seconds / PAUSE_SECONDS) or 1):
        time.sleep(PAUSE_SECONDS)
        loads = len(service.logged("model loaded"))
        service.process.send_signal(signal.SIGHUP)
        wait_for(partial(_has_loaded_more, service, loads))
    return len(service.logged("model loaded")) - 1


def _has_loaded_more(service: Service, loads: int) -> bool:
    return len(service.logged("model loaded")) > loads


def terminate(service: Service, seconds: float) -> int:
    time.sleep(seconds)
    service.process.terminate()
    if status := service.process.wait():
        raise RuntimeError(f"the service exited with {status}")
    return 1


def main(
    seconds: Annotated[int, typer.Option(min=5, max=LONGEST_RUN_SECONDS, help="For all three.")] = 90,
) -> None:
    checks = []
    with tempfile.TemporaryDirectory() as name:
        cases = good_cases(Path(name))
        with running_service(Path(name)) as service:
            for disrupt in (kill_workers, reload, terminate):
                with under_load(service, cases, CLIENTS) as outcomes:
                    times = disrupt(service, seconds / 3)
                ids = {entry["request_id"] for entry in service.logged("accepted")}
                accepted = [outcome for outcome in outcomes if outcome.request_id in ids]
                lost = Counter(outcome.status for outcome in accepted if not outcome.right)
                allowed = Counter({422: times} if disrupt is kill_workers else {})
                # Only a service that is stopping may turn a connection away.
                all_let_in = disrupt is terminate or len(accepted) == len(outcomes)
                figure = f"{lost.total()} of {len(accepted)} accepted requests lost {dict(lost) or ''}"
                met = bool(accepted) and all_let_in and lost <= allowed
                checks.append((f"{disrupt.__name__.replace('_', ' ')} × {times}", figure, met))
    conclude(checks)


if __name__ == "__main__":
    typer.run(main)
