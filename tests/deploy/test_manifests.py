"""Compose and Kubernetes files through their real clients, which need no engine or cluster for this."""

import os
import re
import subprocess

import kubernetes_validate
import pytest
import yaml

from benchmarks.serving import KEY
from programs import find_program
from tcdetect.server.settings import RequestLimits, ServerSettings

KUBERNETES_VERSION = "1.33"


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_compose(output_of, deploy, target):
    files = ["-f", "compose.yaml", *(["-f", "compose.cuda.yaml"] if target == "cuda" else [])]
    secrets = {"TCDETECT_API_KEY": KEY, "GRAFANA_PASSWORD": "for-tests"}
    config = output_of("docker-compose", *files, "config", cwd=deploy, env=os.environ | secrets)
    services = yaml.safe_load(config)["services"]
    assert services.keys() == {"tcdetect", "prometheus", "alertmanager", "grafana"}
    assert (
        f"feeds:{services['tcdetect']['environment']['TCDETECT_FEEDS']}"
        in (deploy / "compose.yaml").read_text()
    )
    assert services["tcdetect"]["build"]["target"] == target
    assert f" AS {target}\n" in (deploy.parent / "Dockerfile").read_text()
    assert ("nvidia" in config) == (target == "cuda")
    assert all("127.0.0.1" in str(port) for service in services.values() for port in service["ports"])
    for source in re.findall(r"- (\./[^:]+):", (deploy / "compose.yaml").read_text()):
        assert (deploy / source).is_dir()


def test_compose_has_no_default_key(deploy):
    environment = os.environ | {"TCDETECT_API_KEY": "", "GRAFANA_PASSWORD": "for-tests"}
    command = [find_program("docker-compose"), "--env-file", os.devnull, "config"]
    result = subprocess.run(command, cwd=deploy, env=environment, capture_output=True, text=True)
    assert result.returncode
    assert "set a key" in result.stderr


@pytest.mark.parametrize("overlay", ["gpu", "cpu"])
def test_kustomize(output_of, deploy, overlay):
    built = output_of("kubectl", "kustomize", deploy / "kubernetes" / overlay)
    resources = {resource["kind"]: resource for resource in yaml.safe_load_all(built)}
    monitor = resources.pop("ServiceMonitor")
    assert resources.keys() == {"Deployment", "Service", "HorizontalPodAutoscaler"}
    for resource in resources.values():
        kubernetes_validate.validate(resource, KUBERNETES_VERSION, strict=True)

    service, pod = resources["Service"], resources["Deployment"]["spec"]["template"]
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    assert monitor["spec"]["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert pod["spec"]["terminationGracePeriodSeconds"] > RequestLimits().deadline_seconds
    assert ("nvidia.com/gpu" in built) == (overlay == "gpu")


@pytest.mark.parametrize("overlay", ["gpu-feeds", "cpu-feeds"])
def test_feeds_have_a_volume_and_one_writer(output_of, deploy, overlay):
    built = output_of("kubectl", "kustomize", deploy / "kubernetes" / overlay)
    resources = {resource["kind"]: resource for resource in yaml.safe_load_all(built)}
    assert resources.keys() == {"Deployment", "Service", "ServiceMonitor", "PersistentVolumeClaim"}
    for kind in ("Deployment", "PersistentVolumeClaim"):
        kubernetes_validate.validate(resources[kind], KUBERNETES_VERSION, strict=True)

    deployment = resources["Deployment"]["spec"]
    assert (deployment["replicas"], deployment["strategy"]) == (1, {"type": "Recreate"})
    pod, claim = deployment["template"]["spec"], resources["PersistentVolumeClaim"]["metadata"]["name"]
    (container,) = pod["containers"]
    variables = {variable["name"]: variable.get("value") for variable in container["env"]}
    assert {"name": "feeds", "mountPath": variables["TCDETECT_FEEDS"]} in container["volumeMounts"]
    assert {"name": "feeds", "persistentVolumeClaim": {"claimName": claim}} in pod["volumes"]
    assert "TCDETECT_API_KEY" in variables
    assert pod["securityContext"]["fsGroup"] == pod["securityContext"]["runAsGroup"]


def test_the_operators_rules_are_prometheuss_own(output_of, deploy):
    resource = yaml.safe_load(output_of("sh", deploy / "kubernetes/prometheus-rule.sh"))
    assert resource["spec"] == yaml.safe_load((deploy / "prometheus/alerts.yml").read_text())


def test_every_variable_that_is_set_is_a_setting(deploy):
    files = [deploy.parent / "Dockerfile", *deploy.rglob("*.yaml")]
    used = {name.lower() for file in files for name in re.findall(r"TCDETECT_(\w+)", file.read_text())}
    assert used
    assert used <= ServerSettings.model_fields.keys()
