"""The alert rules and the dashboard, against a real Prometheus, Alertmanager and service."""

import json
import math
import re
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
import yaml

from benchmarks.serving import running_service, wait_for, write_field
from programs import find_program


@pytest.fixture(scope="module")
def rules(deploy):
    (group,) = yaml.safe_load((deploy / "prometheus/alerts.yml").read_text())["groups"]
    return group["rules"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    find_program("prometheus")
    folder = tmp_path_factory.mktemp("service")
    flags = ["--device", "cpu", "--expect-gpu", "--workers", 1, "--threads", 1, "--feeds", folder / "feeds"]
    with running_service(folder, *flags) as running:
        yield running


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


@pytest.fixture(scope="module")
def alertmanager(deploy, tmp_path_factory):
    """Its address, and the messages that its forecasters' receiver has got on loopback."""
    program, folder = find_program("prometheus-alertmanager"), tmp_path_factory.mktemp("alertmanager")
    address, messages = free_address(), []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    def is_ready():
        with suppress(httpx.HTTPError):
            return httpx.get(f"http://{address}/-/ready", trust_env=False).is_success

    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        config = yaml.safe_load((deploy / "alertmanager/alertmanager.yml").read_text())
        (forecasters,) = (each for each in config["receivers"] if each["name"] == "forecasters")
        forecasters["webhook_configs"] = [{"url": f"http://127.0.0.1:{receiver.server_port}"}]
        (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
        flags = ["--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address="]
        with subprocess.Popen([program, *flags, f"--web.listen-address={address}"], cwd=folder) as process:
            try:
                wait_for(lambda: process.poll() is not None or is_ready())
                assert process.poll() is None
                yield address, messages
            finally:
                process.kill()
                receiver.shutdown()


@pytest.fixture(scope="module")
def query(service, alertmanager, deploy, tmp_path_factory):
    """PromQL to results, once a request and a feed's frame have been scored between two scrapes."""
    folder = tmp_path_factory.mktemp("prometheus")
    config = yaml.safe_load((deploy / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(deploy / "prometheus" / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [f"127.0.0.1:{service.port}"]
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [alertmanager[0]]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = free_address()

    def ask(expression):
        answer = httpx.post(f"http://{address}/api/v1/query", data={"query": expression}, trust_env=False)
        return answer.raise_for_status().json()["data"]["result"]

    def scraped():
        with suppress(httpx.HTTPError):
            return ask("tcdetect_workers")

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    # An alert that fires before Prometheus has found its Alertmanager is otherwise sent a minute later.
    flags.append("--rules.alert.resend-delay=1s")
    with subprocess.Popen([find_program("prometheus"), *flags], cwd=folder) as prometheus:
        try:
            wait_for(scraped)
            field = write_field(folder / "field.nc")
            service.client.post("/v1/feeds/pacific", content=field.read_bytes()).raise_for_status()
            service.detect(field).raise_for_status()
            wait_for(lambda: ask('tcdetect_requests_total{route="/v1/detect", status="200"} > 0'))
            yield ask
        finally:
            prometheus.kill()


def test_every_alert_has_a_case_and_passes_it(output_of, deploy, rules):
    cases = deploy / "prometheus/alerts.test.yml"
    output_of("promtool", "check", "config", deploy / "prometheus/prometheus.yml")
    output_of("promtool", "test", "rules", cases)
    checks = [
        check for case in yaml.safe_load(cases.read_text())["tests"] for check in case["alert_rule_test"]
    ]
    assert {check["alertname"] for check in checks if check["exp_alerts"]} == {
        rule["alert"] for rule in rules
    }


def test_metrics_follow_the_naming_conventions(output_of, service):
    assert output_of("promtool", "check", "metrics", input=service.client.get("/metrics").text) == ""


def test_every_dashboard_query_gives_a_number(query, deploy):
    panels = json.loads((deploy / "grafana/dashboards/tcdetect.json").read_text())["panels"]
    assert panels
    for target in (target for panel in panels for target in panel["targets"]):
        results = query(target["expr"].replace("$__rate_interval", "5m"))
        assert results, target["expr"]
        for result in results:
            assert math.isfinite(float(result["value"][1])), target["expr"]
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(result["metric"])


def test_alerts_name_only_series_that_exist(query, rules):
    selectors = {found for rule in rules for found in re.findall(r"tcdetect_\w+(?:{[^}]*})?", rule["expr"])}
    assert selectors
    assert [selector for selector in selectors if not query(selector)] == []


def test_a_service_on_the_cpu_with_old_input_raises_its_alerts(query):
    assert wait_for(lambda: query('ALERTS{alertname="TcdetectOnCpu"}'))
    assert wait_for(lambda: query('ALERTS{alertname="TcdetectStaleInput"}'))
    assert wait_for(lambda: query('ALERTS{alertname="TcdetectFeedStale", feed="pacific"}'))


def test_a_new_storm_reaches_the_forecasters_receiver(query, alertmanager):
    (alert,) = wait_for(lambda: alertmanager[1])[0]["alerts"]
    assert alert["annotations"]["summary"] == "Feed pacific has a new cyclone in basin WP: storm 1."
