import base64
import json
import os

import pytest


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write(path, messages):
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_summary_agrees_with_the_predictions(cli, stream, tmp_path):
    [summary] = cli("replay", stream, "--json", "--predictions", "out.jsonl").lines
    pairs = list(zip(read(stream), read(tmp_path / "out.jsonl"), strict=True))
    errors = sum(document["label"] != answer["label"] for document, answer in pairs)
    assert all(document["id"] == answer["id"] for document, answer in pairs)
    assert (summary["documents"], summary["labelled"], summary["errors"]) == (300, 300, errors)
    assert summary["error_rate"] == errors / 300
    assert {"macro_f1", "rejected", "learners", "drifts", "seconds"} <= summary.keys()

    table = cli("replay", stream)
    assert f"{errors / 300:.2%}" in table.out
    assert "baseline: majority-class" in table.out
    assert "baseline: previous-label" in table.out
    assert "--shuffle" not in table.err


def test_one_learner_runs_alone_with_its_own_settings(cli, stream):
    [summary] = cli("replay", stream, "--json", "--learner", "knn:k=1,window=50").lines
    assert list(summary["learners"]) == ["knn:k=1,window=50"]
    assert "no learner 'oracle'" in cli("replay", stream, "--learner", "oracle", code=2).err


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_predictions_on_standard_output_are_all_that_is_there(cli, stream, name):
    done = cli("replay", stream, "--predictions", name, "--explain")
    assert len(done.lines) == len(done.out.splitlines()) == 300
    assert done.lines[-1]["terms"]
    assert "300 documents" in done.err


def test_an_order_that_gives_the_labels_away_names_the_mend(cli, stream):
    write(stream, sorted(read(stream), key=lambda message: message["label"]))
    assert "--shuffle SEED" in cli("replay", stream, "--json").err
    assert "--shuffle SEED" not in cli("replay", stream, "--shuffle", 1).err


def test_bad_records_are_counted_reported_and_kept(cli, stream, tmp_path):
    with stream.open("ab") as file:
        file.write(b'{"text": "cut off\n' * 11 + b'{"text": "\xff\xfe\n')
    done = cli("replay", stream, "--json", "--rejected", "bad.jsonl", "--encoding", "utf-8")
    assert (done.lines[0]["documents"], done.lines[0]["rejected"]) == (300, 12)
    assert "tickets.jsonl:301: " in done.err
    assert done.err.count("Rejected ") == 10
    first, *_, last = read(tmp_path / "bad.jsonl")
    assert (first["reason"], first["raw"].strip()) == ("not_json", '{"text": "cut off')
    assert base64.b64decode(last["raw_base64"]).strip() == b'{"text": "\xff\xfe'


def test_an_empty_input_fails(cli, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    assert "no documents" in cli("replay", "empty.jsonl", code=1).err


def test_a_missing_input_is_named_and_leaves_no_state(cli, tmp_path):
    assert "nowhere.csv" in cli("replay", "nowhere.csv", "--state", "model", code=1).err
    assert not (tmp_path / "model").exists()


def test_an_input_without_labels_says_that_nothing_was_learned(cli, stream):
    assert "nothing was learned" in cli("replay", stream, "--no-labels").err


def test_a_mostly_rejected_input_fails_and_teaches_the_state_nothing(cli, stream, tmp_path):
    cli("replay", stream, "--state", "model")
    before = contents(tmp_path / "model")
    stream.write_text(stream.read_text() + "[1]\n" * 301)
    done = cli("replay", stream, "--state", "model", "--json", code=1)
    assert "301 of 601 records could not be read" in done.err
    assert done.lines[0]["rejected"] == 301
    assert contents(tmp_path / "model") == before


def test_a_field_with_too_many_values_is_refused_by_name(cli, stream):
    done = cli("replay", stream, "--label-field", "id", "--max-classes", 50, code=1)
    assert "'id'" in done.err
    assert "--max-classes" in done.err


def test_two_replays_into_a_state_equal_one_and_keep_its_settings(cli, stream, tmp_path):
    flags = ["--learner", "perceptron", "--learner", "winnow", "--subwords", 0]
    whole = cli("replay", stream, "--predictions", "-", *flags).lines
    messages = read(stream)
    halves = write(tmp_path / "a", messages[:170]), write(tmp_path / "b", messages[170:])
    first = cli("replay", halves[0], "--predictions", "-", "--state", "model", *flags).lines
    second = cli("replay", halves[1], "--predictions", "-", "--state", "model").lines
    assert first + second == whole


def test_settings_that_contradict_a_state_leave_it_untouched(cli, stream, tmp_path, monkeypatch):
    cli("replay", stream, "--state", "model", "--subwords", 0)
    before = contents(tmp_path / "model")
    # A value that is given counts even when it is the default.
    monkeypatch.setenv("STREAMCLF_SUBWORDS", "200")
    message = cli("replay", stream, "--state", "model", code=2).err
    assert "made with --subwords 0, not --subwords 200" in message
    assert contents(tmp_path / "model") == before


@pytest.mark.parametrize("flag", ["--predictions", "--rejected", "--report"])
@pytest.mark.parametrize(
    "target", ["tickets.jsonl", "soft", "hard", "a.toml", "model/checkpoint", "no/folder", "."]
)
def test_an_output_that_would_harm_or_fail_is_refused_at_once(cli, stream, tmp_path, flag, target):
    (tmp_path / "soft").symlink_to(stream)
    os.link(stream, tmp_path / "hard")
    (tmp_path / "a.toml").write_text("state = 'model'")
    (tmp_path / "model").mkdir()
    before = contents(tmp_path)
    assert flag in cli("replay", stream, "--config", "a.toml", flag, target, code=2).err
    assert contents(tmp_path) == before


def test_two_outputs_cannot_share_a_place(cli, stream):
    assert "both" in cli("replay", stream, "--predictions", "x", "--report", "./x", code=2).err
    assert "standard output" in cli("replay", stream, "--predictions", "-", "--json", code=2).err


def test_the_report_is_one_page_about_this_replay(cli, stream, tmp_path):
    cli("replay", stream, "--report", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "tickets.jsonl" in page
    assert "billing" in page


def test_labels_that_are_no_classes_leave_the_state_as_it_was(cli, stream, tmp_path):
    cli("replay", stream, "--state", "model")
    before = contents(tmp_path / "model")
    secret = write(tmp_path / "test.jsonl", [{"text": f"Hi {n}", "label": -1} for n in range(50)])
    assert "--label-map=-1=" in cli("replay", secret, "--state", "model", code=1).err
    assert contents(tmp_path / "model") == before
    [summary] = cli("replay", secret, "--state", "model", "--label-map=-1=", "--json").lines
    assert (summary["documents"], summary["labelled"]) == (50, 0)


def test_two_sources_with_the_same_ids_are_kept_apart_by_a_key(cli, tmp_path):
    documents = [{"source": source, "id": 1, "text": source} for source in ("web", "mail")]
    labels = [{"source": source, "id": 1, "label": source} for source in ("web", "mail")]
    path = write(tmp_path / "a.jsonl", documents + labels)
    done = cli("replay", path, "--id-field=source", "--id-field=id", "--json", "--predictions=out")
    assert [answer["id"] for answer in read(tmp_path / "out")] == ["web/1", "mail/1"]
    assert done.lines[0]["labelled"] == 2


@pytest.mark.parametrize("flags", [[], ["--label-delay=3"]])
def test_files_of_one_name_are_distinct_documents_and_each_is_learned_once(
    cli, stream, tmp_path, flags
):
    messages = [{"text": each["text"], "label": each["label"]} for each in read(stream)]
    for month, part in (("jan", messages[:20]), ("feb", messages[20:40])):
        (tmp_path / month).mkdir()
        write(tmp_path / month / "export.jsonl", part)

    def ids(month):
        done = cli("replay", f"{month}/export.jsonl", "--state=model", "--predictions=-", *flags)
        return [answer["id"] for answer in done.lines]

    january, february = ids("jan"), ids("feb")
    assert january[0] == "export.jsonl#1"
    assert len({*january, *february}) == 40
    assert (ids("feb"), ids("jan")) == (february, january)
    assert cli("inspect", "--state=model", "--json").lines[0]["model_version"] == 40
