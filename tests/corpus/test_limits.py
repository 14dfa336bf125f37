"""Input past a stated limit is refused with its cause, before it can fill the memory."""

import gzip
import json
import tarfile
import tracemalloc

import pytest

from streamclf.errors import StreamclfError
from streamclf_connectors.corpus.file import MAX_BLANK_BYTES
from tests.corpus.samples import EXPECTED, gist, json_lines, read, table, zipped


def blank_lines(name, start, line):
    return zipped({name: start.encode() + line * (2 * MAX_BLANK_BYTES // len(line))})


def long_name(kind):
    header = tarfile.TarInfo("././@LongLink")
    header.type, header.size = kind, 3_000_000_000
    return gzip.compress(header.tobuf(tarfile.GNU_FORMAT)) + gzip.compress(b"a" * 10**7) * 300


WIDE = [f"c{number}" for number in range(100_000)]
PAST_A_LIMIT = {
    "blank.jsonl.zip": (lambda: blank_lines("a.jsonl", json_lines(), b"\n"), "blank lines"),
    "blank.csv.zip": (lambda: blank_lines("a.csv", table(), b" ,       \r\n"), "blank lines"),
    "name.tar.gz": (lambda: long_name(tarfile.GNUTYPE_LONGNAME), "name or header"),
    "pax.tar.gz": (lambda: long_name(tarfile.XHDTYPE), "name or header"),
    "wide.csv": (lambda: table([["text", "label", *WIDE]] * 2), "over 16,384 columns"),
    "wide.json": (lambda: json.dumps([dict.fromkeys(WIDE, 1)]), "over 16,384 columns"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_refusal_names_the_limit_and_takes_little_memory(save, name):
    make, words = PAST_A_LIMIT[name]
    path = save(name, make())
    tracemalloc.start()
    try:
        with pytest.raises(StreamclfError, match=f"^{name}.*{words}"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 200_000_000
    finally:
        tracemalloc.stop()


def test_blank_lines_within_the_limit_cost_no_record(save):
    content = json_lines() + "\n" * 2_000_000 + json_lines()
    assert gist(read(save("a.zip", zipped({"a.jsonl": content})))) == EXPECTED * 2
