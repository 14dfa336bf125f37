"""The sparse table against a dictionary."""

from collections import Counter, defaultdict
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamclf.kernels.arena import USED, add_scores, append, locate, room_to_locate, terms_held
from streamclf.kernels.sparse_table import Table

TERMS, KEYS = 6, 70

updates = st.tuples(
    st.lists(st.integers(0, TERMS - 1), unique=True),
    st.lists(st.integers(0, KEYS - 1), unique=True, min_size=1, max_size=5),
    st.sampled_from(["go on", "go on", "go on", "restore", "prune"]),
)


def by_class():
    return Table(full_rows=True, noted=True)


def restored(table):
    copy = by_class()
    copy.restore(table.snapshot(scoring_only=False))
    return copy


def scored(table, values):
    table.reserve(TERMS, 0, 0, KEYS)
    scores = np.zeros(KEYS, np.float32)
    add_scores(table.arena, np.arange(TERMS, dtype=np.uint32), np.float32(values), scores)
    return scores.tolist()


def cells_of(table, terms, key):
    return locate(table.arena, np.array(terms, np.uint32), key, room_to_locate(len(terms)))


def add(table, terms, keys, amount):
    table.reserve(TERMS, len(terms), len(keys), max(keys) + 1)
    for key in keys:
        cells = cells_of(table, terms, key)
        table.arena.weights[cells] += amount
        table.arena.notes[cells] -= amount


def contents(table, **bounds):
    lengths, *columns = table.cells(**bounds)
    terms = np.repeat(np.arange(len(lengths)), lengths)
    found = defaultdict(dict)
    for term, key, weight, note in zip(
        terms.tolist(), *(each.tolist() for each in columns), strict=True
    ):
        assert note == -weight
        found[term][key] = weight
    return found


@given(st.lists(updates, max_size=25))
def test_a_table_holds_what_a_dictionary_would(steps):
    table, expected = by_class(), defaultdict(Counter)
    for amount, (terms, keys, then) in enumerate(steps, 1):
        add(table, terms, keys, amount)
        for term in terms:
            expected[term].update(dict.fromkeys(keys, amount))
        if then == "restore":
            table = restored(table)
        elif then == "prune":
            dropped = table.keep(np.arange(TERMS) != 2)
            assert dict(zip(dropped.keys, dropped.weights, strict=True)) == expected.pop(2, {})
            expected = defaultdict(Counter, {t - (t > 2): row for t, row in expected.items()})
        assert contents(table) == expected
        assert terms_held(table.arena) == len(expected)
        assert table.nbytes == restored(table).nbytes

    products = [sum((t + 1) * row[key] for t, row in expected.items()) for key in range(KEYS)]
    assert scored(table, np.arange(TERMS) + 1) == products


@given(st.integers(0, 2**32))
def test_full_rows_and_runs_give_the_same_sums_to_the_last_bit(seed):
    random, rows, runs = np.random.default_rng(seed), by_class(), Table()
    for term in range(TERMS):
        for key in random.permutation(KEYS)[: random.choice([0, 1, 3, 16, 17, KEYS])].tolist():
            weight = np.float32(random.normal())
            add(rows, [term], [key], weight)
            runs.reserve(TERMS, 1, 1)
            runs.arena.weights[append(runs.arena, term, key)] = weight
    values = random.random(TERMS)
    assert scored(rows, values) == scored(runs, values) == scored(restored(rows), values)


@pytest.mark.parametrize("keys", [2, 9, 257])
def test_one_reservation_is_room_enough_for_runs_that_keep_moving(keys):
    rows, runs, terms = by_class(), Table(), np.arange(TERMS, dtype=np.uint32)
    for table in (rows, runs):
        table.reserve(TERMS, TERMS * keys, 1, keys)
    for key in range(keys):
        assert cells_of(rows, terms, key).max() < len(rows.arena.keys)
        assert max(append(runs.arena, term, key) for term in range(TERMS)) < len(runs.arena.keys)
    for table in (rows, runs):
        assert table.cells().keys.tolist() == list(range(keys)) * TERMS


@given(st.lists(updates, max_size=25), st.integers(0, KEYS))
def test_cells_can_be_chosen_by_key_and_truncation_drops_the_lightest_quarter(steps, first_key):
    table = by_class()
    for amount, (terms, keys, _) in enumerate(steps, 1):
        add(table, terms, keys, amount * (-1) ** amount)

    def cells(**bounds):
        return {(t, k): w for t, row in contents(table, **bounds).items() for k, w in row.items()}

    before = cells()
    later = {(term, key - first_key): w for (term, key), w in before.items() if key >= first_key}
    assert cells(first_key=first_key) == later
    table.truncate()
    sizes = sorted(map(abs, before.values()))
    assert cells() == {at: w for at, w in before.items() if abs(w) > sizes[len(sizes) // 4]}


def test_the_size_of_a_table_follows_from_its_cells_and_not_from_its_history():
    table = by_class()
    for key in range(KEYS):
        add(table, [0, 3], [key], 1)
    assert restored(table).nbytes == table.nbytes > 0


def test_the_room_of_dropped_terms_is_used_again():
    table = by_class()
    for _ in range(200):
        add(table, range(TERMS), [0, 1], 1)
        table.keep(np.arange(TERMS) > 0)
    assert table.arena.counts[USED] < 10 * TERMS


def test_a_snapshot_whose_columns_disagree_is_refused():
    table = by_class()
    add(table, [0, 1], [0], 1)
    snapshot = table.snapshot(scoring_only=False)
    with pytest.raises(ValueError, match="differ in length"):
        table.restore({**snapshot} | {"keys": snapshot["keys"][:1]})


def test_a_copy_has_the_cells_and_not_the_blank_room():
    table = by_class()
    table.reserve(TERMS, touches=1000, keys_per_touch=2, classes=KEYS)
    table.arena.weights[cells_of(table, [3], 5)] = 2
    copied = deepcopy(table)
    np.testing.assert_equal({**copied.snapshot(False)}, {**table.snapshot(False)})
    assert len(copied.arena.keys) < 1000 < len(table.arena.keys)
