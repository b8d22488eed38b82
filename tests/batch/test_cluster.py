"""On a real scheduler with two worker processes, all on loopback."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial
from types import SimpleNamespace

import dask
import pandas as pd
import psutil
import pytest
import xarray as xr
from distributed import Client, LocalCluster

from tcdetect import InputError
from tcdetect.batch import OutputFolder, cluster, tasks
from tcdetect.errors import InputWarning
from tcdetect.inference.bundle import Bundle


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with ExitStack() as stack:
        running = stack.enter_context(LocalCluster(n_workers=2, threads_per_worker=2, **options))
        yield stack.enter_context(Client(running, set_as_default=False))


@pytest.fixture
def many_files(field, score, tmp_path):
    """Also scores them without a break, into `unbroken`."""
    (tmp_path / "many").mkdir()
    for index in range(8):
        later = field["time"][:6] + pd.Timedelta(hours=36 * index)
        field[index % 6 :][:6].assign_coords(time=later).to_netcdf(tmp_path / "many" / f"{index}.nc")
    score(tmp_path / "many", out=tmp_path / "unbroken", workers=1)
    return tmp_path / "many"


def assert_as_unbroken(out):
    unbroken = out.parent / "unbroken"
    for name in ("detections.csv", "tracks.csv"):
        assert (out / name).read_bytes() == (unbroken / name).read_bytes()
    assert {path.name for path in out.glob("maps/*")} == {path.name for path in unbroken.glob("maps/*")}
    assert not list(out.rglob(".partial-*"))
    with OutputFolder(out).maps() as maps, OutputFolder(unbroken).maps() as expected:
        xr.testing.assert_identical(maps.compute(), expected.compute())


def test_a_run_that_loses_a_worker(client, many_files, score, out, monkeypatch):
    monkeypatch.setattr(tasks, "BLOCK_PIXELS", 50_000)
    victims, killed = list(client.run(os.getpid).values()), []

    def kill_one(doing, done, total):
        if doing == "Scoring" and done >= total / 3 and not killed:
            killed.append(victims[0])
            os.kill(victims[0], signal.SIGKILL)

    summary = score(many_files, scheduler=client.scheduler.address, progress=kill_one)
    assert killed
    assert not summary.failures
    assert_as_unbroken(out)


KILLED_HALF_WAY = """
import os, signal, sys
from pathlib import Path
from tcdetect.batch import score

def die(doing, done, total):
    if len(list(Path(sys.argv[2]).glob("maps/*.nc"))) >= 3:
        os.kill(os.getpid(), signal.SIGKILL)

score(*sys.argv[1:3], model=sys.argv[3], device="cpu", scheduler=sys.argv[4], progress=die)
"""


def test_a_run_killed_half_way(client, many_files, score, out, tiny):
    address = client.scheduler.address
    run = subprocess.run([sys.executable, "-c", KILLED_HALF_WAY, many_files, out, tiny, address], check=False)
    assert run.returncode == -signal.SIGKILL
    assert not (out / "detections.csv").exists()
    assert score(many_files, scheduler=address).fields_scored <= 48 - 3 * 6
    assert_as_unbroken(out)


def test_workers_keep_one_model_and_survive_a_bad_file(client, files, field, score):
    def models():
        from tcdetect.batch.cluster import _in_use

        return [backend.threads for backend in _in_use]

    (field + 5e4).assign_attrs(field.attrs)[8:].to_netcdf(files / "a.nc")
    (files / "empty.nc").touch()
    summary = score(files, scheduler=client)
    assert (list(summary.failures), summary.fields) == ([files / "a.nc", files / "empty.nc"], 8)
    assert summary.device.startswith("cpu")
    assert [1] in (loaded := list(client.run(models).values()))
    assert all(threads in ([], [1]) for threads in loaded)


def test_a_block_on_which_workers_die_costs_only_itself(files, score, out, monkeypatch):
    def die_on_second_step(block, *model, score_block=cluster._score_block):
        if block.steps.start == 1 and not block.is_fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return score_block(block, *model)

    monkeypatch.setattr(tasks, "BLOCK_PIXELS", 1)
    monkeypatch.setattr(cluster, "_score_block", die_on_second_step)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as running,
        pytest.warns(InputWarning),
    ):
        summary = score(files / "a.nc", scheduler=running)
    assert "workers died" in summary.warnings[0]
    with OutputFolder(out).maps() as maps:
        assert maps["scored_fraction"][1] == 0
    monkeypatch.undo()
    assert score(files / "a.nc").scored_fraction == 1


def test_a_local_cluster_listens_on_loopback_only(files, score):
    here, addresses = psutil.Process(), set()

    def listening():
        sockets = [each for process in (here, *here.children(True)) for each in process.net_connections()]
        return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}

    def look(doing, done, total):
        if doing == "Scoring":
            addresses.update(listening() - before)

    before = listening()
    assert score(files, workers=2, progress=look).device == "cpu, 2 Dask workers"
    assert {address.ip for address in addresses} == {"127.0.0.1"}
    assert not addresses & listening()


def test_a_local_cluster_takes_no_client_without_its_key(tiny):
    with closing(cluster.Cluster.start(Bundle.load(tiny), "cpu", 1)) as local:
        address = local._client.scheduler.address.replace("tls://", "tcp://")
        with pytest.raises(OSError):
            Client(address, timeout=0.5, set_as_default=False)


def test_local_workers_take_a_gpu_each(tiny, monkeypatch):
    monkeypatch.setattr(cluster, "_in_use", [])
    monkeypatch.setattr(cluster, "shared_backend", lambda graph, device, threads: device)
    placement, devices = cluster._Placement("auto", gpus=(0, 1)), []
    for name in range(3):
        monkeypatch.setattr(cluster, "get_worker", partial(SimpleNamespace, name=name))
        devices.append(cluster._detector(Bundle.load(tiny), placement).backend)
    assert devices == ["auto", "auto:1", "auto"]


def test_an_absent_scheduler_is_one_message(files, score, out, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            score(files, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert not out.exists()
