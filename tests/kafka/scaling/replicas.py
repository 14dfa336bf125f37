"""A learner and scorers on a test's deployment."""

from collections import Counter

from kafka.errors import CoordinatorNotAvailableError

from tests.kafka.deployment import LIGHT
from tests.kafka.process import wait_until

QUICK_EVICTION = (
    *("--kafka-option", "session_timeout_ms=6000"),  # The least that a broker allows.
    *("--kafka-option", "transaction_timeout_ms=5000"),
)


def learner(deployment, *flags, every="1s", learners=LIGHT, **details):
    return deployment.run("--learn-only", "--publish-every", every, *learners, *flags, **details)


def scorer(deployment, *flags):
    return deployment.start("score", *QUICK_EVICTION, *flags)


def shares(deployment):
    """How many partitions each member of the group has, or None while that is being settled."""
    try:
        group = deployment.admin.describe_groups([deployment.name])[deployment.name]
    except CoordinatorNotAvailableError:  # A new broker makes its coordinator on first use.
        return None
    if group["group_state"] != "Stable":
        return None
    assignments = [each["member_assignment"]["assigned_partitions"] for each in group["members"]]
    return [sum(len(topic["partitions"]) for topic in each) for each in assignments]


def all_at_work(deployment, scorers, partitions=6):
    """Wait until they share the partitions evenly, and each has answered since."""
    even = [partitions // len(scorers)] * len(scorers)
    wait_until(lambda: shares(deployment) == even, f"a group of {len(scorers)}")
    for each in scorers:
        goes_on(each, "documents_total")


def goes_on(process, metric):
    before = process.ready().metric(metric) or 0
    process.wait_until(lambda: (process.metric(metric) or 0) > before, f"a rise in {metric}")


def assert_answered_once(deployment, documents):
    predictions = deployment.read("predictions", len(documents))
    assert Counter(each["id"] for each in predictions) == Counter(each["id"] for each in documents)
    return predictions


def assert_learned_once(service, labels):
    service.reaches("model_version", labels)
    for event in ("repeated_documents", "repeated_labels", "corrections"):
        assert service.metric(f"{event}_total") == 0
