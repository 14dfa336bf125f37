import pytest

from streamclf_connectors.monitor.page import View, render
from streamclf_connectors.monitor.server import serve
from streamclf_connectors.monitor.settings import MonitorSettings
from streamclf_connectors.monitor.status import ProcessStatus
from tests.monitor.browser import PATIENCE_MILLISECONDS, chromium


@pytest.fixture
def status():
    return ProcessStatus("tickets")


@pytest.fixture
def url(status):
    with serve(status, MonitorSettings(metrics_port=0)) as address:
        yield address


@pytest.fixture(scope="module")
def browser(request):
    """A laptop's browser, unless the test module has a `SCREEN`."""
    screen = getattr(request.module, "SCREEN", {"viewport": {"width": 1280, "height": 800}})
    with chromium() as launched:
        context = launched.new_context(**screen)
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        yield context


@pytest.fixture
def visit(url, browser):
    """Open an address. Any console error, dialog or request for another place fails the test."""
    page, faults = browser.new_page(), []

    def go(address):
        def check(request):
            if not request.url.startswith((address, "data:")):
                faults.append(request.url)

        page.on("request", check)
        page.goto(address)
        return page

    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield go
    page.close()
    assert faults == []


@pytest.fixture
def report(visit, tmp_path):
    def open_report(figures, title="tickets.csv", terms=None):
        path = tmp_path / "report.html"
        path.write_bytes(render(View(title=title, figures=figures, terms=terms or {}, seconds=2.0)))
        return visit(path.as_uri())

    return open_report
