"""The same corpus, saved in every way that people save it, gives the same result."""

import bz2
import csv
import gzip
import json
import lzma

import lz4.frame
import pytest
import zstandard

from tests.corpus.samples import (
    EXPECTED,
    HEADER,
    MESSAGES,
    ROWS,
    as_bytes,
    gist,
    json_lines,
    parquet,
    read,
    table,
    tarred,
    workbook,
    zipped,
)

TITLE = [("Support tickets",), (), ("Exported", "2024-05-01"), ()]
TEXTS = {
    "clean.csv": table(),
    "clean.tsv": table(delimiter="\t"),
    "clean.jsonl": json_lines(),
    "array.json": json.dumps(MESSAGES, indent=2, ensure_ascii=False),
}
FORMATS = TEXTS | {"book.xlsx": workbook(tickets=[HEADER, *ROWS]), "columns.parquet": parquet()}
RESAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no-last-newline": str.rstrip,
    "blank-lines": lambda text: f"\n{text}\n  \n\n",
}
PACKED = {
    "gz": lambda name, content: gzip.compress(content),
    "bz2": lambda name, content: bz2.compress(content),
    "xz": lambda name, content: lzma.compress(content, preset=0),
    "zst": lambda name, content: zstandard.compress(content),
    "lz4": lambda name, content: lz4.frame.compress(content),
    "zip": lambda name, content: zipped({name: content, "README.md": "About this data"}),
    "tar.gz": lambda name, content: gzip.compress(tarred({f"./data/{name}": content})),
    "tar": lambda name, content: tarred({"in.zip": zipped({f"{name}.gz": gzip.compress(content)})}),
}
LAYOUTS = {
    "semicolons.csv": table(delimiter=";"),
    "bars.csv": table(delimiter="|"),
    "tabs.csv": table(delimiter="\t"),
    "all-quoted.csv": table(quoting=csv.QUOTE_ALL),
    "spaced.csv": table(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "sep-line.csv": "sep=;\n" + table(delimiter=";"),
    "title.csv": table([*TITLE, HEADER, *ROWS]),
    "title.tsv": table([*TITLE, HEADER, *ROWS], delimiter="\t"),
    "title-no-header.csv": table([("Support tickets", ""), *ROWS]),
    "no-header.csv": table(ROWS),
    "no-header": table([row[::-1] for row in ROWS], delimiter="\t"),
    "no-header-ids.csv": table([(number, *row) for number, row in enumerate(ROWS)]),
    "numbered-header.csv": table([(0, 1), *ROWS]),
    "odd-names.csv": table([("v2", "v1", "", ""), *((*row, "", "") for row in ROWS)]),
    "other-names.csv": table([(" CONTENT ", "Category "), *ROWS]),
    "padded-labels.csv": table([HEADER, *((text, f" {label} ") for text, label in ROWS)]),
    "empty-rows.csv": table([HEADER, ("", ""), *ROWS[:3], (), *ROWS[3:], ("", "")]),
    "index.csv": table([("", *HEADER), *((number, *row) for number, row in enumerate(ROWS))]),
    "joined.csv": table([HEADER, *ROWS[:3]]) + "\ufeff" + table([HEADER, *ROWS[3:]]),
    "CAPITALS.CSV": table(),
    "title.xlsx": workbook(notes=[["About"]], tickets=[*TITLE, HEADER, *ROWS]),
    "one-line.json": json.dumps(MESSAGES),
    "wrapped.json": json.dumps({"count": 6, "tickets": MESSAGES}),
    "pretty.jsonl": "\n".join(json.dumps(message, indent=1) for message in MESSAGES),
    "lines.json": json_lines(),
    "lines": json_lines(),
    "other-names.jsonl": json_lines({"Body": text, "class": label} for text, label in ROWS),
}


@pytest.mark.parametrize("how", RESAVED)
@pytest.mark.parametrize("name", TEXTS)
def test_encodings_and_line_ends_change_nothing(save, name, how):
    assert gist(read(save(name, RESAVED[how](TEXTS[name])))) == EXPECTED


@pytest.mark.parametrize("how", PACKED)
@pytest.mark.parametrize("name", FORMATS)
def test_packing_changes_nothing(save, name, how):
    packed = PACKED[how](name, as_bytes(FORMATS[name]))
    assert gist(read(save(f"{name}.{how}", packed))) == EXPECTED


@pytest.mark.parametrize("name", FORMATS | LAYOUTS)
def test_formats_and_layouts_give_the_same_predictions(save, cli, name):
    def predictions(path):
        return cli("replay", path, "--learner", "perceptron", "--predictions", "-").lines

    assert gist(read(save(name, (FORMATS | LAYOUTS)[name]))) == EXPECTED
    with_ids = [message | {"id": f"{name}#{n}"} for n, message in enumerate(MESSAGES, 1)]
    clean = predictions(save("reference.jsonl", json_lines(with_ids)))
    assert predictions(name) == clean
    assert len(clean) == len(ROWS)


@pytest.mark.parametrize("how", ["bom", "crlf", "utf-16", "windows-1252"])
@pytest.mark.parametrize("name", ["clean.csv", "clean.jsonl"])
def test_a_file_longer_than_the_look_at_its_head_is_read_alike(save, name, how):
    rows = [(f"{text} {'ünd so weiter ' * 150}.", label) for text, label in ROWS] * 100
    messages = [dict(zip(HEADER, row, strict=True)) for row in rows]
    text = table([HEADER, *rows]) if name.endswith("csv") else json_lines(messages)
    assert gist(read(save(name, RESAVED[how](text)))) == [(text, (label,)) for text, label in rows]


@pytest.mark.parametrize("how", RESAVED)
def test_a_config_file_saved_again_works_or_names_the_cause(save, cli, how):
    save("c.toml", RESAVED[how]('# Für den Export\ntext-field = "note"\nlearner = "perceptron"\n'))
    data = save("a.csv", table([("note", "label", "more"), *((*row, "x") for row in ROWS)]))
    if how in ("utf-16", "utf-16-be", "windows-1252"):
        assert "UTF-8" in cli("replay", data, "--config", "c.toml", code=2).err
    else:
        assert cli("replay", data, "--config", "c.toml", "--json").lines[0]["labelled"] == len(ROWS)


def test_chinese_from_windows_is_read(save):
    rows = [
        ("我的快递什么时候才能送到，已经等了三天了", "物流"),
        ("请把多收的钱退给我，谢谢", "账单"),
    ] * 3
    path = save("a.csv", table([HEADER, *rows]).encode("gb18030"))
    assert gist(read(path)) == [(text, (label,)) for text, label in rows]


def test_utf8_after_a_long_start_in_ascii_is_read(save):
    rows = [("my graphics card driver crashes windows", "bug")] * 30_000 + [("café 退货", "ok")]
    assert gist(read(save("a.csv", table([HEADER, *rows]).encode())))[-1] == ("café 退货", ("ok",))
