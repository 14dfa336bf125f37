import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamclf.records import Document
from streamclf.text.packing import pack
from streamclf.text.tokens import GRAM, MOST_TERMS, PAIR, WORD
from streamclf.text.vectorizer import TERM_RULES, Vectorizer
from streamclf.text.vectors import Vectors
from streamclf.text.vocabulary import Vocabulary
from tests.text import slow_text

STREAMS = st.lists(st.tuples(st.text("abc  退货", max_size=400), st.booleans()), min_size=1)


def weighed(vocabulary, texts, learn=None, subwords=0, tf_idf=True):
    flags = np.array([True] * len(texts) if learn is None else learn)
    documents = [Document("", text) for text in texts]
    return Vectorizer(vocabulary, subwords, tf_idf, TERM_RULES[2]).vectorize(pack(documents), flags)


def rows(vectors):
    edges = vectors.starts[1:-1]
    return zip(np.split(vectors.terms, edges), np.split(vectors.values, edges), strict=True)


def names(vocabulary):
    return {vocabulary.name(term) for term in vocabulary.commonest(10**6)}


@given(STREAMS)
def test_the_weights_are_those_of_plain_python(stream):
    texts, learn = zip(*stream, strict=True)
    result = weighed(Vocabulary(), texts, learn, subwords=200)
    for vectors, kinds in [(result.words, {WORD}), (result.rich, {WORD, PAIR, GRAM})]:
        expected = slow_text.vectors(texts, learn, kinds)
        for (_, values), weights in zip(rows(vectors), expected, strict=True):
            assert values.tolist() == pytest.approx(weights, rel=1e-4)


def test_a_vocabulary_that_has_to_grow_in_the_middle_of_a_call_loses_nothing():
    vocabulary, size = Vocabulary(), MOST_TERMS // 2
    texts = [" ".join(f"r{row}w{word}" for word in range(size)) for row in range(20)]
    vectors = weighed(vocabulary, texts, tf_idf=False).words
    assert [" ".join(map(vocabulary.name, terms)) for terms, _ in rows(vectors)] == texts


def test_plain_counts_are_counts():
    vocabulary = Vocabulary()
    [(terms, values)] = rows(weighed(vocabulary, ["to be or not to be"], tf_idf=False).words)
    counts = dict(zip(map(vocabulary.name, terms), values, strict=True))
    assert counts == {"to": 2, "be": 2, "or": 1, "not": 1}


def test_only_learning_changes_the_vocabulary():
    vocabulary = Vocabulary()
    weighed(vocabulary, ["red fox"])
    before = vocabulary.snapshot()
    result = weighed(vocabulary, ["red hen", "grey hen"], learn=[False, False])
    np.testing.assert_equal(vocabulary.snapshot(), before)
    assert result.unknown.tolist() == [0.5, 1]


def test_words_that_never_repeat_do_not_push_out_useful_ones():
    vocabulary = Vocabulary()
    weighed(vocabulary, ["refund invoice"] * 2)
    for flood in range(50):
        weighed(vocabulary, [" ".join(f"order{flood}x{number}" for number in range(100))])
        vocabulary.prune(20)
    assert len(vocabulary) == 20
    assert {"refund", "invoice", "order49x99"} <= names(vocabulary)


def test_a_word_that_is_no_longer_used_gives_way_to_one_that_is():
    vocabulary = Vocabulary()
    weighed(vocabulary, ["pager"] * 20)
    for _ in range(20):
        weighed(vocabulary, ["phone"] * 3)
        vocabulary.prune(2)  # One place goes to the term for their length.
    assert names(vocabulary) == {"phone"}


def test_pruning_renumbers_vectors_as_it_renumbers_terms():
    vocabulary = Vocabulary()
    texts = ["one cat", "two cat dog", "three dog"]
    vectors = weighed(vocabulary, texts, tf_idf=False).words
    kept = vocabulary.prune(3)
    parts = [vectors.rows(np.arange(3) < 1), vectors.rows(np.arange(3) >= 1)]
    renumbered = Vectors.stacked(parts).keeping(kept)
    spelled = [list(map(vocabulary.name, terms)) for terms, _ in rows(renumbered)]
    assert spelled == [["cat"], ["cat", "dog"], ["dog"]]
