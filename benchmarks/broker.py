"""The service on a real broker: its rate beside a bare kafka-python loop, and its latency."""

import math
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median, quantiles
from tempfile import TemporaryDirectory

import click
import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.corpora import read, unpack
from benchmarks.tables import print_machine, print_table
from deploy.kafka.broker import LocalCluster
from deploy.kafka.registry import local_registry
from streamclf.messages.avro import AvroWriter
from streamclf_connectors.kafka.schemas.registry import Registry
from streamclf_connectors.kafka.settings import RegistrySettings
from streamclf_connectors.kafka.writing.routing import topic_of_class

STREAMS = ("reuters-single", "20news", "spamassassin")
BARE = "bare loop"
SERVICES = {"perceptron": ["--learner", "perceptron"], "default": []}
STREAMCLF = [sys.executable, "-m", "streamclf"]
RATE = 1000
ROUTING = "--route", "NAME.to.{label}", "--keep-key", "--copy-headers", "--include-document"


@contextmanager
def cluster(brokers: str | None, folder: Path) -> Iterator[str]:
    """The given brokers, or else the address of a local one that runs for as long as the block."""
    if brokers is not None:
        yield brokers
        return
    with LocalCluster(folder / "broker") as local:
        yield local.address()


@contextmanager
def new_topics(brokers: str, classes: Iterable[str] = ()) -> Iterator[tuple[KafkaAdminClient, str]]:
    name = f"benchmark-{uuid.uuid4().hex[:8]}"
    with KafkaAdminClient(bootstrap_servers=brokers) as admin:
        routes = [topic_of_class(f"{name}.to.{{label}}", each) for each in classes]
        names = f"{name}.documents", f"{name}.predictions", *routes
        topics = {each: {"num_partitions": 1} for each in names}
        admin.create_topics(topics, wait_for_metadata=True)
        try:
            yield admin, name
        finally:
            admin.delete_topics([each for each in admin.list_topics() if each.startswith(name)])


@contextmanager
def running(contender: str, brokers: str, name: str, *flags: str) -> Iterator[Path]:
    """The block starts once the contender is ready for documents. It is given the log."""
    with TemporaryDirectory() as folder:
        if contender == BARE:
            command = [sys.executable, "-m", "benchmarks.bare_loop", brokers, name]
        else:
            command = [*STREAMCLF, "run", "--brokers", brokers, "--name", name, *flags]
            command += ["--state", f"{folder}/state", "--metrics-port", "0", *SERVICES[contender]]
        log = Path(folder, "log")
        with log.open("wb") as file, subprocess.Popen(command, stderr=file) as process:
            try:
                while "Running." not in log.read_text():
                    if process.poll() is not None:
                        raise click.ClickException(log.read_text())
                    time.sleep(0.1)
                yield log
            finally:
                process.kill()


def rate(
    contender: str, stream: Path, brokers: str, registry: str | None = None, routed: bool = False
) -> float:
    """Documents a second through a backlog, which one commit shows to the contender all at once.

    With a `registry` they are Avro. If `routed`, each has a header, and goes whole to its class.
    """
    documents = read(stream)
    encode = avro_encoder(registry) if registry else msgspec.json.encode
    classes = {each["label"] for each in documents} if routed else set()
    flags = [*(["--schema-registry", registry] if registry else []), *(ROUTING if routed else [])]
    headers = [("traceparent", b"00-" + b"4" * 32 + b"-" + b"7" * 16 + b"-01")] if routed else []
    with (
        new_topics(brokers, classes) as (admin, name),
        running(contender, brokers, name, *(each.replace("NAME", name) for each in flags)),
        KafkaProducer(
            bootstrap_servers=brokers, transactional_id=f"{name}.backlog", batch_size=1 << 18
        ) as producer,
    ):
        backlog = TopicPartition(f"{name}.documents", 0)
        producer.init_transactions()
        producer.begin_transaction()
        for each in documents:
            producer.send(backlog.topic, encode(each), each["id"].encode(), headers)
        producer.flush()
        producer.commit_transaction()
        started = time.perf_counter()
        while admin.list_group_offsets({name: [backlog]})[name][backlog].offset < len(documents):
            time.sleep(0.02)
        return len(documents) / (time.perf_counter() - started)


def avro_encoder(registry: str) -> Callable[[object], bytes]:
    fields = [{"name": name, "type": "string"} for name in ("id", "text", "label")]
    schema = {"type": "record", "name": "Document", "fields": fields}
    id = Registry(RegistrySettings(registry)).register("benchmark-value", schema)
    write = AvroWriter(schema).write
    return lambda document: b"\0" + id.to_bytes(4) + write(document)


def latencies(contender: str, stream: Path, brokers: str, rebuild: bool = False) -> list[float]:
    """Milliseconds from each document's send() to a read_committed reader having its answer.

    With `rebuild`, a label is taken back a third of the way in, and only the documents sent from
    then until a second after the rebuilt model has taken over count.
    """
    documents, seen = read(stream), dict[bytes, float]()
    count, began, ended = len(documents), math.inf if rebuild else 0.0, math.inf
    with (
        new_topics(brokers) as (_, name),
        running(contender, brokers, name, "--checkpoint-every", "5s") as log,
        KafkaProducer(bootstrap_servers=brokers) as producer,
        KafkaConsumer(
            f"{name}.predictions",
            bootstrap_servers=brokers,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            max_poll_records=count,
        ) as consumer,
    ):
        feed = ["feed", str(stream), "--brokers", brokers, "--name", name, "--rate", str(RATE)]
        with subprocess.Popen([*STREAMCLF, *feed], stdout=subprocess.DEVNULL):
            while len(seen) < count:
                for records in consumer.poll(1000).values():
                    seen |= dict.fromkeys((record.key for record in records), time.time() * 1000)
                if began == math.inf and len(seen) > count / 3:
                    retraction = {"id": documents[0]["id"], "retract": True}
                    producer.send(f"{name}.labels", msgspec.json.encode(retraction))
                    began = time.time() * 1000
                elif rebuild and ended == math.inf and "A rebuilt model" in log.read_text():
                    ended = (time.time() + 1) * 1000
        if rebuild and ended == math.inf:
            raise click.ClickException("The stream ended before the rebuilt model took over.")
        consumer.subscribe([f"{name}.documents"])
        sent = (next(consumer) for _ in range(count))
        return [
            seen[record.key] - record.timestamp
            for record in sent
            if began <= record.timestamp <= ended
        ]


def print_rates(
    title: str, contenders: dict[str, Callable[[Path], float]], streams: list[Path], rounds: int
) -> None:
    """Each rate, and its share of the first contender's."""
    medians: dict[str, list[float]] = {contender: [] for contender in contenders}
    for stream in streams:
        click.echo(stream.stem, err=True)
        rates = [[measure(stream) for measure in contenders.values()] for _ in range(rounds)]
        for contender, measured in zip(contenders, zip(*rates, strict=True), strict=True):
            medians[contender].append(median(measured))
    first = next(iter(contenders))
    base = geometric_mean(medians[first])
    print_table(
        title,
        ["", *(stream.stem for stream in streams), f"share of the {first}"],
        (
            [name, *(f"{each:,.0f}" for each in rates), f"{geometric_mean(rates) / base:.0%}"]
            for name, rates in medians.items()
        ),
    )


def print_latencies(stream: Path, brokers: str) -> None:
    rows = []
    cases = [(each, each, False) for each in SERVICES]
    for title, contender, rebuild in [*cases, ("default, during a rebuild", "default", True)]:
        measured = latencies(contender, stream, brokers, rebuild)
        percentiles = quantiles(measured, n=100)
        figures = percentiles[49], percentiles[98], max(measured)
        rows.append([title, *(f"{each:.0f}" for each in figures)])
    print_table(
        f"Milliseconds from produce to committed prediction, {stream.stem} at {RATE:,} a second",
        ["", "median", "99th percentile", "worst"],
        rows,
    )


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["rate", "pipeline", "latency"]))
@click.option("--brokers", help="A cluster to use. By default a local broker is started.")
@click.option("--rounds", default=3, show_default=True, help="Rates are the median of so many.")
def main(parts: tuple[str, ...], brokers: str | None, rounds: int) -> None:
    print_machine()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        streams = {stream: unpack(stream, folder) for stream in STREAMS}
        brokers = stack.enter_context(cluster(brokers, folder))
        # A round that does not count, in which the broker's JVM warms up.
        rate("perceptron", streams["20news"], brokers)
        contenders: dict[str, Callable[[Path], float]]
        if not parts or "rate" in parts:
            contenders = {each: partial(rate, each, brokers=brokers) for each in (BARE, *SERVICES)}
            title = "Documents a second on Kafka, exactly once"
            print_rates(title, contenders, list(streams.values()), rounds)
        if not parts or "pipeline" in parts:
            with local_registry(folder) as registry:
                plain = partial(rate, "default", brokers=brokers)
                contenders = {
                    "plain rate": plain,
                    "Avro in": partial(plain, registry=registry),
                    "routed, with key, headers and document": partial(plain, routed=True),
                }
                title = "Documents a second in a pipeline, with the default model"
                print_rates(title, contenders, list(streams.values()), rounds)
        if not parts or "latency" in parts:
            print_latencies(streams["20news"], brokers)


if __name__ == "__main__":
    main()
