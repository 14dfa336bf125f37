"""The compose file's service, feed and Prometheus, run on this machine in place of containers."""

import json
import math
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from string import Template
from urllib.parse import urlencode

import pytest
import yaml

from deploy.kafka.broker import free_ports
from tests.kafka.deployment import messages
from tests.kafka.process import Process
from tests.monitor.scraping import eventually, fetch, program, promtool
from tests.teaching.stand_in import StandIn

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy" / "prometheus"
DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text()
IMAGE_ENVIRONMENT = dict(re.findall(r"^ENV (\w+)=(.*)", DOCKERFILE, re.MULTILINE))


@pytest.fixture(scope="module")
def services():
    command = [program("docker-compose", "Docker Compose"), "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]


def test_images_are_pinned_and_ports_are_published_on_loopback_only(services):
    images = [service["image"] for service in services.values() if "build" not in service]
    for image in images + re.findall(r"^FROM (\S+)", DOCKERFILE, re.MULTILINE):
        assert re.search(r":v?\d+\.\d+\.\d+", image)
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_grafana_has_no_administrator_and_the_service_is_not_root(services):
    grafana = services["grafana"]["environment"]
    assert grafana["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    assert grafana["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"
    assert re.search(r"^USER [1-9]", DOCKERFILE, re.MULTILINE)


def test_the_containers_can_find_their_files_and_each_other(services):
    service = services["streamclf"]
    for volume in (volume for each in services.values() for volume in each.get("volumes", [])):
        assert volume["type"] == "volume" or Path(volume["source"]).is_dir()
    for sources in re.findall(r"^COPY (\w.*) \S+$", DOCKERFILE, re.MULTILINE):
        assert all((ROOT / source).exists() for source in sources.split())
    assert IMAGE_ENVIRONMENT["NUMBA_CACHE_DIR"] in [each["target"] for each in service["volumes"]]
    assert IMAGE_ENVIRONMENT["STREAMCLF_METRICS_HOST"] == "0.0.0.0"

    listeners = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"INTERNAL://{service['environment']['STREAMCLF_BROKERS']}" in listeners
    [job] = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"streamclf:{service['ports'][0]['target']}"]}]


def test_prometheus_watches_the_service_through_a_drift(services, deployment, tmp_path):
    service_port, prometheus_port = free_ports(2)
    here = {
        "STREAMCLF_BROKERS": deployment.brokers,
        "STREAMCLF_NAME": deployment.name,
        "STREAMCLF_METRICS_HOST": "127.0.0.1",
        "STREAMCLF_METRICS_PORT": str(service_port),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }

    def query(expression):
        address = f"http://127.0.0.1:{prometheus_port}/api/v1/query?"
        status, body = fetch(address + urlencode({"query": expression}))
        assert status == 200, body
        values = [float(each["value"][1]) for each in json.loads(body)["data"]["result"]]
        assert values, f"no data for {expression}"
        assert all(map(math.isfinite, values)), expression
        return values

    # The volume is a folder of the test's, and the other settings are as the file gives them.
    run, feed = services["streamclf"], services["feed"]
    [state] = [volume["target"] for volume in run["volumes"] if volume["source"] == "state"]
    assert state in run["command"]
    arguments = [deployment.state if word == state else word for word in run["command"]]
    deployment.state.mkdir()
    # The dashboard's row on the teacher needs one. With no budget, it adds no label to the feed's.
    arguments += [*deployment.enter_context(StandIn(str)).flags, "--teacher-budget", "0/h"]
    service = Process(arguments, service_port, tmp_path / "run.log", run["environment"] | here)
    deployment.callback(service.kill)

    def on_this_machine(job):
        job["static_configs"] = [{"targets": [f"127.0.0.1:{service_port}"]}]
        del job["dns_sd_configs"]

    command = prometheus(tmp_path, prometheus_port, "prometheus.yml", on_this_machine)
    deployment.enter_context(running(command))
    service.ready()
    assert health_check(here) == 0

    deployment.enter_context(
        running(feed["entrypoint"] + feed["command"], feed["environment"] | here)
    )
    eventually(lambda: query("streamclf_label_delay_seconds_count > 0"))
    assert query("streamclf_drifts_total") == [0]

    steady = messages(10_000, seed=1)[:2500]
    changed = [each | {"label": f"new {each['label']}"} for each in steady[2000:]]
    deployment.send("documents", [*steady[:2000], *changed, b"not JSON"])
    eventually(lambda: query('ALERTS{alertname="StreamclfDrift", alertstate="firing"}'))
    eventually(lambda: [query(each) for each in recorded_names() + dashboard_queries()])
    # The renamed classes may be under check too, until the model has taken up their new names.
    assert query('count(ALERTS{alertstate="firing", alertname!="StreamclfClassUnderCheck"})') == [1]
    promtool("check", "metrics", input=service.get("/metrics")[1])
    assert steady[0]["text"] not in service.get("/view.json")[1]

    service.stop()
    assert health_check(here) == 1


@contextmanager
def running(command, environment=None):
    process = subprocess.Popen(command, env=os.environ | (environment or {}), process_group=0)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def prometheus(folder, port, shipped, set_targets):
    """The command for a Prometheus with a shipped configuration, but in more of a hurry."""
    config = yaml.safe_load((PROMETHEUS / shipped).read_text())
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    [job] = config["scrape_configs"]
    set_targets(job)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return [
        program("prometheus", "Prometheus"),
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'samples'}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]


def health_check(environment):
    """The exit code of the image's health check."""
    command = json.loads(re.search(r"^HEALTHCHECK.*\n +CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
    return subprocess.run(command, env=os.environ | environment, capture_output=True).returncode


def recorded_names():
    [group] = yaml.safe_load((PROMETHEUS / "recording.yml").read_text())["groups"]
    return [rule["record"] for rule in group["rules"]]


def dashboard_queries(job="streamclf"):
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/streamclf.json").read_text())
    targets = [target for panel in dashboard["panels"] for target in panel.get("targets", [])]
    variables = {"job": job, "__rate_interval": "5m", "__range": "30m"}
    expressions = [each["expr"] for each in targets + dashboard["annotations"]["list"]]
    return [Template(expression).substitute(variables) for expression in expressions]
