import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from select import select
from urllib.parse import urlsplit

import pytest

from streamclf.errors import PortInUseError, StreamclfError
from streamclf.service.health import Health
from streamclf_connectors.http import server
from streamclf_connectors.http.limits import METRICS_PORT
from streamclf_connectors.monitor.app import application
from streamclf_connectors.monitor.server import serve
from streamclf_connectors.monitor.settings import MonitorSettings, ServiceMonitorSettings
from tests.evaluation.outcomes import count_in, evaluated, noisy_rows
from tests.monitor.scraping import fetch, scrape

MOST_CONNECTIONS = METRICS_PORT.most_connections


def test_it_listens_on_loopback_unless_told_otherwise(url):
    assert urlsplit(url).hostname == ServiceMonitorSettings().metrics_host == "127.0.0.1"


WITHOUT_A_PORT = """
import sys
from streamclf_connectors.monitor.server import MonitorSettings, ProcessStatus, serve

with serve(ProcessStatus(""), MonitorSettings()) as url:
    print(url, *{"starlette", "uvicorn", "prometheus_client"} & set(sys.modules))
"""


def test_without_a_port_nothing_is_served_and_no_server_is_imported():
    assert subprocess.check_output([sys.executable, "-c", WITHOUT_A_PORT]).split() == [b"None"]


@pytest.mark.parametrize(
    ("alive", "ready", "statuses"),
    [(True, True, (200, 200)), (True, False, (200, 503)), (False, True, (503, 503))],
)
def test_the_probes_follow_the_health_and_give_the_cause(status, url, alive, ready, statuses):
    status.health = lambda: Health(alive, ready, "the cause")
    answers = [fetch(url + probe) for probe in ("healthz", "readyz")]
    assert answers == [(status, "the cause\n") for status in statuses]


def test_it_is_read_only_and_serves_no_files(url):
    assert fetch(url, "HEAD") == (200, "")
    assert fetch(url, "POST")[0] == 405
    assert fetch(f"{url}../page.py")[0] == 404


def test_a_port_in_use_is_named_and_can_be_taken_once_it_is_free(status):
    with serve(status, MonitorSettings(metrics_port=0)) as url:
        fetch(url)
        same = MonitorSettings(metrics_port=urlsplit(url).port)
        with pytest.raises(PortInUseError, match="--metrics-port"), serve(status, same):
            pass
    with serve(status, same) as again:
        assert fetch(f"{again}healthz")[0] == 200


def test_an_address_that_cannot_be_listened_on_is_named(status):
    settings = MonitorSettings(metrics_port=0, metrics_host="é" * 100)
    with pytest.raises(StreamclfError, match="--metrics-host"), serve(status, settings):
        pass


def test_stalled_clients_hold_up_neither_the_pipeline_nor_other_scrapes(status, url):
    address = urlsplit(url).hostname, urlsplit(url).port
    with socket.create_connection(address) as silent, socket.create_connection(address) as deaf:
        silent.sendall(b"GET /metr")
        deaf.sendall(b"GET / HTTP/1.0\r\n\r\n")
        status.update(evaluated(noisy_rows(10)).figures())
        assert scrape(url)["streamclf_documents_total"] == 10


@pytest.mark.parametrize("sent", [b"", b"GET /metrics HTTP/1.0\r\nAccept"])
def test_past_the_cap_the_oldest_slow_clients_are_dropped_and_a_scrape_gets_through(url, sent):
    address = urlsplit(url).hostname, urlsplit(url).port
    with ExitStack() as stack:
        clients = []
        for _ in range(3 * MOST_CONNECTIONS):
            clients.append(stack.enter_context(socket.create_connection(address)))
            clients[-1].sendall(sent)
        assert scrape(url)["streamclf_healthy"] == 1
        dropped, _, _ = select(clients, [], [], 0)
        assert len(dropped) > 2 * MOST_CONNECTIONS


def test_a_client_that_never_ends_its_headers_is_dropped(status):
    impatient = METRICS_PORT._replace(idle_seconds=0)
    with (
        server.serve(application(status, 0), "127.0.0.1", 0, impatient) as address,
        socket.create_connection(address, timeout=30) as client,
    ):
        client.sendall(b"GET /metr")
        assert client.recv(1) == b""


def test_a_scrape_during_counting_sees_one_consistent_moment(status, url):
    rows = noisy_rows(100)
    evaluation = evaluated(rows)
    status.update(evaluation.figures())
    with ThreadPoolExecutor(2) as pool:
        scrapes = [pool.submit(scrape, url) for _ in range(10)]
        while not all(each.done() for each in scrapes):
            status.update(count_in(evaluation, rows).figures())
    for samples in (each.result() for each in scrapes):
        assert samples["streamclf_documents_total"] == samples["streamclf_scored_total"]
