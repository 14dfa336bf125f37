from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict, replace

from streamclf.errors import StateError
from streamclf_connectors.kafka.scaling.model_chunks import assemble, by_model
from streamclf_connectors.synthetic import tickets
from tests.kafka.scaling.models import pieces_of, trained


@pytest.fixture(scope="module")
def scorer():
    return trained(300, learners=())


@pytest.fixture(scope="module")
def pieces(scorer):
    return pieces_of(scorer)


def records(messages):
    return [SimpleNamespace(**asdict(each), offset=at) for at, each in enumerate(messages)]


def test_the_pieces_make_a_model_that_answers_the_same(scorer, pieces):
    assert len(pieces) > 2
    assert max(len(each.value) for each in pieces) < 8000
    loaded, _ = assemble(records(pieces))
    documents = list(tickets(200, 1))
    assert loaded.answer(documents, explain=True) == scorer.answer(documents, explain=True)


@given(data=st.data())
def test_a_piece_that_is_lost_or_changed_spoils_its_model_and_no_other(pieces, data):
    spoiled = list(pieces)
    at = data.draw(st.integers(0, len(pieces) - 1))
    value = bytearray(pieces[at].value)
    value[data.draw(st.integers(0, len(value) - 1))] ^= data.draw(st.integers(1, 255))
    changed = [[replace(pieces[at], value=each)] for each in (bytes(value), value[:-1], None)]
    spoiled[at : at + 1] = data.draw(st.sampled_from([[], *changed]))

    before, *bad, after = by_model(records(pieces + spoiled + pieces))
    assert len(before) == len(after) == len(pieces)
    assert bad
    for run in bad:
        with pytest.raises(StateError, match=r"torn|damaged"):
            assemble(run)
