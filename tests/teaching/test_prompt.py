import pytest

from streamclf.teaching.prompt import Prompt

CLASSES = dict.fromkeys(["card_lost", "Billing", "7", "a-b", "a_b"], "")


@pytest.mark.parametrize(
    ("answer", "labels"),
    [
        ("card_lost", ("card_lost",)),
        (' "Card lost".\n', ("card_lost",)),
        ('```json\n{"label": "billing", "why": "money"}\n```', ("Billing",)),
        ("<think>card_lost?</think>\nBilling", ("Billing",)),
        ('{"label": 7}', ("7",)),
        ("7", ("7",)),
        ("a b", None),
        ("not card_lost", None),
        ('{"label": ["7", "Billing"]}', None),
        ('{"label": null}', None),
        ("", None),
    ],
)
def test_an_answer_counts_only_if_it_names_one_allowed_class(answer, labels):
    assert Prompt(CLASSES, multi_label=False).read(answer) == labels


def test_a_multi_label_answer_may_name_any_number_of_allowed_classes():
    read = Prompt(CLASSES, multi_label=True).read
    assert read('{"label": ["card_lost", "7"]}') == read("7, card lost") == ("7", "card_lost")
    assert read('{"label": []}') == ()
    assert read('{"label": ["7", "other"]}') is read("") is None
