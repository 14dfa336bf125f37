"""Pending copies of rows that go on changing."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest

from streamclf.errors import StateError
from streamclf.kernels.copy_on_write import CopyOnWrite, Ragged


class Lists:
    """The plainest table: a list of numbers for each row."""

    def __init__(self, count, seed=0):
        self.rng, self.snapshots, self.reads = np.random.default_rng(seed), CopyOnWrite(), []
        self.rows = [self.random_row() for _ in range(count)]

    def random_row(self):
        return self.rng.integers(1000, size=self.rng.integers(4)).tolist()

    def begin(self):
        return self.snapshots.begin(len(self.rows), sum(map(len, self.rows)), self.read)

    def read(self, rows):
        self.reads += rows.tolist()
        chosen = [self.rows[row] for row in rows]
        cells = np.array([cell for row in chosen for cell in row], np.float32)
        return Ragged(np.array(list(map(len, chosen)), np.int64), [cells])

    def change(self, count):
        self.rows.append([])
        rows = self.rng.integers(len(self.rows), size=count)
        self.snapshots.before_changing(rows)
        for row in rows:
            self.rows[row] = self.random_row()


def rows_of(pending):
    lengths, [cells] = pending.result()
    return [row.tolist() for row in np.split(cells, lengths.cumsum())[:-1]]


@pytest.mark.parametrize("count", [0, 1, 256, 257, 3000])
def test_each_copy_has_the_rows_of_its_own_moment(count):
    table, taken = Lists(count), []
    for _ in range(4):
        taken.append((deepcopy(table.rows), table.begin()))
        table.change(1 + count // 5)
    for expected, pending in taken:
        assert rows_of(pending) == expected


@pytest.mark.parametrize("seed", range(5))
def test_a_copy_is_completed_on_another_thread_while_the_rows_change(seed):
    table = Lists(40_000, seed)
    expected, pending = deepcopy(table.rows), table.begin()
    with ThreadPoolExecutor(1) as thread:
        table.change(50)
        copied = thread.submit(rows_of, pending)
        while not copied.done():
            table.change(50)
    assert copied.result() == expected
    assert sorted(table.reads) == list(range(len(expected)))


def test_only_rows_that_change_are_read_before_the_copy_is():
    table = Lists(1000)
    pending = table.begin()
    table.snapshots.before_changing(np.array([7, -1, 3, 7, 1000]))
    assert table.reads == [3, 7]
    table.snapshots.before_changing_all()
    expected, table.rows = table.rows, []
    assert rows_of(pending) == expected


def test_a_copy_that_was_dropped_costs_nothing():
    table = Lists(1000)
    table.begin()
    table.change(100)
    table.snapshots.before_changing_all()
    assert table.reads == []


def test_a_copy_that_was_cut_short_is_never_taken_for_whole():
    table = Lists(1000)
    pending, last = table.begin(), table.rows.pop()
    with pytest.raises(IndexError):
        table.snapshots.before_changing_all()
    table.rows.append(last)
    table.change(100)
    with pytest.raises(StateError, match="cut short"):
        pending.result()
