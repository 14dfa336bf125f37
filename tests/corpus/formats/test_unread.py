import pickle
import re
import sqlite3
import subprocess

import pyarrow
import pytest

from streamclf.errors import StreamclfError
from tests.corpus.samples import MESSAGES, gist, read, zipped

XML = "<tickets>\n" + '<ticket label="a">Late, again</ticket>\n' * 3 + "</tickets>"
PAIRS = [(f"ticket {number} is about this, sadly", "ab"[number % 2]) for number in range(60)]


def arrow(writer):
    table, out = pyarrow.Table.from_pylist(MESSAGES), pyarrow.BufferOutputStream()
    with writer(out, table.schema) as file:
        file.write(table)
    return out.getvalue().to_pybytes()


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE tickets (text, label)")
    connection.executemany("INSERT INTO tickets VALUES (?, ?)", PAIRS)
    return connection


FORMS = [
    ("data", XML, "XML"),
    ("a.csv", f'<?xml version="1.0"?>\n{XML}', "XML"),
    ("a.yaml", "- text: late, again\n  label: a\n", "YAML"),
    ("dump", "\n".join(database().iterdump()), "SQL dump"),
    ("a.db", database().serialize(), "SQLite"),
    ("a.md", "## intent:greet\n- hello, you\n", "Rasa's older Markdown"),
    ("train", "1 3:0.5 7:1\n-1 2:1e-3\n", "LIBSVM"),
    ("train", "1 |words late again\n-1 0.5 |words thanks\n" * 2, "Vowpal Wabbit"),
    ("train", "-DOCSTART- -X- O\n\nRome\tB-LOC\n", "CoNLL"),
    ("a.arrow", arrow(pyarrow.ipc.new_stream), "Arrow stream"),
    ("a.feather", arrow(pyarrow.ipc.new_file), "Feather"),
    ("a.pkl", pickle.dumps(MESSAGES), "pickle"),
    ("a.ods", zipped({"mimetype": "spreadsheet"}), "OpenDocument"),
]


@pytest.mark.parametrize(("name", "content", "form"), FORMS, ids=[form[2] for form in FORMS])
def test_a_form_that_is_not_read_is_refused_by_its_name(save, name, content, form):
    with pytest.raises(StreamclfError, match=f"{form}.*not read"):
        read(save(name, content))


def test_an_archive_of_such_files_is_refused_unless_they_lie_in_classes(save):
    with pytest.raises(StreamclfError, match="XML"):
        read(save("a.zip", zipped({"train.xml": XML, "test.xml": XML})))
    assert len(read(save("b.zip", zipped({"a/1.xml": XML, "b/1.xml": XML})))) == 2


def follow_advice(*paths, command):
    with pytest.raises(StreamclfError) as raised:
        read(*paths)
    subprocess.run(re.search(command, str(raised.value))[0], shell=True, check=True)
    return sorted(gist(read("data.tsv")))


@pytest.mark.parametrize("paths", [["set"], ["set/seq.in", "set/seq.out"]])
def test_parallel_files_are_refused_with_a_command_that_joins_them(save, paths):
    for name, lines in zip(["set/seq.in", "set/seq.out"], zip(*PAIRS, strict=True), strict=True):
        save(name, "\n".join(lines) + "\n")
    found = follow_advice(*paths, command=r"paste .* > data\.tsv")
    assert found == sorted((text, (label,)) for text, label in PAIRS)
    assert len(read("set", format="text")) == 2


def test_a_file_for_each_class_is_refused_with_a_command_that_joins_them(save):
    for name in "ab":
        save(f"set/{name}", "".join(f"{text}\n" for text, label in PAIRS if label == name))
    found = follow_advice("set", command=r"\(cd .* > data\.tsv")
    assert found == sorted((text, (label,)) for text, label in PAIRS)
