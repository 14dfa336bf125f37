from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.errors import InvalidReceiveError
from kafka.protocol.parser import KafkaProtocol

from streamclf_connectors.kafka.client.frames import FrameReader


class Undecoded(KafkaProtocol):
    def _process_response(self, frame):
        return frame.read(2), bytes(frame.read())


@given(st.lists(st.binary(max_size=9), max_size=4), st.lists(st.integers(0, 52), max_size=9))
def test_responses_are_those_that_the_client_finds_however_their_bytes_arrive(frames, cuts):
    sent = b"".join(len(frame).to_bytes(4) + frame for frame in frames)
    ours, theirs = FrameReader(Undecoded()), Undecoded()
    for start, stop in pairwise([0, *sorted(cuts), None]):
        assert ours.receive(sent[start:stop]) == theirs.receive_bytes(sent[start:stop])


@pytest.mark.parametrize("reply", [b"HTTP/1.1 400", b"\xff\xff\xff\xff"])
def test_a_reply_in_another_protocol_is_refused(reply):
    with pytest.raises(InvalidReceiveError):
        FrameReader(Undecoded()).receive(reply)
