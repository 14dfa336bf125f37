"""How soon the service is ready after one of three brokers freezes, beside Kafka's own failover."""

import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from kafka.protocol.metadata import MetadataRequest

from benchmarks.broker import STREAMCLF
from benchmarks.tables import print_machine, print_table
from deploy.kafka.broker import LocalCluster, Node, free_ports
from streamclf_connectors.kafka.client.admin import with_retries
from streamclf_connectors.kafka.client.cluster import Cluster, Connector
from streamclf_connectors.kafka.settings import ConnectionSettings

RATE = 200
STEADY = 20.0
"""Seconds without a break after which a service counts as back. It is longer than any timeout."""
LONGEST_WAIT = 300.0
MODES = {
    "run": [["run"]],
    "a learner and two scorers": [["run", "--learn-only"], ["score"], ["score"]],
}


def wait_for(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + LONGEST_WAIT
    while not condition():
        if time.monotonic() > deadline:
            raise click.ClickException(f"Waited {LONGEST_WAIT:.0f} s for {what}.")
        time.sleep(0.1)


def progress(port: int) -> float | None:
    """The documents and labels that a process has counted, or None if it is not ready."""
    with suppress(OSError):
        server = HTTPConnection("127.0.0.1", port, timeout=5)
        server.request("GET", "/metrics")
        lines = server.getresponse().read().decode().splitlines()
        figures = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        if float(figures.get("streamclf_ready", 0)):
            counters = "streamclf_documents_total", "streamclf_labelled_total"
            return sum(float(figures.get(name, 0)) for name in counters)
    return None


def steady_since(ports: list[int]) -> float:
    """The time from which every process has been ready, and never 3 s without new work done."""
    since = time.monotonic()
    seen = {port: (progress(port), since) for port in ports}

    def is_steady() -> bool:
        nonlocal since
        for port in ports:
            count, now = progress(port), time.monotonic()
            if count is None or now - seen[port][1] > 3:
                since = now
            if count != seen[port][0]:
                seen[port] = count, now
        return time.monotonic() - since > STEADY

    wait_for(is_steady, "the service")
    return since


@contextmanager
def under_load(commands: list[list[str]], brokers: str, folder: Path) -> Iterator[list[int]]:
    """Start the commands and a feed with late labels. Gives the commands' metrics ports."""
    name, ports = f"failover-{uuid.uuid4().hex[:8]}", free_ports(len(commands))
    kafka = ["--brokers", brokers, "--name", name, "--partitions", "6"]
    with ExitStack() as running:

        def start(*arguments: str, **pipes: Any) -> subprocess.Popen[bytes]:
            process = subprocess.Popen([*STREAMCLF, *arguments, "--log-level=warning"], **pipes)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        for command, port in zip(commands, ports, strict=True):
            state = ["--state", str(folder / name)] if command[0] == "run" else []
            start(*command, *state, *kafka, "--metrics-port", str(port))
        wait_for(lambda: all(progress(port) is not None for port in ports), "the start")
        tickets = start("demo", "--emit", "--documents", "300000", stdout=subprocess.PIPE)
        start(
            "feed", "-", *kafka, "--rate", str(RATE), "--label-delay", "200", stdin=tickets.stdout
        )
        yield ports


def partitions(cluster: Cluster) -> list[dict[str, Any]]:
    topics = with_retries(cluster.brokers, cluster.admin.client.describe_topics)
    return [partition for topic in topics for partition in topic["partitions"]]


def restore_leaders(cluster: Cluster) -> bool:
    with_retries(cluster.brokers, lambda: cluster.admin.client.elect_leaders(0, raise_errors=False))
    return all(
        len(each["isr_nodes"]) == 3 and each["leader_id"] == each["replica_nodes"][0]
        for each in partitions(cluster)
    )


def freeze(node: Node, witness: Node, ports: list[int]) -> tuple[float, float]:
    """Seconds from the freeze until Kafka has failed over, and until the service is back."""
    with Connector(ConnectionSettings(witness.addresses["PLAINTEXT"])).connect() as cluster:
        wait_for(lambda: restore_leaders(cluster), "every replica")
        steady_since(ports)

        def has_failed_over() -> bool:
            """Asked of the witness alone, since a question to the frozen node would hang."""
            topics = cluster.admin.network.request(witness.id, MetadataRequest(topics=None)).topics
            return all(node.id not in p.isr_nodes for topic in topics for p in topic.partitions)

        frozen_at = time.monotonic()
        node.freeze()
        with ThreadPoolExecutor(1) as thread:
            back_at = thread.submit(steady_since, ports)
            wait_for(has_failed_over, "Kafka's failover")
            failed_over_at = time.monotonic()
        node.thaw()
    return failed_over_at - frozen_at, back_at.result() - frozen_at


@click.command(help=__doc__)
def main() -> None:
    print_machine()
    rows = []
    with TemporaryDirectory() as folder, LocalCluster(Path(folder), nodes=3) as cluster:
        for mode, commands in MODES.items():
            with under_load(commands, cluster.address(), Path(folder)) as ports:
                for index, node in enumerate(cluster.nodes):
                    kafka, service = freeze(node, cluster.nodes[index - 1], ports)
                    figures = (f"{each:.1f}" for each in (kafka, service, service - kafka))
                    rows.append([f"{mode}, broker {node.id}", *figures])
                    click.echo(" ".join(rows[-1]), err=True)
    print_table(
        f"Seconds after one of three brokers freezes, at {RATE} documents a second",
        ["", "Kafka has failed over", "ready and working", "difference"],
        rows,
    )


if __name__ == "__main__":
    main()
