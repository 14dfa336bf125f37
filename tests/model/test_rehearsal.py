import random
from collections import Counter

import numpy as np
import pytest

from streamclf.learners.base import Targets
from streamclf.model.rehearsal.reservoir import Reservoir
from streamclf.model.runs import Runs
from streamclf.text.embeddings import STATIC_WIDTH
from tests.learners.driving import Driver, Row


def as_block(rows, classes):
    block = Driver(None).block(rows)
    truth, retracted = np.zeros((2, len(rows), classes), bool)
    for at, row in enumerate(rows):
        truth[at, list(row.truth or ())] = retracted[at, list(row.retracted or ())] = True
    known, none = np.full(len(rows), classes), np.zeros(len(rows), bool)
    return block, Targets(block.learn, truth, retracted, known, False, none)


def held(reservoir, classes):
    examples = reservoir.examples([str(label) for label in range(classes)], 0)
    return [int(name) for [name] in examples.labels]


def test_a_rehearsed_row_is_an_earlier_example_with_its_own_vector_class_and_id():
    rows = [Row({number: 1.0}, {number % 7}) for number in range(300)]
    longer = Reservoir(10, STATIC_WIDTH).interleave(*as_block(rows, 7), np.full(300, 3), admit=True)
    numbers = longer.block.words.terms.astype(int)
    assert numbers[longer.own_rows].tolist() == list(range(300))
    assert (numbers.reshape(-1, 4) <= np.arange(300)[:, None]).all()
    assert (longer.targets.truth.argmax(axis=1) == numbers % 7).all()
    assert list(map(int, longer.block.ids)) == numbers.tolist()


def test_a_long_run_of_one_class_leaves_examples_of_the_others():
    rows = [Row({at: 1.0}, {min(at // 100, 4)}) for at in range(2400)]
    reservoir = Reservoir(500, STATIC_WIDTH)
    reservoir.interleave(*as_block(rows, 5), np.zeros(2400, int), admit=True)
    sizes = Counter(held(reservoir, 5))
    assert sizes.total() == 500
    assert min(sizes[label] for label in range(5)) >= 25


def test_suspect_examples_are_not_kept_but_corrections_are_made():
    reservoir, none = Reservoir(10, STATIC_WIDTH), np.zeros(2, int)
    reservoir.interleave(*as_block([Row({1: 1.0}, {0}), Row({2: 1.0}, {0})], 3), none, admit=True)
    later = [Row({3: 1.0}, {1}), Row({2: 1.0}, {2}, retracted={0})]
    reservoir.interleave(*as_block(later, 3), none, admit=False)
    assert held(reservoir, 3) == [0, 2]


def test_a_very_long_example_is_kept_as_its_heaviest_terms():
    reservoir, row = (
        Reservoir(1, STATIC_WIDTH),
        Row({term: term + 1.0 for term in range(5000)}, {0}),
    )
    reservoir.interleave(*as_block([row], 1), np.zeros(1, int), admit=True)
    assert reservoir.examples(["0"], 5000).words.terms.tolist() == list(range(5000 - 384, 5000))


@pytest.mark.parametrize("seed", range(5))
def test_run_weights_are_those_of_the_formula(seed):
    rng = random.Random(seed)
    labels = [label for _ in range(300) for label in [rng.randrange(4)] * rng.choice([1, 1, 1, 9])]
    block, targets = as_block([Row({}, {label}) for label in labels], 4)
    expected, run, grouped = [], 0, 0
    for at, label in enumerate(labels):
        run = run + 1 if at and labels[at - 1] == label else 0
        chance = (labels[: at - run].count(label) / (at - run + 1)) ** run
        expected.append(min(1, (1 if grouped > 0.3 else 100) * chance))
        grouped += ((100 * chance < 0.5) - grouped) / 64
    np.testing.assert_allclose(
        Runs().discount(targets, block.corrects).weights, expected, atol=1e-9
    )
