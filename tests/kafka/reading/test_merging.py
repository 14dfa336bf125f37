import heapq
from operator import attrgetter

from hypothesis import given
from hypothesis import strategies as st

from streamclf_connectors.kafka.client.types import KafkaRecord
from streamclf_connectors.kafka.reading.reader import by_time


@given(st.lists(st.lists(st.integers(-1, 5))))
def test_a_batch_is_ordered_as_a_merge_of_its_partitions_which_journals_rely_on(timestamps):
    partitions = [
        [KafkaRecord("t", number, at, 0, time, None, b"", (), 0) for at, time in enumerate(times)]
        for number, times in enumerate(timestamps)
    ]
    assert by_time(partitions) == list(heapq.merge(*partitions, key=attrgetter("timestamp")))
