from contextlib import ExitStack

import pytest

from tests.http.clients import Served
from tests.http.prefix_proxy import prefix_proxy
from tests.http.reviewers import DEPLOYMENTS, Reviewer, Site
from tests.kafka.deployment import LIGHT
from tests.monitor.browser import PATIENCE_MILLISECONDS, chromium


@pytest.fixture
def served(tmp_path):
    """A `serve` with a small model, yet to be started."""
    with Served(tmp_path, *LIGHT) as service:
        yield service


@pytest.fixture(
    params=["serve", *(pytest.param(each, marks=pytest.mark.on_demand) for each in DEPLOYMENTS[1:])]
)
def site(request, tmp_path):
    """A service with the review page, yet to be started."""
    with ExitStack() as stack:
        served = stack.enter_context(Served(tmp_path))
        if request.param == "run":
            deployment = request.getfixturevalue("deployment")

            def launch(*flags, prelude):
                return deployment.run(*served.flags, *flags, prelude=prelude, forked=not prelude)

            made = Site(served.port, deployment.state, launch, deployment)
        else:
            made = Site(served.port, served.state, served.launch)
        if request.param == "proxy":
            made.url = stack.enter_context(prefix_proxy(served.port))
        yield made


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Open the page as a new person. A script error, alert or outside request fails the test."""
    contexts, faults = [], []

    def go(api, path="/review", **device):
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        reviewer = Reviewer(page)

        def on_dialog(dialog):
            (reviewer.warnings if dialog.type == "beforeunload" else faults).append(dialog.type)
            dialog.accept()

        page.on("request", lambda r: r.url.startswith(api.url) or faults.append(r.url))
        page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", on_dialog)
        page.goto(api.url + path)
        return reviewer

    yield go
    for context in contexts:
        context.close()
    assert not faults
