import json
import unicodedata
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from streamclf.cli.views.terminal import printable

# Each hostile name, and how it must show.
NAMES = {
    "<script>alert(1)</script>": "<script>alert(1)</script>",
    "[bold]loud[/red]": "[bold]loud[/red]",
    ":skull: 'a' \"b\"": ":skull: 'a' \"b\"",
    "two\nlines": r"two\nlines",
    "a\x1b[2J\x1b]0;title\x07": r"a\x1b[2J\x1b]0;title\x07",
    "b\x9b31m\u202eback": r"b\x9b31m\u202eback",
}


def has_controls(text):
    return any(unicodedata.category(each) == "Cc" for each in text.replace("\n", ""))


def test_hostile_class_and_file_names_stay_text(cli):
    path = Path("[red]\x1b[2J.jsonl")
    lines = [json.dumps({"text": f"word{n}", "label": name}) for n, name in enumerate(NAMES)]
    path.write_text("\n".join([*lines * 3, "{oops"]))
    replayed = cli("replay", path, "--state", "model")
    inspected = cli("inspect", "--state", "model")
    for shown in NAMES.values():
        assert shown in replayed.out
        assert shown in inspected.out
    assert r"[red]\x1b[2J.jsonl" in replayed.out
    assert r"[red]\x1b[2J.jsonl:19" in replayed.err
    refused = cli("replay", path, "--max-classes", 4, code=1)
    assert not has_controls(replayed.out + replayed.err + inspected.out + refused.err)


@given(st.text(st.characters() | st.sampled_from("\n\r\x1b\x85\u2028\ud83d")))
def test_any_text_becomes_one_line_without_controls(text):
    line = printable(text)
    assert not has_controls(line.encode().decode())
    assert len(f"{line}.".splitlines()) == 1


def test_every_script_is_left_as_it_is():
    text = "नमस्ते 申请退货 می‌خواهم café 👩‍👧"
    assert printable(text) == text
