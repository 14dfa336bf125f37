"""When the learner publishes a model, by a clock that the test moves."""

import logging
from types import SimpleNamespace

from streamclf.messages import MessageSettings
from streamclf.ports import Batch
from streamclf.settings import ModelSettings
from streamclf.state import State
from streamclf_connectors.kafka.client.cluster import Connector
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.scaling import model_publisher
from streamclf_connectors.kafka.settings import ConnectionSettings, TopicSettings
from streamclf_connectors.synthetic import tickets

INTERVAL = 30


class AtOnce(model_publisher.ThreadPoolExecutor):
    """So that each upload is over by the next batch."""

    def submit(self, *arguments):
        upload = super().submit(*arguments)
        upload.result()
        return upload


def test_a_model_is_published_after_the_interval_a_doubling_or_the_withdrawal_of_a_class(
    deployment, monkeypatch, caplog
):
    seconds_and_versions = [(0, 100), (29, 110), (30, 120), (31, 239), (32, 240), (99, 240)]
    seconds_and_versions += [(100, 241), (101, 242), (102, 243)]
    clock, examples = SimpleNamespace(), list(tickets(243, 0))
    monkeypatch.setattr(model_publisher, "time", clock)
    monkeypatch.setattr(model_publisher, "ThreadPoolExecutor", AtOnce)
    caplog.set_level(logging.DEBUG, model_publisher.__name__)
    deployment.create("model")

    def batches(model, gate):
        for seconds, version in seconds_and_versions:
            clock.monotonic = lambda seconds=seconds: seconds
            model.process(examples[model.version : version])
            gate.withdrawn = frozenset(model.classes[:1] if seconds > 100 else ())
            yield Batch([], [], 0.0)

    with (
        Connector(ConnectionSettings(deployment.brokers)).connect() as cluster,
        State(None, ModelSettings(("perceptron",))) as state,
    ):
        topics, decoding = TopicSettings(deployment.name), Decoding(MessageSettings(), False, False)
        publisher = model_publisher.ModelPublisher(cluster, topics, state.task, decoding, INTERVAL)
        list(publisher.between(batches(state.task.model, state.task.gate)))
    logged = [each for each in caplog.records if each.name == model_publisher.__name__]
    assert [each.args[0] for each in logged] == [
        100,
        120,
        240,
        241,
        242,
        243,
    ]  # The last, as it stops.
