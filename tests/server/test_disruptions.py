"""Overload, crashes, departures, reloads and shutdown each cost no more than they must."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPResponse

import psutil
import pytest
from onnx import TensorProto, helper

from benchmarks.serving import running_service, wait_for
from tcdetect.inference.backends.onnx_runtime import INPUT_NAME, OUTPUT_NAME
from tcdetect.inference.bundle import GRAPH_FILE, Bundle, checksum


def read_answer(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.load(response)


def freeze_worker_of(service, request_id):
    worker = psutil.Process(service.wait_for_log("started", request_id=request_id)["worker"])
    worker.suspend()
    return worker


@contextmanager
def replaced_bundle(service, folder, bundle):
    original = Bundle.load(folder)
    bundle.save(folder)
    try:
        yield
    finally:
        original.save(folder)
        service.client.post("/v1/reload").raise_for_status()


def test_a_full_queue_says_when_to_retry(service, small_file, begin_upload):
    content = small_file.read_bytes()
    connections = [begin_upload(service, content)[0] for _ in range(3)]
    refused = service.detect(small_file)
    assert refused.status_code == 429
    assert int(refused.headers["Retry-After"]) >= 1
    assert service.metric("tcdetect_queue_depth") == 3
    assert service.client.get("/readyz").status_code == 200

    for connection in connections:
        connection.sendall(content[-1:])
    assert [read_answer(connection)[0] for connection in connections] == [200] * 3
    assert service.metric("tcdetect_queue_depth") == 0


def test_a_crash_fails_its_own_request_alone(service, small_file, long_file, in_background):
    crashes = service.metric("tcdetect_worker_crashes_total")
    doomed = in_background(service.detect, long_file, "doomed")
    worker = freeze_worker_of(service, "doomed")
    assert service.detect(small_file).status_code == 200
    assert service.client.get("/healthz").status_code == 200

    worker.send_signal(signal.SIGSEGV)
    worker.resume()
    assert doomed.result().status_code == 422
    assert doomed.result().json()["type"].endswith("decoder-crashed")
    assert service.detect(small_file).status_code == 200
    assert service.metric("tcdetect_worker_crashes_total") == crashes + 1
    assert not service.leftovers()


def test_the_death_of_idle_workers_costs_no_request(service, small_file):
    for worker in wait_for(lambda: len(workers := service.workers()) == 2 and workers):
        worker.kill()
    assert service.detect(small_file).status_code == 200


def test_work_stops_when_the_client_leaves(service, long_file, begin_upload):
    connection, request_id = begin_upload(service, long_file.read_bytes(), withheld=0)
    worker = freeze_worker_of(service, request_id)
    connection.close()
    assert service.wait_for_log("answered", request_id=request_id)["cause"] == "client-left"
    wait_for(lambda: not worker.is_running())
    assert not service.leftovers()


def test_an_abandoned_upload_is_removed(service, small_file, begin_upload):
    connection, request_id = begin_upload(service, small_file.read_bytes())
    assert wait_for(service.leftovers)
    connection.close()
    assert service.wait_for_log("answered", request_id=request_id)["status"] == 499
    assert not service.leftovers()


def test_a_reload_lets_requests_finish_on_the_old_bundle(
    service, bundle_folder, detector, small_file, long_file, in_background
):
    renamed = replace(Bundle.load(), manifest=detector.manifest.model_copy(update={"name": "newer"}))
    in_flight = in_background(service.detect, long_file, "in-flight", format="json")
    worker = freeze_worker_of(service, "in-flight")
    with replaced_bundle(service, bundle_folder, renamed):
        service.process.send_signal(signal.SIGHUP)
        service.wait_for_log("model loaded", model="newer")
        worker.resume()
        assert service.detect(small_file, format="json").json()["model"] == "newer"
        assert in_flight.result().json()["model"] == detector.manifest.name
        assert (
            service.metric("tcdetect_model_info") == service.metric("tcdetect_model_info", model="newer") == 1
        )


def truncated(bundle):
    return replace(bundle, graph=bundle.graph[:-9])


def of_another_network(bundle):
    """It loads, and fails only when it is run."""
    tensors = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, None)] for n in (INPUT_NAME, OUTPUT_NAME))
    graph = helper.make_graph([helper.make_node("Identity", [INPUT_NAME], [OUTPUT_NAME])], "other", *tensors)
    content = helper.make_model(
        graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)]
    ).SerializeToString()
    return Bundle(bundle.manifest.model_copy(update={"sha256": {GRAPH_FILE: checksum(content)}}), content)


@pytest.mark.parametrize("spoil", [truncated, of_another_network])
def test_a_bad_bundle_leaves_the_old_one_serving(service, bundle_folder, small_file, spoil):
    before = service.detect(small_file, format="json").json()
    failures = service.metric("tcdetect_model_reloads_total", result="failure")
    with replaced_bundle(service, bundle_folder, spoil(Bundle.load())):
        response = service.client.post("/v1/reload")
        assert response.status_code == 409
        assert str(bundle_folder) not in response.text
        assert service.detect(small_file, format="json").json() == before
    assert service.metric("tcdetect_model_reloads_total", result="failure") == failures + 1


def test_sigterm_drains_running_queued_and_arriving_requests(small_file, long_file, begin_upload, tmp_path):
    with running_service(tmp_path, "--workers", 1, "--threads", 1, "--device", "cpu") as service:
        content = small_file.read_bytes()
        running, request_id = begin_upload(service, long_file.read_bytes(), withheld=0)
        worker = freeze_worker_of(service, request_id)
        queued, _ = begin_upload(service, content, withheld=0)
        arriving, _ = begin_upload(service, content)

        # To every process of the service, as systemd does.
        os.killpg(service.process.pid, signal.SIGTERM)
        service.wait_for_log("draining")
        worker.resume()
        arriving.sendall(content[-1:])
        assert [read_answer(connection)[0] for connection in (running, queued, arriving)] == [200] * 3
        assert service.process.wait() == 0
        wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
        # ONNX Runtime's telemetry would have left a file here too.
        assert not list(service.scratch.iterdir())
        assert all(json.loads(line) for line in service.log_file.read_text().splitlines())


def test_sigterm_is_handled_before_the_service_has_started():
    program = (
        "import signal; from tcdetect.cli import app; from tcdetect.server.settings import ServerSettings\n"
        "ServerSettings.__init__ = lambda *_, **__: signal.raise_signal(signal.SIGTERM)\n"
        "app(['serve'])"
    )
    # With no handler the status is -15, and process 1 would not stop at all.
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == 0
