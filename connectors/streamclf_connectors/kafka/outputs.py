"""Encodes a batch's output as records for the predictions, rejected and metrics topics."""

import msgspec

from streamclf.ports import Output
from streamclf.records import Rejected
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import OutgoingRecord
from streamclf_connectors.kafka.settings import TopicSettings

_LONGEST_CAUSE = 500
_ROOM_FOR_HEADERS = 4 * _LONGEST_CAUSE + 1000


class OutputEncoder:
    def __init__(self, cluster: Cluster, topics: TopicSettings) -> None:
        self._predictions = topics.topic("predictions")
        self._metrics = topics.topic("metrics")
        self._rejected = topics.topic("rejected")
        largest = cluster.admin.largest_message(self._rejected)
        self._room = max(largest - _ROOM_FOR_HEADERS, 0)
        self._name = topics.name.encode()

    def encode(self, output: Output) -> list[OutgoingRecord]:
        encode, topic = msgspec.json.encode, self._predictions
        return [
            *(OutgoingRecord(topic, encode(each), each.id.encode()) for each in output.predictions),
            *map(self._rejection, output.rejected),
            # One key keeps the reports in order.
            *(
                OutgoingRecord(self._metrics, encode(report), self._name)
                for report in output.reports
            ),
        ]

    def _rejection(self, rejected: Rejected) -> OutgoingRecord:
        headers = {
            "reason": rejected.reason,
            "cause": rejected.cause[:_LONGEST_CAUSE],
            "origin": rejected.origin,
        }
        if len(rejected.raw) > self._room:
            headers["original_bytes"] = str(len(rejected.raw))
        return OutgoingRecord(
            self._rejected,
            rejected.raw[: self._room],
            rejected.origin.encode(),
            [(key, text.encode(errors="replace")) for key, text in headers.items()],
        )
