import bz2
import gzip
import lzma
import os
import threading
from pathlib import Path

import lz4.frame
import pytest
import zstandard

from streamclf.errors import StreamclfError
from tests.corpus import samples
from tests.corpus.samples import (
    EXPECTED,
    MESSAGES,
    corpus,
    gist,
    json_lines,
    read,
    table,
    tarred,
    zipped,
)

LINES = json_lines().encode()
TAR = tarred({"a.jsonl": LINES, "b.jsonl": LINES})
CUT_SHORT = {
    "a.gz": gzip.compress(LINES)[:-4],
    "a.bz2": bz2.compress(LINES)[:-4],
    "a.xz": lzma.compress(LINES)[:-4],
    "a.zst": zstandard.compress(LINES)[:-4],
    "a.lz4": lz4.frame.compress(LINES)[:-4],
    "a.zip": zipped({"a.jsonl": LINES})[:-30],
    "in-a-member.tar": TAR[:600],
    "between-members.tar": TAR[:1024],
    "in-a-header.tar": TAR[:1100],
    "a.tar.gz": gzip.compress(TAR + bytes(3_000_000))[:-4],
    "a.parquet": samples.parquet()[:-10],
    "a.xlsx": samples.workbook(data=[["text"]])[:-30],
}


@pytest.mark.parametrize("name", CUT_SHORT)
def test_a_file_that_is_cut_short_is_never_taken_for_whole(save, name):
    with pytest.raises(StreamclfError, match=f"^{name}.* cut short"):
        read(save(name, CUT_SHORT[name]))


def test_a_missing_path_is_named_before_anything_is_read(save):
    with pytest.raises(StreamclfError, match=r"b\.csv cannot be read: No such file"):
        corpus(save("a.csv", table()), "b.csv")


def test_a_file_of_no_known_kind_is_refused(save):
    with pytest.raises(StreamclfError, match="no format that can be read"):
        read(save("photo", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1"))


@pytest.mark.parametrize("pack", [tarred, zipped])
def test_a_member_past_the_limit_is_refused_unread(save, pack):
    with pytest.raises(StreamclfError, match=r"a/big\.jsonl: .*--max-member-bytes"):
        read(save("a", pack({"big.jsonl": LINES})), max_member_bytes=len(LINES) - 1)


def test_archives_within_archives_come_to_an_end(save):
    content = LINES
    for _ in range(10):
        content = zipped({"again": content})
    with pytest.raises(StreamclfError, match="packed more than"):
        read(save("a.zip", content))


def test_a_member_that_is_no_corpus_can_be_left_out(save):
    path = save("a.zip", zipped({"submission.csv": "id,target\n1,0\n", "train.csv": table()}))
    with pytest.raises(StreamclfError, match=r"a\.zip/submission\.csv: .*--exclude"):
        read(path)
    assert gist(read(path, exclude=("sub*",))) == EXPECTED


def test_numbered_parts_are_read_in_order_whatever_their_formats(save):
    save("parts/part-10.csv", table())
    save("parts/part-2.jsonl", json_lines(MESSAGES[:1]))
    save("parts/_SUCCESS", "")
    assert gist(read("parts")) == EXPECTED[:1] + EXPECTED


def test_a_name_that_is_not_utf8_still_makes_an_id(save):
    assert read(save(os.fsdecode(b"caf\xe9.csv"), table()))[0].id == "caf\ufffd.csv#1"


def test_progress_runs_to_the_size_of_the_input(save):
    source = corpus(save("a.jsonl", LINES * 3000), save("b.gz", gzip.compress(LINES)))
    seen = [source.progress()[0] for _ in source.batches()]
    total = sum(Path(name).stat().st_size for name in ("a.jsonl", "b.gz"))
    assert seen == sorted(seen)
    assert 0 < seen[0] < total
    assert source.progress() == (total, total)


def test_an_input_is_known_under_any_name(save):
    source = corpus(save("a.csv", table()), Path(save("data/ham/1", "Hi")).parent.parent)
    Path("soft").symlink_to("a.csv")
    Path("hard").hardlink_to("data/ham/1")
    assert all(source.holds(Path(name)) for name in ("a.csv", "soft", "hard", "data/new.jsonl"))
    assert not source.holds(Path("b.csv"))


@pytest.mark.parametrize(
    "content",
    [table().encode(), gzip.compress(TAR), samples.parquet()],
    ids=["csv", "tar", "parquet"],
)
def test_standard_input_takes_any_format(monkeypatch, content):
    reading, writing = os.pipe()
    os.write(writing, content)
    os.close(writing)
    with os.fdopen(reading) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        found = read("-")
    assert gist(found)[-len(EXPECTED) :] == EXPECTED
    assert found[0].id.startswith("stdin")


@pytest.mark.parametrize("lines", [['{"text": "%s"}'], ["id,text", "1,%s"], ["%s"]], ids=str)
def test_a_pipe_s_lines_are_handed_on_while_it_is_still_open(save, lines):
    os.mkfifo("pipe")
    answered = threading.Semaphore(0)

    def converse():
        with Path("pipe").open("w") as pipe:
            print(*lines[:-1], sep="\n", file=pipe)
            for word in ("one", "two"):
                print(lines[-1] % word, file=pipe, flush=True)
                if not answered.acquire(timeout=60):
                    return

    threading.Thread(target=converse).start()
    texts = []
    for record in samples.records_of(corpus("pipe", labels=False)):
        texts.append(record.text)
        answered.release()
    assert texts == ["one", "two"]
