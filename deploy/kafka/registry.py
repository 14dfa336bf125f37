"""Run Apicurio Registry on loopback, for tests and benchmarks. It needs Java 17 and Maven."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deploy.kafka.broker import CACHE, JAVA, STARTUP_SECONDS, free_ports

VERSION = "2.3.1.Final"
ARTIFACT = f"io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"


def fetch_jar() -> Path:
    home = CACHE / f"apicurio-{VERSION}"
    if not home.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            options = [f"-Dartifact={ARTIFACT}", f"-DoutputDirectory={scratch}"]
            subprocess.run(["mvn", "-B", "-q", COPY, *options], check=True, cwd=scratch)
            Path(scratch, "app").mkdir()
            archive = next(Path(scratch).glob("*.tar.gz"))
            unpack = ["tar", "--no-same-owner", "--no-same-permissions", "-C", "app", "-xzf"]
            subprocess.run([*unpack, archive], check=True, cwd=scratch)
            if not home.exists():
                Path(scratch, "app").rename(home)
    return next(home.glob("*-runner.jar"))


@contextmanager
def local_registry(directory: Path) -> Iterator[str]:
    """The URL of its Confluent-compatible API, for as long as the block lasts."""
    [port], log = free_ports(1), directory / "registry.log"
    address = "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"
    command = [*JAVA, *address, "-jar", str(fetch_jar())]
    with (
        log.open("wb") as file,
        subprocess.Popen(command, stdout=file, stderr=file, cwd=directory) as process,
    ):
        try:
            deadline = time.monotonic() + STARTUP_SECONDS
            while b"Using In Memory" not in log.read_bytes():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The registry did not start. See {log}.")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/apis/ccompat/v6"
        finally:
            process.kill()
