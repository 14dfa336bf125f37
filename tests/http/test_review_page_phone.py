"""The review page on a phone, with real touch events."""

from playwright.sync_api import expect

from tests.http.reviewers import PHONE, TAUGHT, WAITING
from tests.monitor.browser import swipe, tap

MARKUP = '<img src=x onerror="alert(1)"></script><b>bold</b> $& (a+'


def double_tap(reviewer, target):
    """The second tap comes once the page has changed under the finger, as a person's does."""
    page = reviewer.page
    reviewer.pauses()
    box = target.bounding_box()
    session, start = page.context.new_cdp_session(page), page.evaluate("Date.now()") / 1000
    for drift in (0, 6):
        point = {"x": box["x"] + box["width"] / 2 + drift, "y": box["y"] + box["height"] / 2}
        # The events say when they happened, so that a busy machine does not part the taps.
        for kind, points, after in [("touchStart", [point], 0), ("touchEnd", [], 0.04)]:
            event = {"type": kind, "touchPoints": points, "timestamp": start + after}
            session.send("Input.dispatchTouchEvent", event)
        start += 0.25
        page.wait_for_timeout(200)
    page.wait_for_selector("#card[aria-busy=false]", state="attached")


def test_a_double_tap_is_one_action_whatever_comes_under_the_finger(site, visit):
    many = [{"id": f"{n}", "text": f"topic{n}", "label": f"class {n}"} for n in range(20)]
    ana = visit(site.start(TAUGHT + many + WAITING[:10]), **PHONE).sign_in("ana")
    page, dialog = ana.page, ana.page.get_by_role("dialog")
    given = {ana.shown: ana.choices[1]}
    double_tap(ana, page.locator(".choice").nth(1))

    given[ana.shown] = page_class = "class 12"
    double_tap(ana, ana.button("Search all 25 classes"))
    expect(dialog).to_be_visible()
    double_tap(ana, ana.button("Close"))
    expect(dialog).to_be_hidden()
    assert len(site.labelled_by("ana")) == 1

    double_tap(ana, ana.button("Search all 25 classes"))
    double_tap(ana, page.get_by_role("option", name=page_class))
    assert site.labelled_by("ana") == given

    skipped = ana.shown
    double_tap(ana, ana.button("Skip"))
    for id in (skipped, given.popitem()[0]):
        double_tap(ana, ana.button("Undo"))
        assert ana.shown == id
    assert site.labelled_by("ana") == given


def test_a_double_tap_ticks_a_class_once_and_quick_taps_tick_two(site, visit):
    ana = visit(site.start(TAUGHT + WAITING[:1], "--multi-label"), **PHONE).sign_in("ana")
    assert ana.shown
    boxes = ana.page.get_by_role("checkbox").all()
    before = [box.is_checked() for box in boxes[:3]]
    double_tap(ana, boxes[0])
    tap(ana.page, boxes[2])
    tap(ana.page, boxes[1])
    for box, was_ticked in zip(boxes, before, strict=False):
        expect(box).to_be_checked(checked=not was_ticked)


def is_whole(locator):
    """Whether nothing of it is cut off, by its own box or by the screen."""
    return locator.evaluate("""(node) => {
        const { left, right, top, bottom } = node.getBoundingClientRect();
        const fits = node.scrollWidth <= node.clientWidth && node.scrollHeight <= node.clientHeight;
        return fits && left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
    }""")


def test_a_long_text_shows_that_it_goes_on_and_messages_are_whole(site, visit, tmp_path):
    (classes := tmp_path / "classes.txt").write_text("\n".join({each["label"] for each in TAUGHT}))
    long = {"id": "long", "text": "\n".join(f"Line {n} of a long letter." for n in range(60))}
    ana = visit(site.start([*TAUGHT, long], "--classes", classes), **PHONE).sign_in("ana")
    page, text = ana.page, ana.page.locator("#text")
    assert ana.shown
    swipe(page, text, 100)
    page.wait_for_function("byId('text').scrollTop > 50")
    ana.pauses()
    tap(page, ana.button("Show the whole text"))
    expect(ana.button("Show the whole text")).to_be_hidden()
    assert text.evaluate("(node) => node.scrollHeight === node.clientHeight")

    ana.pauses()
    tap(page, ana.button("Search"))
    page.keyboard.type("zebra")
    page.set_viewport_size({"width": 390, "height": 350})  # What the on-screen keyboard leaves.
    assert is_whole(page.get_by_text("No class matches, and this service takes no new classes."))
    assert is_whole(ana.button("Close"))
    expect(page.get_by_role("dialog")).to_contain_text("Line 0 of a long letter.")

    site.send({"id": "long", "forget": True})
    ana.press("Escape", "1")
    assert is_whole(page.get_by_text("Not saved. That document has changed, or is no longer kept."))


def test_each_line_has_its_own_direction(site, visit):
    arabic, english = "لم يصل الطرد بعد.", "Please help me."
    ana = visit(site.start([{"id": "a", "text": f"{arabic}\n{english}"}]), **PHONE).sign_in("ana")
    assert ana.shown
    box = ana.page.locator("#text")
    lefts = box.evaluate("""({ firstChild: text }) => [...text.data].map((_, at) => {
        const range = new Range();
        range.setStart(text, at);
        range.setEnd(text, at + 1);
        return range.getBoundingClientRect().left;
    })""")
    first, second = lefts[: len(arabic)], lefts[len(arabic) + 1 :]
    assert (first[-1], second[-1]) == (min(first), max(second))


def test_the_first_class_is_made_on_a_phone_and_markup_stays_text(site, visit):
    text = f"I typed {MARKUP} in the form, and then nothing more would load on any of the pages."
    site.start([{"id": MARKUP, "text": text}, {"id": "x" * 300, "text": "w" * 100_000}])
    small = PHONE | {"viewport": {"width": 320, "height": 600}}
    ana = visit(site, color_scheme="dark", **small).sign_in(MARKUP)
    page = ana.page
    assert (ana.shown, page.inner_text("#text")) == (MARKUP, text)
    tap(page, page.get_by_text("Add a class"))
    page.get_by_role("combobox").fill(MARKUP)
    ana.pauses()
    tap(page, page.get_by_role("option"))
    ana.sees("The first 50,000 of 100,000 characters")
    ana.sees("1 done")
    for view, shows in [("Find", "2 documents"), ("Overview", "1 labeller"), ("Waiting", "Which")]:
        tap(page, ana.button(view))
        ana.sees(shows)
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert ana.choices == [MARKUP]
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 25)"
