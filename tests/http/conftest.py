import pytest

from tests.http.clients import Served
from tests.kafka.deployment import LIGHT


@pytest.fixture
def served(tmp_path):
    """A `serve` with a small model, yet to be started."""
    with Served(tmp_path, *LIGHT) as service:
        yield service
