"""Reading a file of rules."""

import pytest

from streamclf.errors import SettingsError
from streamclf.rules import Rule, checked_rules, read_rules

FIRST = "[[rule]]\nname = 'legal'\nmatch = '(?i)\\blawsuit'\nlabel = ' legal'\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rules_are_read_in_order_with_labels_as_messages_would_give_them(tmp_path, encoding):
    others = "[[rule]]\nname='é'\nmatch='^x$'\nfield='tier'\nreview=true\n"
    others += "[[rule]]\nname='n'\nmatch='\\bKündigung\\b'\nlabel=7\n"
    (path := tmp_path / "rules.toml").write_text(FIRST + others, encoding, newline="\r\n")
    assert read_rules(path) == (
        Rule("legal", r"(?i)\blawsuit", label="legal"),
        Rule("é", "^x$", "tier", review=True),
        Rule("n", r"\bKündigung\b", label="7"),
    )


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("match='a'", "either a label or review"),
        ("match='a'\nlabel='x'\nreview=true", "either a label or review"),
        ("match='a'\nlabel=' '", "label must have"),
        ("match='a'\nlable='x'", "unknown field `lable`"),
        ("label='x'", "missing required field `match`"),
        ("match=''\nlabel='x'", "is empty"),
        ("match='(a'\nlabel='x'", r"missing \)"),
        ("match='(?<!no )a'\nlabel='x'", "no lookarounds"),
        ("match='(a)\\1'\nlabel='x'", "backreferences"),
        ("match=\"\\bsue\"\nlabel='x'", "backspace"),
        ("match='\\bиск'\nlabel='x'", "only ASCII"),
        ("match='\\b(?:sue|Überweisung|pay)'\nlabel='x'", "only ASCII"),
        ("match='(café|tea)\\b'\nlabel='x'", "only ASCII"),
    ],
)
def test_the_error_for_a_bad_rule_names_the_rule_and_the_cause(tmp_path, rest, cause):
    (path := tmp_path / "rules.toml").write_text(f"{FIRST}[[rule]]\nname='bad'\n{rest}")
    with pytest.raises(SettingsError, match=rf"rules.toml: Rule 2 \('bad'\): .*{cause}"):
        read_rules(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FIRST * 2, "Rule 2 .*same name"),
        (FIRST.replace("[[rule]]", "[rule]"), r"\[\[rule\]\]"),
        (FIRST.replace("[[rule]]", "[[rules]]"), r"\[\[rule\]\]"),
        (FIRST + 'field = "\\d"', "line 5.*single quotes"),
        ("#" * 2**21, "bytes long"),
        (None, "Cannot read"),
    ],
    ids=range(6),
)
def test_a_file_that_holds_no_list_of_rules_is_refused(tmp_path, content, cause):
    if content:
        (tmp_path / "rules.toml").write_text(content)
    with pytest.raises(SettingsError, match=cause):
        read_rules(tmp_path / "rules.toml")


def test_the_number_and_the_size_of_the_rules_are_bounded():
    many = [{"name": str(n), "match": rf"{n}\pL{{300}}", "review": True} for n in range(1001)]
    with pytest.raises(SettingsError, match="limit is 1,000"):
        checked_rules(many)
    with pytest.raises(SettingsError, match="too large"):
        checked_rules(many[:8])
