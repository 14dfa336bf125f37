"""The Kubernetes manifests and the compose profile, with processes in place of containers."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import kubernetes_validate
import pytest
import yaml

from deploy.kafka.broker import free_ports
from tests.deploy.test_compose import (
    DOCKERFILE,
    IMAGE_ENVIRONMENT,
    ROOT,
    dashboard_queries,
    prometheus,
    running,
)
from tests.kafka.deployment import messages
from tests.kafka.process import Process
from tests.kafka.scaling.replicas import shares
from tests.monitor.scraping import eventually, fetch, program

FOLDER = ROOT / "deploy" / "kubernetes"
KUSTOMIZATION = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())
RESOURCES = {
    resource["kind"]: resource
    for name in KUSTOMIZATION["resources"]
    for resource in yaml.safe_load_all((FOLDER / name).read_text())
}


def container_of(kind):
    [container] = RESOURCES[kind]["spec"]["template"]["spec"]["containers"]
    return container


@pytest.fixture(scope="module")
def services():
    compose = program("docker-compose", "Docker Compose")
    command = [compose, "--profile", "scale", "config", "--format", "json"]
    environment = os.environ | {"STREAMCLF_LEARN_ONLY": "true"}
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))["services"]


@pytest.mark.parametrize("kind", RESOURCES)
def test_a_manifest_fits_the_schema(kind):
    kubernetes_validate.validate(RESOURCES[kind], "1.34", strict=True)


@pytest.mark.parametrize("kind", ["StatefulSet", "Deployment"])
def test_a_pod_fits_the_image(kind):
    pod, container = RESOURCES[kind]["spec"]["template"]["spec"], container_of(kind)
    assert f"USER {pod['securityContext']['runAsUser']}:" in DOCKERFILE
    assert f"EXPOSE {container['ports'][0]['containerPort']}" in DOCKERFILE
    mounts = [each["mountPath"] for each in container["volumeMounts"]]
    assert IMAGE_ENVIRONMENT["NUMBA_CACHE_DIR"] in mounts


def test_no_annotation_has_the_pods_scraped_under_a_job_that_the_alerts_do_not_know():
    assert not any("prometheus.io/" in path.read_text() for path in FOLDER.iterdir())


def test_the_profile_has_a_learner_and_scorers_that_prometheus_finds(services):
    assert services["streamclf"]["environment"]["STREAMCLF_LEARN_ONLY"] == "true"
    assert "ports" not in services["scorer"]  # Replicas could not share one.
    config = yaml.safe_load((ROOT / "deploy" / "prometheus" / "prometheus.yml").read_text())
    [discovery] = config["scrape_configs"][0]["dns_sd_configs"]
    assert discovery["names"] == ["scorer"]


@pytest.fixture
def discovering_prometheus():
    for folder in os.get_exec_path():
        found = Path(folder, "prometheus")
        if found.is_file() and b"kubernetes_pod_phase" in found.read_bytes():
            return found
    pytest.skip("install a Prometheus that has Kubernetes discovery, which Debian's lacks")


def pod_of(kind, name, port, phase="Running"):
    """A pod of the shipped template, with a port of this machine in place of an address."""
    template = RESOURCES[kind]["spec"]["template"]
    ports = [each | {"containerPort": port} for each in container_of(kind)["ports"]]
    return {
        "metadata": template["metadata"] | {"name": name, "namespace": "support"},
        "spec": {"containers": [container_of(kind) | {"ports": ports}]},
        "status": {"phase": phase, "podIP": "127.0.0.1"},
    }


@contextmanager
def pods_api(pods):
    """As much of a Kubernetes API server as discovery asks for: a list, and a quiet watch."""
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            query = parse_qs(urlsplit(self.path).query)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            if "watch" in query:
                closing.wait()
                return
            label = tuple(query["labelSelector"][0].split("="))
            items = [pod for pod in pods if label in pod["metadata"]["labels"].items()]
            listed = {"kind": "PodList", "apiVersion": "v1", "metadata": {"resourceVersion": "1"}}
            self.wfile.write(json.dumps(listed | {"items": items}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            closing.set()
            server.shutdown()


def test_the_shipped_pods_all_work_and_are_scraped_as_the_alerts_expect(
    services, deployment, discovering_prometheus
):
    assert services["scorer"]["command"] == container_of("Deployment")["args"]
    replicas = RESOURCES["Deployment"]["spec"]["replicas"]
    kinds = ["StatefulSet", *["Deployment"] * replicas]
    prometheus_port, evicted_port, *ports = free_ports(2 + len(kinds))
    [settings] = KUSTOMIZATION["configMapGenerator"]
    in_a_pod = dict(literal.split("=") for literal in settings["literals"]) | {
        "STREAMCLF_BROKERS": deployment.brokers,
        "STREAMCLF_NAME": deployment.name,
        "STREAMCLF_PORT": "tcp://127.0.0.1:9464",  # As for a Service named streamclf.
    }
    processes, pods = [], [pod_of("Deployment", "evicted", evicted_port, "Failed")]
    for kind, port in zip(kinds, ports, strict=True):
        arguments = container_of(kind)["args"]
        if kind == "StatefulSet":
            arguments = [*arguments[:-1], deployment.state]
        environment = in_a_pod | {"STREAMCLF_METRICS_PORT": str(port)}
        processes.append(Process(arguments, port, deployment.folder / f"{port}.log", environment))
        deployment.callback(processes[-1].kill)
        pods.append(pod_of(kind, f"pod-{port}", port))
    api = deployment.enter_context(pods_api(pods))

    def discover(job):
        job["kubernetes_sd_configs"][0]["api_server"] = api

    _, *flags = prometheus(deployment.folder, prometheus_port, "kubernetes.yml", discover)
    deployment.enter_context(running([discovering_prometheus, *flags]))
    processes[0].wait_until(lambda: shares(deployment) == [2] * replicas, "work for every scorer")
    for process, kind in zip(processes, kinds, strict=True):
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert process.ready().get(container_of(kind)[probe]["httpGet"]["path"])[0] == 200

    def query(expression):
        address = f"http://127.0.0.1:{prometheus_port}/api/v1/query?"
        answer = json.loads(fetch(address + urlencode({"query": expression}))[1])
        return [float(each["value"][1]) for each in answer["data"]["result"]]

    def counted_once():
        [ready] = [q for q in dashboard_queries("streamclf-support") if "streamclf_ready" in q]
        assert query(ready) == [len(kinds)]
        assert sorted(query("streamclf_documents_total")) == [0, 100, 100, 100]
        assert query("sum(streamclf_labelled_total)") == [300]
        assert query('ALERTS{severity="critical"}') == []  # Not even pending.
        assert query("sum(streamclf_rejected_total)") == [6]
        return True

    documents = messages(300)
    for partition in range(6):
        deployment.send("documents", [*documents[partition::6], b"not JSON"], partition=partition)
    eventually(counted_once)
    processes[1].kill()
    down = f'ALERTS{{alertname="StreamclfDown", instance="pod-{ports[1]}"}}'
    eventually(lambda: query(down))
