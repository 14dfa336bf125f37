import csv
import json

import pytest
from sklearn import metrics

from streamclf.messages import encode
from streamclf.records import Document, Label
from tests.streams import files_of, tickets

TEST = tickets(400, seed=1, prefix="test")


def write(path, records, multi_label=False):
    path.write_bytes(b"".join(encode(each, multi_label) + b"\n" for each in records))
    return path


@pytest.fixture
def test(cli, tmp_path):
    """A test file, beside a state called `model`."""
    cli("replay", write(tmp_path / "a.jsonl", tickets(500)), "--state=model", "--learner=winnow")
    return write(tmp_path / "test.jsonl", TEST)


@pytest.mark.parametrize("flags", [[], ["--miss-cost=login=5", "--target-precision=0.99"]])
def test_the_figures_are_scikit_learns_on_the_output_of_predict(cli, test, tmp_path, flags):
    before = files_of(tmp_path / "model")
    [summary] = cli("evaluate", "--state=model", test, "--json", *flags).lines
    predictions = cli("predict", "--state=model", test, *flags).lines
    pair = [each.labels[0] for each in TEST], [each["label"] for each in predictions]
    assert summary["errors"] == metrics.zero_one_loss(*pair, normalize=False) > 0
    assert summary["estimated_error_rate"] == summary["error_rate"]
    for average in ("macro", "micro"):
        expected = metrics.f1_score(*pair, average=average)
        assert summary[f"{average}_f1"] == pytest.approx(expected, abs=1e-12)
    report = metrics.classification_report(*pair, output_dict=True)
    for each in summary["classes"]:
        ours = [each[key] for key in ("precision", "recall", "f1", "support")]
        assert ours == pytest.approx(list(report[each["name"]].values()), abs=1e-12)
    assert summary["automatic_share"] == sum(not each["review"] for each in predictions) / 400
    assert files_of(tmp_path / "model") == before
    assert summary.keys() == cli("replay", test, "--json", "--learner=winnow").lines[0].keys()


def test_labels_on_lines_of_their_own_count_and_none_at_all_is_an_error(cli, test, tmp_path):
    bare = [Document(each.id, each.text) for each in TEST]
    labels = [Label(each.id, each.labels) for each in TEST]
    apart = write(tmp_path / "apart.jsonl", [*labels[:9], *bare, *labels[9:]])
    errors = [
        cli("evaluate", "--state=model", it, "--json").lines[0]["errors"] for it in (test, apart)
    ]
    assert errors[0] == errors[1]
    failed = cli("evaluate", "--state=model", write(test, bare), code=1)
    assert "No document has a label" in failed.err


@pytest.mark.parametrize("name", ["errors.csv", "errors.jsonl"])
def test_the_listed_mistakes_go_back_as_corrections(cli, test, tmp_path, name):
    wrong = Document("wrong", 'login1 login2 login3, "login4"\nlogin5 é', ("refund",))
    cli("replay", write(test, [*tickets(99, 2, "more"), wrong]), "--state=model")
    cli("evaluate", "--state=model", write(test, [wrong]), "--errors", name, "--miss-cost=login=99")
    listed = tmp_path / name
    listed.write_bytes(listed.read_bytes().replace(b'"refund"', b'"login"'))
    assert cli("replay", name, "--state=model", "--json").lines[0]["corrections"] == 1


def test_no_cell_of_the_csv_is_a_formula_and_json_keeps_the_text(cli, test, tmp_path):
    texts = ["=cmd|' /C calc'!A0", "+1+1", "-2+3", "@SUM(A1)", "\t=1", " =1"]
    write(test, [Document(f"={at}", text, ("-1",)) for at, text in enumerate(texts)])
    for name in ("e.csv", "e.jsonl"):
        done = cli("evaluate", "--state=model", test, "--errors", name, "--no-check-labels")
        assert "never taught" in done.err
    with (tmp_path / "e.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {(row["id"][0], row["text"][0], row["label"]) for row in rows} == {("'", "'", "-1")}
    lines = map(json.loads, (tmp_path / "e.jsonl").read_text().splitlines())
    assert sorted(line["text"].strip() for line in lines) == sorted(map(str.strip, texts))


@pytest.mark.parametrize("flag", ["--miss-cost=logn=5", "--class-precision=logn=0.9"])
@pytest.mark.parametrize("command", ["evaluate", "predict", "replay"])
def test_an_unknown_class_is_refused_and_nothing_is_saved(cli, test, command, flag):
    assert "Did you mean 'login'?" in cli(command, "--state=model", test, flag, code=2).err
    assert cli("inspect", "--state=model", "--json").lines[0]["model_version"] == 500


def test_predict_takes_the_saved_settings_unless_others_are_given(cli, test):
    cli("replay", test, "--state=model", "--top=1", "--class-precision=login=1")
    saved = cli("predict", "--state=model", test).lines
    assert {len(each["scores"]) for each in saved} == {1}
    assert {each["review"] for each in saved if each["label"] == "login"} == {True}
    assert len(cli("predict", "--state=model", test, "--top=2").lines[0]["scores"]) == 2


def test_documents_that_the_model_has_learned_are_counted_in_a_warning(cli, test, tmp_path):
    assert "has learned" not in cli("evaluate", "--state=model", test).err
    learned = [Document(f"x{n}", it.text.upper(), it.labels) for n, it in enumerate(tickets(24))]
    leaky = write(tmp_path / "leaky.jsonl", TEST + learned)
    assert "24 of these 424 documents" in cli("evaluate", "--state=model", leaky).err
