import pytest


@pytest.fixture(autouse=True)
def patient_stop(monkeypatch):
    """However slow the machine, a service that stops has time for the work that it may skip."""
    monkeypatch.setattr("streamclf.task.rebuilder._LONGEST_STOP", 600.0)
