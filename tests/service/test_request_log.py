from base64 import b64decode

import pytest

from streamclf.errors import StateError
from streamclf.ports import RebuildEvents
from streamclf.records import Document, Edit, EditResult, Label
from streamclf.service import request_log
from streamclf.service.request_log import REQUESTS, Reply, RequestLog, entries_applied

ENTRIES = [
    [Document("a", "Gebühren 🎉", None, (("sender", "x"), ("amount", 1.5)), 7.0, "ana")],
    [],
    [Label("a", ("fees",), labelled_by="bo"), Edit("undo", ("a",), since=3.0, request="1")],
]
FORMAT_1 = b64decode(
    "FgAAAJuChuxMdPzHg6VmaXJzdACka2V5c5CmZm9ybWF0AZIAAACwlsfsC02p9YOkdGltZctAWQAAAAAAAKdyZWNvcmRz"
    "kYGoZG9jdW1lbnSGomlkoWGkdGV4dK5HZWLDvGhyZW4g8J+OiaZsYWJlbHPApmZpZWxkc5KSpnNlbmRlcqF4kqZhbW91"
    "bnTLP/gAAAAAAACkdGltZctAHAAAAAAAAKtsYWJlbGxlZF9ieaNhbmGka2V5c5HEBWtleSAwJQAAAE2BauvOyuj4g6R0"
    "aW1ly0BZQAAAAAAAp3JlY29yZHOQpGtleXORxAVrZXkgMaAAAACwW5+0IDtSPYOkdGltZctAWYAAAAAAAKdyZWNvcmRz"
    "koGlbGFiZWyHomlkoWGmbGFiZWxzkaRmZWVzpHRleHTApmZpZWxkc5CkdGltZcCpcHJlZGljdGVkwKtsYWJlbGxlZF9i"
    "eaJib4GkZWRpdISmYWN0aW9upHVuZG+jaWRzkaFhpXNpbmNly0AIAAAAAAAAp3JlcXVlc3ShMaRrZXlzkcQFa2V5IDI="
)
"""Those entries as the first format has them. It is never made again."""


def written(folder):
    with RequestLog(folder, 0) as log:
        for number, records in enumerate(ENTRIES):
            log.append(
                100.0 + number, records, {b"key %d" % number: []}, RebuildEvents(number == 2)
            )
    return folder / REQUESTS


def unapplied(folder, applied=0):
    with RequestLog(folder, applied) as log:
        return [batch.records for batch in log.unapplied()]


def test_a_log_of_the_first_format_is_read_whole(tmp_path):
    (tmp_path / REQUESTS).write_bytes(FORMAT_1)
    with RequestLog(tmp_path, 0) as log:
        assert [batch.records for batch in log.unapplied()] == ENTRIES
        assert log.replies(b"key 2") == []


def test_entries_after_a_checkpoint_come_back_with_their_times_and_positions(tmp_path):
    path = written(tmp_path)
    with RequestLog(tmp_path, 1) as log:
        *_, last = batches = list(log.unapplied())
        assert [each.records for each in batches] == ENTRIES[1:]
        assert (last.arrivals, last.clock, last.published) == ([102, 102], 102, True)
        assert [each.rebuild.took_over for each in batches] == [False, True]
        assert entries_applied(last.position) == entries_applied(log.position) == 3
    assert "Gebühren".encode() not in path.read_bytes()
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("tail", [b"", bytes(100)], ids=["cut", "zeros"])
def test_a_write_that_a_crash_cut_anywhere_costs_only_its_own_entry(tmp_path, tail):
    path = written(tmp_path)
    before = path.read_bytes()
    with RequestLog(tmp_path, 0) as log:
        log.append(200.0, ENTRIES[0], {}, RebuildEvents())
    whole = path.read_bytes()
    for size in [len(before)] if tail else range(len(before), len(whole)):
        path.write_bytes(whole[:size] + tail)
        with RequestLog(tmp_path, 0) as log:
            log.append(300.0, ENTRIES[2], {}, RebuildEvents())
        assert unapplied(tmp_path) == [*ENTRIES, ENTRIES[2]]


def test_damage_to_any_byte_before_the_last_entry_is_told_and_left_as_it_is(tmp_path):
    path = written(tmp_path)
    size = path.stat().st_size
    with RequestLog(tmp_path, 0) as log:
        log.append(200.0, [], {}, RebuildEvents())
    sound = path.read_bytes()
    for at in range(size):
        path.write_bytes(damaged := sound[:at] + bytes([sound[at] ^ 0x10]) + sound[at + 1 :])
        with pytest.raises(StateError, match="is damaged"):
            unapplied(tmp_path)
        assert path.read_bytes() == damaged


def test_a_log_from_after_the_checkpoint_is_refused(tmp_path):
    written(tmp_path)
    assert unapplied(tmp_path, 2) == ENTRIES[2:]
    with pytest.raises(StateError, match="a later checkpoint"):
        unapplied(tmp_path, 1)


def test_the_latest_keys_outlive_their_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(request_log, "MOST_KEYS", 2)
    written(tmp_path)
    for _ in range(2):
        with RequestLog(tmp_path, 3) as log:
            assert [log.replies(b"key %d" % n) for n in range(3)] == [None, [], []]


def test_the_replies_to_a_request_with_a_key_outlive_its_entry(tmp_path):
    replies = [Reply(1, EditResult(refusal="No kept label matches."))]
    with RequestLog(tmp_path, 0) as log:
        log.append(100.0, ENTRIES[2], {b"key": replies}, RebuildEvents())
    for applied in (0, 1, 1):
        with RequestLog(tmp_path, applied) as log:
            assert log.replies(b"key") == replies
