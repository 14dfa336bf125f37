"""Run Apache Kafka on loopback without Docker, as one node or several. It needs Java 17 and Maven.

The jars that pom.xml names are fetched on first use. This is for tests and for trying streamclf:
its plain listener lets anyone on this machine do anything.
"""

import argparse
import base64
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

POM = Path(__file__).resolve().with_name("pom.xml")
CACHE = POM.parents[2] / ".cache" / "kafka"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
# A small heap and the quick compiler: a broker shares its machine with the code under test.
JAVA = ["java", "-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
STARTUP_SECONDS = 180
STORE_PASSWORD = "not-a-secret"

EVERY_NODE = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": (
        "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL"
    ),
    "group.initial.rebalance.delay.ms": "0",
    "log.cleaner.dedupe.buffer.size": "8388608",
}


def missing_tools() -> list[str]:
    return [tool for tool in ("java", "mvn") if shutil.which(tool) is None]


def free_ports(count: int) -> list[int]:
    """Ports on loopback that the system gives to no other process for the next minute.

    Each is left in TIME_WAIT, so a server must bind it with SO_REUSEADDR, as nearly all do.
    """
    ports = []
    for _ in range(count):
        with (
            socket.create_server(("127.0.0.1", 0)) as listener,
            socket.create_connection(address := listener.getsockname()),
        ):
            listener.accept()[0].close()  # The end that closes first is the one that waits.
            ports.append(address[1])
    return ports


def fetch_jars() -> Path:
    """The folder of jars. It appears whole or not at all, so a broken download is tried again."""
    jars = CACHE / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            fetched = Path(scratch) / "jars"
            options = ["-DincludeScope=runtime", f"-DoutputDirectory={fetched}"]
            subprocess.run(["mvn", "-B", "-q", "-f", str(POM), COPY_JARS, *options], check=True)
            if not jars.exists():
                fetched.rename(jars)
    return jars


def replication(nodes: int) -> dict[str, str]:
    """Three copies and two in sync where there are nodes enough, and a coordinator on each."""
    copies, in_sync = str(min(nodes, 3)), "2" if nodes > 2 else "1"
    return {
        "default.replication.factor": copies,
        "min.insync.replicas": in_sync,
        "offsets.topic.replication.factor": copies,
        "offsets.topic.num.partitions": str(nodes),
        "transaction.state.log.replication.factor": copies,
        "transaction.state.log.min.isr": in_sync,
        "transaction.state.log.num.partitions": str(nodes),
    }


class Security:
    """The ACL authorizer, and two listeners with TLS: SASL_SSL, and SSL with client certificates.

    It needs openssl. The plain listener's anonymous user may do anything, and so can grant ACLs and
    add SCRAM users. No other user may do anything until then. OAUTHBEARER takes unsigned tokens,
    and checks their expiry.
    """

    def __init__(self, directory: Path, plain_passwords: Mapping[str, str]) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory.resolve()
        self.authority, _ = self._certificate("authority")
        certificate, key = self.issue("broker", "-addext", "subjectAltName=IP:127.0.0.1")
        store = self._directory / "broker.p12"
        pack = "pkcs12", "-export", "-in", certificate, "-inkey", key, "-out", store
        _openssl(*pack, "-passout", f"pass:{STORE_PASSWORD}")
        modules = "org.apache.kafka.common.security"
        users = " ".join(f'user_{user}="{password}"' for user, password in plain_passwords.items())
        oauth = "listener.name.sasl_ssl.oauthbearer"
        scram = f"{modules}.scram.ScramLoginModule required;"
        self.properties = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": store.as_posix(),
            "ssl.keystore.password": STORE_PASSWORD,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.as_posix(),
            "ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f"{modules}.plain.PlainLoginModule required {users};"
            ),
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
            f"{oauth}.sasl.jaas.config": (
                f"{modules}.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker";'
            ),
            # So that a session ends when its token expires.
            f"{oauth}.connections.max.reauth.ms": "3600000",
        }

    def issue(self, user: str, *options: str) -> tuple[Path, Path]:
        """A certificate that signs in as this user, and its key."""
        signer = "-CA", self.authority, "-CAkey", self.authority.with_suffix(".key")
        return self._certificate(user, *signer, "-addext", "basicConstraints=CA:FALSE", *options)

    def _certificate(self, name: str, *options: str | Path) -> tuple[Path, Path]:
        certificate, key = self._directory / f"{name}.pem", self._directory / f"{name}.key"
        new_key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", key
        usage = "keyUsage=digitalSignature" + ("" if options else ",keyCertSign")
        subject = "-subj", f"/CN={name}", "-addext", usage
        _openssl("req", "-x509", *new_key, *subject, "-out", certificate, *options)
        return certificate, key


def _openssl(*arguments: str | Path) -> None:
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)


class Node:
    """A broker and controller that keeps its data in `directory`, and so can be started again."""

    def __init__(self, node_id: int, directory: Path, ports: Mapping[str, int]) -> None:
        self.id = node_id
        self.addresses = {listener: f"127.0.0.1:{port}" for listener, port in ports.items()}
        self.log = directory / "broker.log"
        self._config = directory / "server.properties"
        self.data = directory / "data"
        self._process: subprocess.Popen[bytes] | None = None

    def configure(self, cluster_id: str, shared: Mapping[str, str]) -> None:
        properties = {
            **shared,
            "node.id": self.id,
            "listeners": ",".join(f"{name}://{at}" for name, at in self.addresses.items()),
            "log.dirs": self.data.resolve().as_posix(),
        }
        self._config.parent.mkdir(parents=True, exist_ok=True)
        self._config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        self._cluster_id = cluster_id

    def start(self) -> None:
        """Return once the broker serves clients, which takes a majority of the nodes."""
        java = [*JAVA, "-cp", str(fetch_jars() / "*")]
        with self.log.open("wb") as log:
            if not (self.data / "meta.properties").exists():
                storage = ["kafka.tools.StorageTool", "format", f"--cluster-id={self._cluster_id}"]
                formatting = [*java, *storage, "-c", str(self._config)]
                subprocess.run(formatting, stdout=log, stderr=log, check=True)
            serving = [*java, "kafka.Kafka", str(self._config)]
            self._process = subprocess.Popen(serving, stdout=log, stderr=log)
        deadline = time.monotonic() + STARTUP_SECONDS
        while b"Kafka Server started" not in self.log.read_bytes():
            if not self.running or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Kafka node {self.id} did not start. See {self.log}.")
            time.sleep(0.1)

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def freeze(self) -> None:
        """Return once every thread has stopped. It must not be frozen already."""
        self._signal(signal.SIGSTOP)
        if self._process and self.running:
            os.waitpid(self._process.pid, os.WUNTRACED)

    def thaw(self) -> None:
        self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def _end(self, number: int) -> None:
        self._signal(number)
        if self._process:
            self._process.wait()


class LocalCluster:
    """KRaft nodes, numbered from 1. As a context manager it starts them, and kills them after."""

    def __init__(
        self,
        directory: Path,
        nodes: int = 1,
        port: int | None = None,
        security: Security | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        """With `port`, the plain listeners take it and those after it."""
        listeners = ["PLAINTEXT", "CONTROLLER", *(["SASL_SSL", "SSL"] if security else [])]
        free = iter(free_ports(nodes * len(listeners)))
        self.security = security
        self.nodes = []
        for index in range(nodes):
            ports = {listener: next(free) for listener in listeners}
            if port:
                ports["PLAINTEXT"] = port + index
            folder = directory / f"node-{index + 1}" if nodes > 1 else directory
            self.nodes.append(Node(index + 1, folder, ports))
        voters = (f"{node.id}@{node.addresses['CONTROLLER']}" for node in self.nodes)
        shared = {
            **EVERY_NODE,
            **replication(nodes),
            "controller.quorum.voters": ",".join(voters),
            **(security.properties if security else {}),
            **(properties or {}),
        }
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        for node in self.nodes:
            node.configure(cluster_id, shared)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.kill()

    def address(self, listener: str = "PLAINTEXT") -> str:
        """What to give --brokers."""
        return ",".join(node.addresses[listener] for node in self.nodes)

    def start(self) -> None:
        """Start the nodes that are not running."""
        fetch_jars()
        with ThreadPoolExecutor(len(self.nodes)) as threads:
            list(threads.map(Node.start, [node for node in self.nodes if not node.running]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092, help="of the first node (default: 9092)")
    parser.add_argument("--nodes", type=int, choices=[1, 3], default=1, help="default: 1")
    parser.add_argument("--data", type=Path, help="where the topics are kept")
    arguments = parser.parse_args()
    if missing := missing_tools():
        sys.exit(f"Not found: {', '.join(missing)}. Install Java 17 or later, and Maven.")
    data = arguments.data or CACHE / ("broker" if arguments.nodes == 1 else "cluster")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with LocalCluster(data, arguments.nodes, arguments.port) as cluster:
            print(f"Kafka is listening on {cluster.address()}. Ctrl-C stops it.", flush=True)
            with suppress(KeyboardInterrupt):
                while any(node.running for node in cluster.nodes):
                    time.sleep(0.5)
                sys.exit(f"Kafka stopped by itself. See {cluster.nodes[0].log}.")
            # The last of several nodes could not hand its partitions over, and would wait.
            cluster.nodes[0].stop()
    except (RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
