import random
from itertools import accumulate

import pytest

from streamclf.model.bounds import LATEST, SOONEST, Bounds
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings
from tests.synthetic import topical


def checks(lengths, batch):
    """The counts of examples at which checks come. A length of None is an unlabelled document."""
    bounds, version, found = Bounds(ModelSettings(max_terms=10_000), True), 0, []
    for start in range(0, len(lengths), batch):
        part = lengths[start : start + batch]
        versions = [*accumulate(map(bool, part), initial=version)]
        documents = [Document("", "x" * (length or 1000), length and ("a",)) for length in part]
        found += [versions[stop] for stop in bounds.plan(documents, version)]
        version = versions[-1]
    return found


@pytest.mark.parametrize("batch", [1, 77, 5000])
def test_only_long_examples_bring_a_check_forward(batch):
    assert checks([10, None] * 2 * LATEST, batch) == [LATEST, 2 * LATEST]
    assert checks([100] * LATEST, batch) == [2 * SOONEST, LATEST]
    assert checks([1000] * LATEST, batch) == list(range(SOONEST, LATEST + 1, SOONEST))


def test_long_documents_of_new_words_are_pruned_at_the_soonest_check():
    rng, model = random.Random(0), Model(ModelSettings(("perceptron",), max_terms=5000))
    texts = (" ".join(f"{rng.getrandbits(40):x}" for _ in range(200)) for _ in range(SOONEST))
    model.process([Document("", text, (rng.choice("ab"),)) for text in texts])
    assert 0 < model.terms <= 5000


def test_the_weights_stay_near_their_bound_when_a_drift_brings_in_challengers():
    stream = topical(2400, lambda at, topic: (topic + (at >= 2060)) % 8)
    rng, model, sizes = random.Random(0), Model(ModelSettings(max_memory=4)), []
    for document in stream:
        document.text += "".join(f" w{rng.randrange(5000)}" for _ in range(5))
    drifts = model.process(stream[:2048]).drifts
    for start in range(2048, len(stream), 32):
        drifts += model.process(stream[start : start + 32]).drifts
        sizes.append(model._challengers.nbytes / (4 << 20))
    assert drifts
    assert sizes[0] > 0.6
    assert max(sizes) < 1.2


def test_examples_with_many_fields_bring_a_check_forward_too():
    fields = tuple((f"field{number}", 1.5) for number in range(100))
    documents = [Document("", "", ("a",), fields)] * SOONEST
    assert Bounds(ModelSettings(max_terms=10_000), True).plan(documents, 0) == [SOONEST]
