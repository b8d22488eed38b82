"""Scoring on several threads of one process."""

import threading
from types import SimpleNamespace

import pandas as pd
import pytest
import xarray as xr

from tcdetect import InputError
from tcdetect.batch import OutputFolder, allocation, cluster, tasks, workers
from tcdetect.inference.bundle import Bundle

GLOBAL = SimpleNamespace(cells=800 * 2880, pixels=1_840_000)


@pytest.fixture
def four_lanes(monkeypatch, small_parts):
    monkeypatch.setattr(allocation, "CPU_COUNT", 4)
    monkeypatch.setattr(allocation, "BLOCK_PIXELS", 1)


def test_lanes_give_what_one_thread_does(files, score, out, tmp_path, request, monkeypatch):
    score(files, out=tmp_path / "alone")
    request.getfixturevalue("four_lanes")
    together = threading.Barrier(4, timeout=30)

    def meet_first(block, detector, score_block=tasks.score_block):
        together.wait()
        return score_block(block, detector)

    monkeypatch.setattr(tasks, "score_block", meet_first)
    score(files)
    alone, shared = OutputFolder(tmp_path / "alone"), OutputFolder(out)
    xr.testing.assert_allclose(alone.maps(), shared.maps())
    pd.testing.assert_frame_equal(alone.tracks(), shared.tracks())


def test_one_inputs_fault_spares_those_in_other_lanes(files, score, four_lanes, monkeypatch):
    def fail_in_b(block, detector, score_block=tasks.score_block):
        if block.source.path.name == "b.nc" and block.steps.start == 1:
            raise InputError("b.nc cannot be read")
        return score_block(block, detector)

    monkeypatch.setattr(tasks, "score_block", fail_in_b)
    summary = score(files)
    assert (summary.fields, list(summary.failures)) == (8, [files / "b.nc"])


def test_an_interruption_leaves_no_thread_and_resumes(files, score, four_lanes):
    def interrupt(doing, done, total):
        if doing == "Scoring" and done == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        score(files, progress=interrupt)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("scoring")]
    assert score(files).fields_scored == 8


def test_a_second_interruption_still_waits_for_the_lanes(files, score, four_lanes, monkeypatch):
    inside, left = threading.Event(), threading.Event()

    def slowly(block, detector, score_block=tasks.score_block):
        if block.steps.start == 1:
            inside.set()
            left.wait(30)
        return score_block(block, detector)

    def interrupt(doing, done, total):
        if doing == "Scoring" and done and inside.wait(30):
            raise KeyboardInterrupt

    def interrupted_once(futures, wait=workers.wait):
        if not left.is_set():
            left.set()
            raise KeyboardInterrupt
        wait(futures)

    monkeypatch.setattr(tasks, "score_block", slowly)
    monkeypatch.setattr(workers, "wait", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        score(files, progress=interrupt)
    assert left.is_set()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("scoring")]


@pytest.mark.parametrize(
    ("model", "cores", "fields", "is_cluster"),
    [
        ("ensemble", 16, 8, False),
        ("ensemble", 16, 20, True),
        ("fast", 16, 100, False),
        ("fast", 16, 400, True),
        ("fast", 2, 400, False),
        ("fast", 2, 4000, True),
    ],
)
def test_a_cluster_starts_only_for_long_work(monkeypatch, model, cores, fields, is_cluster):
    monkeypatch.setattr(allocation, "CPU_COUNT", cores)
    monkeypatch.setattr(allocation, "default_workers", lambda device: 2)
    monkeypatch.setattr(cluster.Cluster, "start", lambda *_: "a cluster")
    chosen = allocation.WorkersOnDemand(Bundle.load(model), "cpu", None, None).for_scoring([(fields, GLOBAL)])
    assert (chosen == "a cluster") is is_cluster
