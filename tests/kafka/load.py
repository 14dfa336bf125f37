"""A stream that goes on while a test does harm, and the check that no harm came of it."""

import json
import random
import threading
from collections import Counter
from itertools import chain, count, islice

from tests.kafka.deployment import labels_of, messages, unlabelled

_TICK = 0.05


class Load(threading.Thread):
    """Sends documents while the `with` block lasts. With `late`, labels come on their own topic:
    most after their document, some before it, and each on any partition.
    """

    def __init__(self, deployment, late=True, label_every=1, a_tick=10):
        super().__init__(daemon=True)
        self.documents, self._a_tick = [], a_tick
        self._deployment, self._late, self._label_every = deployment, late, label_every
        self._supply = chain.from_iterable(messages(3000, seed) for seed in count())
        self._producer = deployment.producer(reconnect_backoff_max_ms=500)
        self._done = threading.Event()
        self._failure = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self.join()
        if self._failure:
            raise self._failure

    def run(self):
        try:
            self._send_until_done()
        except Exception as error:
            self._failure = error

    def _send_until_done(self):
        chance, owed = random.Random(0), []
        while not self._done.wait(_TICK):
            fresh = list(islice(self._supply, self._a_tick))
            if self._late:
                owed += fresh[:: self._label_every]
                chance.shuffle(owed)
                self._send("labels", labels_of(owed[100:]))
                del owed[100:]
            self._send("documents", unlabelled(fresh) if self._late else fresh)
            self.documents += fresh
        self._send("labels", labels_of(owed))

    def _send(self, role, values):
        """Each has a key and a header that its id gives."""
        self._deployment.send(role, values, self._producer, details_of=key_and_headers)


def key_and_headers(message):
    return {"key": f"key-{message['id']}".encode(), "headers": [("trace", message["id"].encode())]}


def assert_exactly_once(deployment, service, documents, roles=("predictions",)):
    """One prediction a document, each label learned once, and counters that the topics bear out."""
    service.reaches("scored_total", len(documents))
    predictions = [json.loads(each.value) for each in deployment.records_in(roles, len(documents))]
    truth = {each["id"]: each["label"] for each in documents}
    assert Counter(each["id"] for each in predictions) == Counter(truth.keys())
    errors = sum(each["label"] != truth[each["id"]] for each in predictions)
    assert service.metric("documents_total") == len(documents)
    assert service.metric("misclassified_total") == errors
    assert service.metric("model_version") == len(documents)
    return predictions
