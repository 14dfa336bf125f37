"""What only a real process shows: imports, pipes, signals and a terminal."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from subprocess import PIPE
from urllib.request import urlopen

import pytest

from streamclf.cli.app import app

STREAMCLF = [sys.executable, "-m", "streamclf"]


def on_a_terminal(*arguments):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24", "PYTHONUTF8": "1"}
    with subprocess.Popen(
        [*STREAMCLF, *arguments], stdout=terminal, stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # How Linux reports that the other end has closed.
            while chunk := os.read(screen, 65_536):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0, shown
    return shown.decode()


def test_the_help_describes_every_command(streamclf):
    listed = re.findall(r"^  ([a-z]+) +[A-Z]", streamclf("--help").stdout, re.MULTILINE)
    assert listed == app.list_commands()


def commands():
    for name in app.list_commands():
        subcommands = getattr(app.get_command(None, name), "commands", ())
        yield from [f"{name} {each}" for each in subcommands] or [name]


@pytest.mark.parametrize("command", list(commands()))
def test_the_help_of_a_command_imports_nothing_slow(streamclf, command):
    done = streamclf(*command.split(), "--help", env={"PYTHONVERBOSE": "1"})
    assert "--config FILE.toml" in done.stdout
    imported = set(re.findall(r"^import '(\w+)", done.stderr, re.MULTILINE))
    assert "click" in imported
    assert not imported & {"kafka", "numba", "numpy", "prometheus_client", "rich", "river"}


def test_standard_output_may_not_lead_into_the_input(stream):
    with stream.open("ab") as appended:
        replay = [*STREAMCLF, "replay", stream, "--predictions", "-"]
        done = subprocess.run(replay, stdout=appended, stderr=PIPE)
    assert (done.returncode, len(stream.read_text().splitlines())) == (2, 300)


def test_a_reader_that_has_had_enough_gets_no_complaint():
    emit = [*STREAMCLF, "demo", "--emit", "--log-level", "warning"]
    with subprocess.Popen(emit, stdout=PIPE, stderr=PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 1


def test_a_full_disk_is_one_sentence(streamclf, stream):
    done = streamclf("replay", stream, "--predictions", "/dev/full", code=1)
    assert done.stderr.endswith("No space left on device.\n")


def test_a_piped_replay_answers_at_once_serves_metrics_and_stops_on_ctrl_c(stream):
    replay = [*STREAMCLF, "replay", "-", "--predictions", "-", "--metrics-port", "0"]

    def as_in_a_terminal():
        """A shell's background job ignores Ctrl-C, and so would its children."""
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        replay, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True, preexec_fn=as_in_a_terminal
    ) as process:
        process.stdin.write(stream.read_text().splitlines(keepends=True)[0])
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["id"] == "synthetic-0-0"
        address = re.search(r"http://127\.0\.0\.1:\d+/metrics", process.stderr.readline())[0]
        with urlopen(address) as response:
            assert b"streamclf_documents_total" in response.read()
        process.send_signal(signal.SIGINT)
        complaints = process.stderr.read()
    assert process.returncode == 1
    assert complaints.endswith("Error: Interrupted.\n")
    assert "Traceback" not in complaints


def test_on_a_terminal_the_demo_is_drawn_live_and_a_replay_has_a_progress_bar(stream):
    shown = on_a_terminal("demo", "--documents", "8000", "--rate", "8000")
    assert re.search(r"Synthetic support tickets.*live page: http://127\.0\.0\.1:\d+/", shown)
    assert "8,000 of 8,000" in shown
    assert "▲ drift" in shown
    assert re.search(r"━.*100%.*300 documents, error", on_a_terminal("replay", stream))
