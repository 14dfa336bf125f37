"""Follows the guide as a reader does, and compares what its commands print."""

import contextlib
import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.kafka.broker import free_ports
from tests.kafka.process import DEADLINE, Process
from tests.teaching.stand_in import StandIn

PAGES = sorted((Path(__file__).parents[2] / "docs" / "guide").glob("*.md"))
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
"""A block of commands, and the block of their output if the page shows it."""

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ["bash", "curl", "jq"])), reason="the guide needs bash, curl and jq"
)


class Reader:
    """Types a page's commands, with each service in the background on free ports."""

    def __init__(self, broker=None, teacher=None):
        self._api_port, self._metrics_port = free_ports(2)
        self._addresses = {
            "localhost:8464": f"127.0.0.1:{self._api_port}",
            "localhost:9464": f"127.0.0.1:{self._metrics_port}",
            "localhost:9092": broker,
            "localhost:8080": teacher,
        }
        self._services = []
        self._variables = ""

    def follow(self, page):
        steps = STEP.findall(page.read_text(encoding="utf-8"))
        try:
            for commands, shown in steps:
                commands = re.sub(r"localhost:\d+", lambda at: self._addresses[at[0]], commands)
                if re.match(r"streamclf (serve|run|score) ", commands):
                    self._start_service(shlex.split(commands)[1:])
                else:
                    self._type(commands, shown)
        finally:
            self._stop_services()
        return len(steps)

    def _start_service(self, arguments):
        """A scorer joins the running service, and any other service replaces it."""
        if arguments[0] == "score":
            (port,) = free_ports(1)
        else:
            self._stop_services()
            port = self._metrics_port
        api = ["--api-port", self._api_port] if arguments[0] == "serve" else []
        log = Path(f"{arguments[0]}.log")
        self._services.append(Process([*arguments, *api, "--metrics-port", port], port, log))
        self._services[-1].ready()

    def _stop_services(self):
        with contextlib.ExitStack() as stopping:
            while self._services:
                stopping.callback(self._services.pop(0).stop)

    def _type(self, commands, shown):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", self._variables + commands],
            capture_output=True,
            encoding="utf-8",
            env=os.environ | {"PATH": path, "COLUMNS": "100", "no_proxy": "*"},
            timeout=DEADLINE,
        )
        self._variables += "".join(re.findall(r"^\w+=.*\n", commands, re.MULTILINE))
        assert done.returncode == 0, commands + done.stderr
        loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        as_shown = doctest.OutputChecker().check_output(shown or "...", done.stdout, loosely)
        assert as_shown, f"{commands}printed\n{done.stdout}\nbut the guide shows\n{shown}"


@pytest.fixture(scope="module")
def after_the_first_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guide")
    with contextlib.chdir(folder):
        assert Reader().follow(PAGES[0])
    return folder


@pytest.fixture
def directory(after_the_first_page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(after_the_first_page, tmp_path / "guide"))


def test_the_pages_without_kafka_work_in_their_order(directory):
    with StandIn(lambda text: "billing" if "charged" in text else "delivery") as teacher:
        reader = Reader(teacher=f"127.0.0.1:{teacher.server_port}")
        assert sum(reader.follow(page) for page in PAGES[1:] if "kafka" not in page.name)


def test_the_page_on_kafka_works_on_a_real_broker(directory, broker):
    (page,) = (page for page in PAGES if "kafka" in page.name)
    assert Reader(broker).follow(page)
