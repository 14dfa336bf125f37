"""The links between the live page and the review page, from wherever the browser stands."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from streamclf.errors import SettingsError
from streamclf.service.health import ProbeSettings, ProcessHealth
from streamclf.service.runtime import ServiceRuntime
from streamclf_connectors.http.api import Api
from streamclf_connectors.http.settings import ApiSettings
from streamclf_connectors.monitor.links import Address, link


@pytest.fixture
def link_seen_from(url, browser):
    """Open the live page under another address, as a proxy or another machine would show it."""

    def open_as(address):
        def forward(route):
            route.fulfill(response=route.fetch(url=url + route.request.url.removeprefix(address)))

        page.route(f"{address}**", forward)
        page.goto(address)
        expect(page.locator("#state")).to_have_text("running")
        anchor = page.locator("#review-link")
        return anchor.evaluate("anchor => anchor.href") if anchor.is_visible() else None

    with browser.new_page() as page:
        yield open_as
        page.unroute_all(behavior="ignoreErrors")


def api_of(command, status, folder, **settings):
    return Api(
        command,
        ApiSettings(**settings),
        folder,
        False,
        status,
        ServiceRuntime(ProcessHealth(ProbeSettings())),
    )


def test_the_live_page_leads_to_the_review_page(status, url, browser, tmp_path):
    with api_of("serve", status, tmp_path, api_port=0) as api, browser.new_page() as page:
        page.goto(url)
        page.get_by_role("link", name="Review page").click()
        expect(page).to_have_url(f"{api.url}/review")
        assert status.link_to_live_page.url == url
        page.goto(f"{api.url}/review/")
        expect(page).to_have_url(f"{api.url}/review")


@pytest.mark.parametrize(("command", "port"), [("score", 0), ("run", None)])
def test_with_no_review_page_there_is_no_link(status, url, link_seen_from, tmp_path, command, port):
    with api_of(command, status, tmp_path, api_port=port):
        assert link_seen_from(url) is None


def test_a_link_is_shown_only_where_the_browser_can_follow_it(status, url, link_seen_from):
    port = urlsplit(url).port
    for api_host, page, expected in [
        ("0.0.0.0", f"http://box.test:{port}/", "http://box.test:8464/review"),
        ("127.0.0.1", f"http://box.test:{port}/", None),
        ("127.0.0.1", f"http://localhost:{port}/", "http://127.0.0.1:8464/review"),
        ("0.0.0.0", "https://proxy.test/", None),
        ("0.0.0.0", f"http://proxy.test:{port}/tickets/live/", None),
    ]:
        source, target = Address("0.0.0.0", port), Address(api_host, 8464)
        status.link_to_review_page = link(None, source, target, "/review")
        assert link_seen_from(page) == expected


def test_behind_a_proxy_the_links_are_those_given(status, link_seen_from, tmp_path):
    urls = {"live_page_url": "https://proxy.test/live/", "review_page_url": "/api/review"}
    with api_of("serve", status, tmp_path, api_port=0, **urls):
        assert link_seen_from("https://proxy.test/live/") == "https://proxy.test/api/review"
        assert status.link_to_live_page.url == "https://proxy.test/live/"


@pytest.mark.parametrize(
    "url", ["", "box:8464/review", "javascript:alert(1)", "https://a:b@box/", "/review#token=x"]
)
def test_a_link_that_is_no_address_or_holds_a_secret_is_refused(url):
    with pytest.raises(SettingsError, match="--review-page-url must start with"):
        ApiSettings(review_page_url=url)
