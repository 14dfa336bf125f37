"""A learner and its scorers on a real broker: what each costs, and what passes between them."""

import math
import os
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import click
import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.broker import STREAMCLF, cluster
from benchmarks.corpora import read, unpack
from benchmarks.tables import print_machine, print_table
from streamclf.records import Document
from streamclf_connectors.kafka.scaling.model_chunks import assemble, by_model
from streamclf_connectors.kafka.settings import LearningSettings

PARTITIONS = 12
REPLICAS = (1, 2, 4)
COPIES = 3
"""A backlog of documents is the stream so many times over, under new ids."""
DOCUMENTS_A_LABEL = 100
GOAL = 100_000
NOTICED_WITHIN = 1.5
"""Seconds. The backlog takes longer than that to read."""
INTERVAL = LearningSettings().publish_every

Backlog = list[tuple[str, dict[str, Any]]]
"""Messages, each with the role of its topic."""


class Cost(NamedTuple):
    """Seconds for each message of a backlog."""

    cpu: float
    wall: float


class Worker(NamedTuple):
    process: subprocess.Popen[bytes]
    log: Path

    def check(self) -> str:
        if self.process.poll() is not None:
            raise click.ClickException(self.log.read_text())
        return self.log.read_text()

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Deployment(ExitStack):
    def __init__(self, brokers: str, folder: Path) -> None:
        super().__init__()
        self.brokers, self.folder = brokers, folder
        self.name = f"benchmark-{uuid.uuid4().hex[:8]}"
        self.admin = self.enter_context(KafkaAdminClient(bootstrap_servers=brokers))
        self.callback(self._delete_topics)
        self.producer = self.enter_context(
            KafkaProducer(
                bootstrap_servers=brokers,
                transactional_id=f"{self.name}.backlog",
                transaction_timeout_ms=600_000,
                batch_size=1 << 18,
                linger_ms=100,
            )
        )
        self.producer.init_transactions()

    @contextmanager
    def running(self, *arguments: str, copies: int = 1) -> Iterator[list[Worker]]:
        options = ["--brokers", self.brokers, "--name", self.name, "--metrics-port", "0"]
        command = [*STREAMCLF, *arguments, *options, "--partitions", str(PARTITIONS)]
        with ExitStack() as stack:
            workers = []
            for copy in range(copies):
                log = self.folder / f"{arguments[0]}-{copy}.log"
                process = subprocess.Popen(command, stderr=stack.enter_context(log.open("wb")))
                stack.enter_context(process)
                stack.callback(process.terminate)
                workers.append(Worker(process, log))
            while not all(self._is_at_work(each, copies) for each in workers):
                time.sleep(0.1)
            yield workers

    def cost(self, workers: Sequence[Worker], backlog: Backlog, until: str) -> Cost:
        """One commit shows the whole backlog. It is done when the topic `until` has been read."""
        self.producer.begin_transaction()
        sent = [
            self.producer.send(f"{self.name}.{role}", msgspec.json.encode(it), it["id"].encode())
            for role, it in backlog
        ]
        self.producer.flush()
        last = {each.topic_partition: each.offset for each in (future.get() for future in sent)}
        wanted = [each for each in last if each.topic == f"{self.name}.{until}"]
        cpu = sum(each.cpu_seconds() for each in workers)
        self.producer.commit_transaction()
        started = time.perf_counter()
        if {role for role, _ in backlog} != {until}:
            # Labels can overtake documents until the learner has noticed those. One sent later
            # cannot, so it marks the end.
            time.sleep(NOTICED_WITHIN)
            self.producer.begin_transaction()
            mark = self.producer.send(
                f"{self.name}.{until}", b'{"id": "end", "label": "end"}'
            ).get()
            self.producer.commit_transaction()
            last[mark.topic_partition], wanted = mark.offset, [mark.topic_partition]
        while True:
            committed = self.admin.list_group_offsets({self.name: wanted})[self.name]
            if all(committed[each].offset > last[each] for each in wanted):
                break
            for worker in workers:
                worker.check()
            time.sleep(0.05)
        cpu = sum(each.cpu_seconds() for each in workers) - cpu
        return Cost(cpu / len(backlog), (time.perf_counter() - started) / len(backlog))

    def newest_model(self) -> list[Any]:
        partition, records = TopicPartition(f"{self.name}.model", 0), list[Any]()
        with KafkaConsumer(
            bootstrap_servers=self.brokers,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
        ) as consumer:
            consumer.assign([partition])
            while consumer.position(partition) < consumer.end_offsets([partition])[partition]:
                records += consumer.poll(100).get(partition, [])
        return by_model(records)[-1]

    def _is_at_work(self, worker: Worker, copies: int) -> bool:
        log = worker.check()
        share = log.rpartition("Partitions: ")[2].partition(".")[0].split(",")
        return "Published" in log or ("Partitions: " in log and len(share) * copies == PARTITIONS)

    def _delete_topics(self) -> None:
        topics = self.admin.list_topics()
        self.admin.delete_topics([each for each in topics if each.startswith(self.name)])


def documents_of(stream: list[dict[str, Any]], label_every: int = 0) -> Backlog:
    backlog: Backlog = []
    for number, each in enumerate(stream * COPIES, 1):
        name = uuid.uuid4().hex
        backlog.append(("documents", {"id": name, "text": each["text"]}))
        if label_every and (len(stream) * COPIES - number) % label_every == 0:
            backlog.append(("labels", {"id": name, "label": each["label"]}))
    return backlog


def loading(pieces: list[Any]) -> float:
    """The CPU seconds that a scorer takes from a model's pieces to its first answer."""
    started = time.process_time()
    assemble(pieces)[0].answer([Document("", "first")])
    return time.process_time() - started


def measure(deployment: Deployment, stream: list[dict[str, Any]], rounds: int) -> None:
    learner = "run", "--learn-only", "--state"
    with deployment.running(
        *learner, str(deployment.folder / "state"), "--skip-documents"
    ) as workers:
        direct = deployment.cost(workers, [("labels", each) for each in stream], "labels")

    # The counts take turns, so that a machine that slows down weighs on all alike.
    costs: dict[int, list[float]] = {count: [] for count in REPLICAS}
    for count in REPLICAS * rounds:
        click.echo(f"{count} scoring", err=True)
        with deployment.running("score", copies=count) as workers:
            costs[count].append(deployment.cost(workers, documents_of(stream), "documents").cpu)
    scoring = {count: median(each) for count, each in costs.items()}
    rows = [[str(n), f"{s * 1e6:.0f}", f"{s / scoring[1] - 1:+.0%}"] for n, s in scoring.items()]
    print_table("Scorers", ["replicas", "µs of CPU a document", "against one"], rows)

    pieces = deployment.newest_model()
    # Topics of its own, where the scorers' backlogs are not waiting to be read as well.
    with (
        Deployment(deployment.brokers, deployment.folder) as apart,
        apart.running(*learner, str(deployment.folder / "apart")) as workers,
    ):
        joining = apart.cost(workers, documents_of(stream, DOCUMENTS_A_LABEL), "labels")
    ways = {
        "labels with their text, `--skip-documents`": direct,
        f"documents, and a late label for 1 in {DOCUMENTS_A_LABEL}": joining,
    }
    rows = [[way, f"{it.cpu * 1e6:.0f}", f"{1 / it.wall:,.0f}"] for way, it in ways.items()]
    print_table("The learner", ["reading", "µs of CPU a message", "messages a second"], rows)

    size = sum(len(piece.value) for piece in pieces) / 1e6
    load = min(loading(pieces) for _ in range(3))
    header = ["terms", "MB a model", f"MB a second, every {INTERVAL:g} s", "CPU seconds to load"]
    figures = [f"{assemble(pieces)[0].model.terms:,}", f"{size:.1f}", f"{size / INTERVAL:.2f}"]
    print_table("The model topic", header, [[*figures, f"{load:.2f}"]])

    cores = math.ceil(GOAL * max(scoring.values()) / (1 - load / INTERVAL))
    labels = GOAL / DOCUMENTS_A_LABEL
    rows = [
        ["scorers, one busy core each", str(cores)],
        ["MB a second of models to them", f"{cores * size / INTERVAL:.0f}"],
        ["share of the learner's ceiling, labels with text", f"{direct.wall * labels:.0%}"],
        ["share of the learner's ceiling, reading documents", f"{joining.wall * GOAL:.0%}"],
    ]
    title = f"Projection: {GOAL:,} documents and {labels:,.0f} labels a second"
    print_table(title, ["", "needed"], rows)


@click.command(help=__doc__)
@click.option("--brokers", help="A cluster to use. By default a local broker is started.")
@click.option("--rounds", default=3, show_default=True, help="Scorers' costs are medians.")
def main(brokers: str | None, rounds: int) -> None:
    print_machine()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        stream = read(unpack("20news", folder))
        brokers = stack.enter_context(cluster(brokers, folder))
        measure(stack.enter_context(Deployment(brokers, folder)), stream, rounds)


if __name__ == "__main__":
    main()
