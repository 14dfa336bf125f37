"""Rules and segments in the commands that read files."""

import csv

from tests.kafka.deployment import LIGHT, write_corpus
from tests.policies import assert_ruled, examples, matching, rules_file


def test_replay_applies_rules_and_predict_and_evaluate_use_the_saved_ones(cli, tmp_path):
    train = write_corpus(tmp_path / "train.jsonl", examples(300) + matching())
    flags = "--rules", rules_file(tmp_path), "--segment-field=lang", "--state=model", *LIGHT
    replayed = cli("replay", train, *flags, "--predictions=-")
    assert_ruled(replayed.lines[300:])
    assert "leave out the 300 answers that rules gave" in replayed.err
    rows = [line.split()[:3] for line in replayed.err.splitlines()]
    assert all(row in rows for row in (["de", "200", "200"], ["legal", "300", "0"]))

    (tmp_path / "rules.toml").write_text("")
    test = write_corpus(tmp_path / "test.jsonl", [it | {"label": "billing"} for it in matching()])
    assert_ruled(cli("predict", "--state=model", test).lines)
    [summary] = cli("evaluate", "--state=model", test, "--json", "--errors=errors.csv").lines
    assert summary["rules"][0] == {
        "name": "legal",
        "documents": 300,
        "labelled": 300,
        "precision": 0,
    }
    assert summary["errors"] <= 10
    without = cli("predict", "--state=model", test, "--rules=rules.toml").lines
    assert not any("rule" in each for each in without)


def test_a_table_gives_fields_to_rules_and_segments_and_a_missing_column_is_named(cli, tmp_path):
    with (tmp_path / "a.csv").open("w") as file:
        rows = [["body", "label", "customer.tier"], ["hi", "a", " gold"], ["ho", "b", "NULL"]]
        csv.writer(file).writerows(rows)
    flags = "a.csv", "--json", "--rules", rules_file(tmp_path), *LIGHT
    [summary] = cli("replay", *flags, "--segment-field=customer.tier").lines
    assert [each["documents"] for each in summary["rules"]] == [0, 1]
    assert [each["name"] for each in summary["segments"]] == ["(none)", "gold"]
    assert "no column 'lang'" in cli("replay", *flags, "--segment-field=lang").err


def test_a_bad_rule_stops_a_command_before_it_does_anything(cli, stream, tmp_path):
    (tmp_path / "rules.toml").write_text("[[rule]]\nname='open'\nmatch='('\nlabel='a'")
    failed = cli("replay", stream, "--rules=rules.toml", "--state=model", code=2)
    assert "Rule 1 ('open')" in failed.err
    assert not (tmp_path / "model").exists()
