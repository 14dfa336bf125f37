import pytest

from tests.corpus.samples import gist, json_lines, parquet, read, table

CONTENTS = {
    "part.parquet": parquet([{"text": "It is late"}]),
    "part.jsonl": json_lines([{"text": "It is late"}]),
    "part.csv": table([("text",), ("It is late",)]),
    "1.txt": "It is late",
}


@pytest.mark.parametrize("name", CONTENTS)
def test_a_folder_named_key_equals_value_gives_the_label(save, name):
    for value in ("a", "b%2Fc", "__HIVE_DEFAULT_PARTITION__"):
        save(f"set/year=2024/label={value}/{name}", CONTENTS[name])
    assert {each.labels for each in read("set")} == {("a",), ("b/c",), None}


@pytest.mark.parametrize("name", list(CONTENTS)[:3])
def test_flags_name_the_keys_of_folders(save, name):
    for folder in ("team=a/split=train", "team=b/split=test"):
        save(f"set/{folder}/{name}", CONTENTS[name])
    assert gist(read("set", label_field="team", where=("split=train",))) == [("It is late", ("a",))]


def test_a_files_own_column_wins_over_its_folder(save):
    save("set/label=a/part.csv", table([("text", "Label"), ("It is late", "b")]))
    assert gist(read("set")) == [("It is late", ("b",))]
