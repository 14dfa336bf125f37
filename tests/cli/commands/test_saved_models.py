import json
from collections import Counter
from pathlib import Path

import pytest

from streamclf import Classifier


def labels_in(stream):
    return [json.loads(line)["label"] for line in stream.read_text().splitlines()]


@pytest.fixture
def model(cli, stream):
    cli("replay", stream, "--state", "model")
    return Path("model")


def test_predict_answers_each_document_and_learns_nothing(cli, model, stream):
    answers = cli("predict", "--state", model, stream).lines
    labels = labels_in(stream)
    right = sum(answer["label"] == label for answer, label in zip(answers, labels, strict=True))
    assert right > 270
    assert {answer["model_version"] for answer in answers} == {300}
    assert cli("predict", "--state", model, stream).lines == answers


def test_predict_explains_and_goes_past_a_bad_line(cli, model):
    Path("new.jsonl").write_text('{"text": "the courier never came"}\n{oops\n{"text": "invoice"}\n')
    done = cli("predict", "--state", model, "new.jsonl", "--explain", "--rejected", "bad.jsonl")
    assert [answer["label"] for answer in done.lines] == ["delivery", "billing"]
    assert "invoice" in done.lines[1]["terms"]
    assert json.loads(Path("bad.jsonl").read_text())["origin"] == "new.jsonl:2"


def test_predict_refuses_settings_that_the_model_does_not_have(cli, model, stream):
    assert "--multi-label" in cli("predict", "--state", model, stream, "--multi-label", code=2).err


def test_the_fields_that_a_model_learned_from_need_not_be_named_again(cli):
    Path("old.csv").write_text("text,shop,label\n" + "hello,north,a\nhello,south,b\n" * 20)
    Path("new.csv").write_text("text,shop,label\nhello,south,b\nhello,south,b\nhello,north,a\n")
    cli("replay", "old.csv", "--state", "model", "--feature-field", "shop")
    for command in (["predict"], ["replay", "--predictions", "-"]):
        answers = cli(*command, "new.csv", "--state", "model").lines
        assert [answer["label"] for answer in answers] == ["b", "b", "a"]


def test_inspect_shows_settings_counts_classes_and_their_terms(cli, model, stream):
    [found] = cli("inspect", "--state", model, "--json", "--terms", 20).lines
    assert found["model_version"] == 300
    assert found["classes"] == Counter(labels_in(stream))
    assert "invoice" in found["strongest_terms"]["billing"]
    shown = cli("inspect", "--state", model).out
    assert "300 examples, 5 classes" in shown
    assert "--weighting=tf-idf" in shown
    assert found["strongest_terms"]["delivery"][0] in shown


def test_inspect_lists_earlier_models_and_opens_them(cli, model):
    Path("more.jsonl").write_text('{"text": "one more invoice", "label": "billing"}')
    cli("replay", "more.jsonl", "--state", model)
    [earlier] = cli("inspect", "--state", model, "--json").lines[0]["state"]["earlier_models"]
    assert earlier["path"] in cli("inspect", "--state", model).out
    assert "300 examples" in cli("inspect", "--state", earlier["path"]).out


@pytest.mark.parametrize("command", ["predict", "inspect"])
def test_a_missing_or_damaged_model_is_named(cli, model, command):
    assert "nowhere" in cli(command, "--state", "nowhere", code=1).err
    [file] = model.glob("models/*.model")
    file.write_bytes(file.read_bytes()[:-100])
    assert file.name in cli(command, "--state", model, code=1).err


@pytest.mark.parametrize("trainer", ["replay", "python"])
def test_a_model_remembers_its_text_fields(cli, trainer):
    rows = [{"title": title, "body": "hello", "label": title} for title in ("north", "south")] * 20
    Path("old.jsonl").write_text("\n".join(map(json.dumps, rows)))
    if trainer == "replay":
        cli("replay", "old.jsonl", "--state", "model", "--text-field=title", "--text-field=body")
    else:
        model = Classifier(text_fields=["title", "body"])
        model.learn_many(rows, [row["label"] for row in rows])
        model.save("model")
    Path("a.csv").write_text("Body,Title\nhello,south\nhello,north\n")
    Path("b.jsonl").write_text('{"text": "south hello"}\n{"text": "north hello"}\n')
    for path in ("old.jsonl", "a.csv", "b.jsonl"):
        answers = cli("predict", "--state", "model", path).lines[-2:]
        expected = ["north", "south"] if path == "old.jsonl" else ["south", "north"]
        assert [answer["label"] for answer in answers] == expected
    loaded = Classifier.load("model")
    by_id = {"review": 0, "review_reason": 0}  # An audit is drawn by the document's id.
    assert loaded.explain_one(rows[1]) | by_id == loaded.explain_one("south\nhello") | by_id
    Path("c.csv").write_text("id,body\n1,hello\n")
    assert "no 'title'" in cli("predict", "--state", "model", "c.csv").err
