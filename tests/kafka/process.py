"""A `streamclf` command in the background, seen as an operator sees it."""

import os
import signal
import subprocess
import sys
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

from tests.kafka.forked import Forked

DEADLINE = 240
"""Generous: a first start compiles the kernels, perhaps on a busy machine."""


def wait_until(condition, what, seconds=DEADLINE):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return value


class Process:
    def __init__(self, arguments, port, log, env=None, prelude=None, forked=False):
        """`prelude` is Python that runs in the process first, to stand in for another machine."""
        self.arguments = list(map(str, arguments))
        self.port = port
        self._log = log
        program = (
            ["-c", f"{prelude}\nimport streamclf.__main__"] if prelude else ["-m", "streamclf"]
        )
        with log.open("wb") as file:
            if forked:
                self.popen = Forked(self.arguments, log)
            else:
                self.popen = subprocess.Popen(
                    [sys.executable, *program, *self.arguments],
                    stdout=file,
                    stderr=file,
                    env=os.environ | (env or {}),
                )

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def get(self, path):
        """The status and the body, or None and nothing if nobody is listening."""
        url = f"http://127.0.0.1:{self.port}{path}"
        try:
            with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, name, **labels):
        """The sum of the series `streamclf_NAME` with these labels, or None if there is none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == f"streamclf_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def wait_until(self, condition, what):
        """As the function, but it fails at once if the process ends."""

        def while_running():
            assert self.popen.poll() is None, f"it ended before {what}:\n{self.log}"
            return condition()

        return wait_until(while_running, what)

    def ready(self):
        self.wait_until(lambda: self.get("/readyz")[0] == 200, "readiness")
        return self

    def says(self, words):
        self.wait_until(lambda: words in self.log, f"the words {words!r}")
        return self

    def reaches(self, name, value, **labels):
        """Wait for a metric to rise to a value, and check that it has not gone past it."""
        self.wait_until(lambda: (self.metric(name, **labels) or 0) >= value, f"{name} = {value}")
        assert self.metric(name, **labels) == value
        return self

    def exits(self, code):
        """Wait for the end, and return the log."""
        assert self.popen.wait(DEADLINE) == code, self.log
        assert "Traceback" not in self.log, self.log
        return self.log

    def stop(self):
        self.popen.terminate()
        return self.exits(0)

    def freeze(self):
        """Returns once every thread has stopped."""
        self.popen.send_signal(signal.SIGSTOP)
        os.waitpid(self.popen.pid, os.WUNTRACED)

    def thaw(self):
        self.popen.send_signal(signal.SIGCONT)

    def kill(self):
        self.popen.kill()
        self.popen.wait()
