import pytest

from streamclf.settings import ModelSettings
from streamclf.state import State
from tests.reviewing.service import Service


@pytest.fixture
def service():
    with State(None, ModelSettings(), service=True) as state:
        yield Service(state)
