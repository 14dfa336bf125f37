import time

import pytest

from streamclf.service.health import ProbeSettings, ProcessHealth


@pytest.mark.parametrize(
    ("phase", "quiet", "alive", "ready"),
    [
        ("running", 1, True, True),
        ("running", 10, True, False),
        ("running", 61, False, False),
        ("recovering", 0, True, False),
        ("recovering", 61, False, False),
        ("connecting", 0, True, False),
        ("standby", 0, True, False),
    ],
)
def test_health_and_readiness_follow_the_progress_of_the_loop(
    phase, quiet, alive, ready, monkeypatch
):
    health = ProcessHealth(ProbeSettings(stuck_after=60))
    health.beat(phase)
    later = time.monotonic() + quiet
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert (health.health().alive, health.health().ready) == (alive, ready)
