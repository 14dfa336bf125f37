import pytest

from streamclf_connectors.monitor.server import serve
from streamclf_connectors.monitor.settings import MonitorSettings
from streamclf_connectors.monitor.status import ProcessStatus


@pytest.fixture
def status():
    return ProcessStatus("tickets")


@pytest.fixture
def url(status):
    with serve(status, MonitorSettings(metrics_port=0)) as address:
        yield address
