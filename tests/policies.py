"""A file of rules, and messages that match them."""

from tests.kafka.deployment import messages

RULES = r"""
[[rule]]
name = "legal"
match = "(?i)\\blawsuit"
label = "legal"

[[rule]]
name = "gold"
match = "^gold$"
field = "customer.tier"
review = true
"""


def rules_file(folder):
    (path := folder / "rules.toml").write_text(RULES)
    return path


def examples(count):
    return [it | {"lang": "de" if n % 3 else "en"} for n, it in enumerate(messages(5000)[:count])]


def matching():
    """300 documents for the first rule, and then 10 for the second."""
    texts = [each["text"] for each in messages(5000, seed=1)[:310]]
    legal = [{"id": f"legal{n}", "text": f"{it} Lawsuit!"} for n, it in enumerate(texts[:300])]
    gold = {"customer": {"tier": "gold"}}
    return legal + [{"id": f"gold{n}", "text": it, **gold} for n, it in enumerate(texts[300:])]


def assert_ruled(predictions):
    decided = {each["id"]: (each["rule"], each["review_reason"]) for each in predictions}
    assert [decided[each["id"]] for each in matching()] == (
        [("legal", None)] * 300 + [("gold", "rule")] * 10
    )
    assert sum(each["label"] == "legal" for each in predictions) == 300
