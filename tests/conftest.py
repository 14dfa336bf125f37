import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.kafka.fixtures", "tests.text.fixtures"]

# The same examples on every run, and no clock: the first call of a kernel compiles it.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

REQUIRE_ALL = os.environ.get("STREAMCLF_REQUIRE_ALL") == "1"
NEED_MORE_THAN_PYTHON = {"broker", "own_broker", "browser", "corpora", "library"}
"""The fixtures that make a test `slow`, and so no part of `make test`."""


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: in `make test-all`, and not in `make test`")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if NEED_MORE_THAN_PYTHON.intersection(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def corpora():
    """The folder that holds `streams/` and `originals/`."""
    folder = os.environ.get("STREAMCLF_CORPORA")
    if not folder or not Path(folder).is_dir():
        pytest.skip(
            "set STREAMCLF_CORPORA to the corpora that docs/internals/benchmarks.md describes"
        )
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def library():
    """The package sentence-transformers."""
    reason = "needs the extra: make .venv/installed-sentence-transformers"
    return pytest.importorskip("sentence_transformers", reason=reason)


@pytest.fixture(scope="session")
def streamclf():
    """Run the command line as a user would, and check its exit code."""

    def run(*arguments, code=0, env=None, **options):
        done = subprocess.run(
            [sys.executable, "-m", "streamclf", *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            env=os.environ | (env or {}),
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stderr
        return done

    return run


def _forbid_skipping(report):
    if REQUIRE_ALL and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"STREAMCLF_REQUIRE_ALL=1 allows no skipping. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skipping((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skipping((yield))
