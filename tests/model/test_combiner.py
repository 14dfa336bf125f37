from dataclasses import replace

import numpy as np
import pytest

from streamclf.learners.base import Targets
from streamclf.model.combiner import Combiner
from streamclf.text.block import Block
from streamclf.text.vectors import Vectors

ROWS, CLASSES = 3000, 4


def opinions(multi_label, noises):
    """Learners that see the truth through more or less noise, each on a scale of its own."""
    rng = np.random.default_rng(0)
    truth = np.eye(CLASSES, dtype=bool)[rng.integers(CLASSES, size=ROWS)]
    scores = [
        (truth - 0.5 + noise * rng.normal(size=truth.shape)) * 100**place
        for place, noise in enumerate(noises)
    ]
    learn, known = rng.random(ROWS) < 0.8, np.full(ROWS, CLASSES)
    none = np.zeros(ROWS, bool)
    targets = Targets(learn, truth, np.zeros_like(truth), known, multi_label, none)
    no_terms = Vectors(np.zeros(ROWS + 1, int), np.zeros(0, "u4"), np.zeros(0, "f4"))
    block = replace(
        Block.of_vectors(no_terms, no_terms, np.zeros((ROWS, 0), "i1"), 0),
        repeats=rng.random(ROWS) < 0.2,
    )
    return np.array(scores, "f4"), targets, block, rng.choice([0, 0.3, 1, 1], ROWS)


def slowly(scores, targets, block, run_weights):
    learners = len(scores)
    weights = np.zeros((2, 2 * learners + 1 if targets.multi_label else learners))
    weights[0, :learners] = 1 / learners
    squares, usual, evidence, doubt = np.full_like(weights, 10), np.zeros(learners), 0, 0
    for row, truth in enumerate(targets.truth):
        own, line = scores[:, row].astype(float), int(block.repeats[row])
        gaps = own - own.max(axis=1, keepdims=True)
        spreads = np.abs(own).mean(axis=1) if targets.multi_label else own.std(axis=1)
        typical, used = (usual if evidence else spreads)[:, None], weights[: line + 1].sum(axis=0)
        used[:learners] = used[:learners].clip(1e-3)
        if targets.multi_label:
            signals = np.vstack([own / typical, gaps / typical, np.ones(CLASSES)])
            probabilities = 1 / (1 + np.exp(-used @ signals))
            confidence = np.maximum(probabilities, 1 - probabilities).prod()
            right = ((probabilities > 0.5) == truth).all()
        else:
            signals = gaps / np.sqrt(spreads[:, None] * typical)
            probabilities = np.exp(used @ signals) / np.exp(used @ signals).sum()
            confidence, right = probabilities.max(), truth[probabilities.argmax()]
        yield probabilities
        if not targets.learn[row]:
            continue
        size = run_weights[row] / (1 + np.exp(doubt - 4))
        gradient = size * signals @ (probabilities - truth)
        squares[line] += gradient**2
        weights[line] -= 0.25 * gradient / np.sqrt(squares[line])
        weights[line, :learners] = weights[line].clip(1e-3 - line * weights[0])[:learners]
        if size and not line:
            evidence = min(evidence + size, 1000)
            usual += size / evidence * (spreads - usual)
        claimed = min(confidence, 0.97)
        ratio = 0.5 if right else (1 - claimed / 2) / (1 - claimed)
        doubt = np.clip(doubt + np.log(ratio), 0, 24)


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_kernel_gives_what_plain_numpy_gives(multi_label):
    given = opinions(multi_label, [0.5, 1, 2])
    combined = Combiner([1, 1, 1], multi_label).predict_then_learn(*given)
    np.testing.assert_allclose(combined.probabilities, list(slowly(*given)), atol=1e-4)


def test_the_say_goes_to_the_learner_that_is_right_whatever_its_scale():
    combiner = Combiner([1, 1, 1], multi_label=False)
    combiner.predict_then_learn(*opinions(False, [0.5, 50, 50]))
    assert combiner.shares[0] > 5 * sum(combiner.shares[1:])
