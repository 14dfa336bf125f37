import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamclf.records import Document
from streamclf.text.boilerplate import Boilerplate
from streamclf.text.encoded import EncodedTexts

RNG = random.Random(0)
WORDS = ["".join(RNG.choices("abcdefghij", k=RNG.randint(2, 9))) for _ in range(500)]
PASSAGES = {
    "sentences": " ".join(" ".join(RNG.choices(WORDS, k=12)) + "." for _ in range(30)),
    "lines": "\r\n".join(" ".join(RNG.choices(WORDS, k=8)) for _ in range(40)),
    "bare words": " ".join(RNG.choices(WORDS, k=400)),
    "one sentence over and over": "This message is confidential and may be privileged. " * 40,
    "unspaced": "".join(chr(0x4E00 + RNG.randrange(2000)) for _ in range(1500)),
}


def stream(form, count=60):
    rng = random.Random(1)
    labelled = ((f"question{n} about{rng.random()}", rng.choice("abc")) for n in range(count))
    return [Document(text, form(text, label), (label,)) for text, label in labelled]


def removed(documents, boilerplate=None):
    learn = np.array([each.labels is not None for each in documents], np.bool_)
    texts = EncodedTexts.of(documents)
    (boilerplate or Boilerplate()).remove(texts, [each.labels for each in documents], learn)
    return texts.put_into(documents)


@pytest.mark.parametrize("passage", PASSAGES.values(), ids=PASSAGES)
@pytest.mark.parametrize("layout", ["{0}\n{1}", "{1} {0}", "{1}\n\n{0} {1}"])
def test_a_passage_in_every_class_goes_and_the_rest_stays(passage, layout):
    for document in removed(stream(lambda text, _: layout.format(text, passage)))[20:]:
        assert document.id in document.text
        assert len(document.text) < 0.15 * len(passage)


def test_a_passage_that_goes_with_one_class_stays():
    documents = stream(lambda text, label: text + PASSAGES["lines"] * (label == "a"), 300)
    assert removed(documents) == documents


def test_a_text_that_is_all_boilerplate_stays_whole():
    documents = stream(lambda *_: PASSAGES["sentences"])
    assert removed(documents) == documents


def test_unlabelled_documents_teach_it_nothing():
    documents = stream(lambda text, _: f"{text}\n{PASSAGES['lines']}")
    bare = [Document(each.id, each.text) for each in documents]
    assert removed(bare + documents[:1]) == bare + documents[:1]


@given(st.text(st.characters() | st.sampled_from(" \n.\ud83d")), st.integers(0, 60))
def test_any_text_gives_the_same_at_any_cut(odd, cut):
    documents = stream(lambda text, _: f"{text}{odd}{PASSAGES['unspaced'][:200]}{odd}")
    before, after = Boilerplate(), Boilerplate()
    first = removed(documents[:cut], before)
    after.restore(before.snapshot())
    assert first + removed(documents[cut:], after) == removed(documents)
