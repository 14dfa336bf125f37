"""Public corpora, just as they are downloaded."""

import json
import lzma
import subprocess
import sys

import pytest

from tests.corpus.samples import read

QUICK = ("--learner", "perceptron", "--json")


@pytest.mark.parametrize(
    ("name", "documents", "labelled"),
    [
        ("reuters21578.tar.xz", 21_578, 9495),
        ("spamassassin.tar.xz", 6046, 6046),
        ("SMSSpamCollection", 5574, 5574),
        ("spam.csv", 5572, 5572),
        ("Youtube01-Psy.csv", 350, 350),
        ("banking77-test.csv", 3080, 3080),
        ("waimai_10k.csv", 11_987, 11_987),
    ],
)
def test_every_document_is_replayed_with_no_flags(corpora, cli, name, documents, labelled):
    done = cli("replay", corpora / "originals" / name, *QUICK)
    [summary] = done.lines
    assert (summary["documents"], summary["labelled"]) == (documents, labelled)
    assert summary["rejected"] == 0
    if name in ("banking77-test.csv", "waimai_10k.csv"):  # These are sorted by class.
        assert "--shuffle" in done.err


def test_more_reuters_stories_have_multi_label_data(corpora):
    stories = read(corpora / "originals/reuters21578.tar.xz", multi_label=True)
    assert sum(story.labels is not None for story in stories) == 11_367


def test_no_header_gives_a_newsgroup_away(corpora, cli):
    [summary] = cli("replay", corpora / "originals/20_newsgroups.tar.xz", "--json").lines
    assert (summary["documents"], summary["labelled"]) == (19_997, 19_997)
    assert 0.06 < summary["error_rate"] < 0.14


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_ten_times_the_stream_takes_no_more_memory(corpora, cli, tmp_path):
    once = lzma.decompress((corpora / "streams/20news.jsonl.xz").read_bytes())

    def peak_memory(times):
        path = tmp_path / "stream.jsonl"
        with path.open("wb") as stream:
            for copy in range(times):
                stream.write(once.replace(b'{"id": "', b'{"id": "%d/' % copy))
        # The peak is read from inside, since a child's own figure starts from its parent's.
        script = (
            "import atexit, pathlib, sys; from streamclf.cli import main;"
            "atexit.register(lambda: print(pathlib.Path('/proc/self/status').read_text())); main()"
        )
        out = subprocess.check_output(
            [sys.executable, "-c", script, "replay", path, *QUICK], text=True
        )
        path.unlink()
        assert json.loads(out.split("\n")[0])["documents"] == times * 18_846
        return int(out.split("VmHWM:")[1].split()[0])

    (tmp_path / "warm.jsonl").write_bytes(once[: once.index(b"\n", 100_000)])
    cli("replay", "warm.jsonl", *QUICK)  # Compiling takes memory too.
    assert peak_memory(10) < 1.25 * peak_memory(1)
