"""The estimate, the costs and the list of mistakes on public corpora. `-rP` prints the figures."""

import json
import random
from collections import Counter
from contextlib import ExitStack
from urllib.parse import urlencode

import numpy as np
import pytest

from deploy.kafka.broker import free_ports
from streamclf.messages import encode
from streamclf.pipeline import Pipeline
from streamclf.ports import Batch
from streamclf.records import Document, Label
from streamclf.settings import ModelSettings, PipelineSettings, ReviewSettings
from streamclf.state import State
from streamclf_connectors.monitor.server import serve
from streamclf_connectors.monitor.settings import MonitorSettings
from streamclf_connectors.monitor.status import ProcessStatus
from tests.corpus_streams import documents, lines
from tests.deploy.test_compose import prometheus, running
from tests.monitor.scraping import eventually, fetch

SLOW = pytest.mark.on_demand
STREAMS = ["banking77", *(pytest.param(name, marks=SLOW) for name in ("20news", "reuters-single"))]
RARE = {"banking77": "virtual_card_not_working", "20news": "talk.religion.misc"}
RARE["reuters-single"] = "gnp"


class Labeller:
    """Sends documents 50 at a time, and then the labels that `wanted(place, prediction)` picks."""

    def __init__(self, stream, wanted, review=None, watch=None):
        self.stream, self.wanted, self.predictions, self.labels = stream, wanted, [], []
        with State(None, ModelSettings()) as state:
            rules = PipelineSettings(review=review or ReviewSettings())
            self.figures = Pipeline(state, rules, watch=watch).run(self, self)
        self.wrong = np.array(
            [(p.label,) != d.labels for p, d in zip(self.predictions, stream, strict=True)]
        )

    def batches(self):
        for start in range(0, len(self.stream) + 50, 50):
            bare = [Document(each.id, each.text) for each in self.stream[start : start + 50]]
            yield Batch([*self.labels, *bare], [0.0] * (len(self.labels) + len(bare)))

    def origin(self, index):
        return "", b""

    def publish(self, batch, output):
        answered = enumerate(output.predictions, len(self.predictions))
        self.labels = [
            Label(p.id, self.stream[at].labels) for at, p in answered if self.wanted(at, p)
        ]
        self.predictions += output.predictions


PRACTICES = {
    "all": lambda at, prediction: True,
    "a tenth": lambda at, prediction: random.Random(at).random() < 0.1,
    "reviewed": lambda at, prediction: prediction.review,
}


@pytest.mark.parametrize(
    "labels", [pytest.param("all", marks=SLOW), pytest.param("a tenth", marks=SLOW), "reviewed"]
)
@pytest.mark.parametrize("name", STREAMS)
def test_the_estimate_and_the_routable_share_are_true_of_the_traffic(corpora, name, labels):
    run = Labeller(documents(corpora, name), PRACTICES[labels])
    half, traffic = len(run.wrong) // 2, run.figures.traffic
    estimate = np.mean([p.estimated_error for p in traffic.curve if p.documents >= half + 500])
    surest_first = np.argsort([-each.confidence for each in run.predictions], kind="stable")
    precisions = 1 - run.wrong[surest_first].cumsum() / np.arange(1, len(run.wrong) + 1)
    routable = {
        each.precision: (
            each.coverage,
            np.flatnonzero(precisions >= each.precision).max(initial=0) / len(run.wrong),
        )
        for each in traffic.routable
    }
    print(
        f"{name}, {labels}: true {run.wrong[half:].mean():.1%}, estimated {estimate:.1%},",
        f"on labels {run.figures.served.rolling_error:.1%}; routable",
        *(f"{ours:.0%} for {true:.0%}," for ours, true in routable.values()),
    )
    assert estimate == pytest.approx(run.wrong[half:].mean(), abs=0.025)
    for precision, (ours, true) in routable.items():
        if labels == "reviewed" and precision >= 0.98:
            # An audit sample holds few errors, and here a point of precision is many of coverage.
            assert precisions[int(ours * len(precisions)) - 1] == pytest.approx(precision, abs=0.01)
        else:
            assert ours == pytest.approx(true, abs=0.1)


def with_new_classes(stream):
    """Up to 6,000 documents of most classes, and then 1,000 of which half are of the others."""
    chance = random.Random(0)
    stream, sizes = chance.sample(stream, len(stream)), Counter(each.labels for each in stream)
    new, held = set(), 0
    for labels in chance.sample(sorted(sizes), len(sizes)):
        if held + sizes[labels] < len(stream) / 4:
            new, held = new | {labels}, held + sizes[labels]
    old = [each for each in stream if each.labels not in new]
    after = old[-500:] + [each for each in stream if each.labels in new][:500]
    return old[:-500][:6000], chance.sample(after, 1000)


@pytest.mark.parametrize("name", STREAMS)
def test_classes_never_taught_raise_the_estimate_and_an_alert(corpora, name, tmp_path):
    before, after = with_new_classes(documents(corpora, name))
    status, [port, prometheus_port] = ProcessStatus(name), free_ports(2)

    def query(expression):
        address = f"http://127.0.0.1:{prometheus_port}/api/v1/query?"
        code, body = fetch(address + urlencode({"query": expression}))
        assert code == 200, body
        assert json.loads(body)["data"]["result"]

    def scrape_here(job):
        job["static_configs"] = [{"targets": [f"127.0.0.1:{port}"]}]
        del job["dns_sd_configs"]

    command = prometheus(tmp_path, prometheus_port, "prometheus.yml", scrape_here)
    with ExitStack() as stack:
        stack.enter_context(serve(status, MonitorSettings(metrics_port=port)))
        stack.enter_context(running(command))
        run = Labeller(before + after, lambda at, _: at < len(before), watch=status.update)
        firing = 'ALERTS{alertname="StreamclfInputChanged", alertstate="firing"}'
        eventually(lambda: query(firing))

    curve = run.figures.traffic.curve
    estimates = (
        [p.estimated_error for p in curve if p.documents <= len(before)][-1],
        curve[-1].estimated_error,
    )
    truths = run.wrong[-2000:-1000].mean(), run.wrong[-1000:].mean()
    print(name, "true {:.1%} to {:.1%}, estimated {:.1%} to {:.1%}".format(*truths, *estimates))
    print(f"excess of novel documents: {run.figures.traffic.excess_novel_share:.1%}")
    assert estimates[1] - estimates[0] >= (truths[1] - truths[0]) / 2


@SLOW
@pytest.mark.parametrize("labels", PRACTICES)
@pytest.mark.parametrize("name", STREAMS)
def test_a_shuffled_stream_meets_the_condition_of_no_alert(corpora, name, labels, monkeypatch):
    monkeypatch.setattr("streamclf.pipeline.WATCH_EVERY", 0)
    stream, excess = documents(corpora, name), []
    random.Random(0).shuffle(stream)
    run = Labeller(
        stream,
        PRACTICES[labels],
        watch=lambda it: excess.append(it.traffic.excess_novel_share or 0),
    )
    estimates = [each.estimated_error for each in run.figures.traffic.curve]
    print(name, labels, f"the most excess of novel documents: {max(excess):.1%}")
    assert max(excess) <= 0.08
    for at, estimate in enumerate(estimates, 1):
        assert estimate <= 1.5 * np.median(estimates[:at]) + 0.05


@SLOW
@pytest.mark.parametrize("name", STREAMS)
def test_a_miss_cost_lowers_the_total_cost(corpora, name):
    stream = documents(corpora, name)
    rare = np.array([each.labels == (RARE[name],) for each in stream])
    costs = []
    for review in (None, ReviewSettings(miss_cost={RARE[name]: 20})):
        run = Labeller(stream, PRACTICES["all"], review)
        unreviewed = np.array([not each.review for each in run.predictions])
        costs.append(run.wrong @ np.where(rare, 20, 1))
        missed = run.wrong & rare
        print(
            f"{name}: cost {costs[-1]}, missed {missed.sum()} of {rare.sum()},",
            f"{(missed & unreviewed).sum()} unreviewed; {1 - unreviewed.mean():.1%} reviewed",
        )
    assert costs[1] < costs[0]


@SLOW
@pytest.mark.parametrize("target", [0.9, 0.99])
@pytest.mark.parametrize("name", ["20news", "reuters-single"])
def test_the_precision_of_a_class_holds_where_it_has_500_answers(corpora, name, target):
    stream = documents(corpora, name)
    review = ReviewSettings(class_precision={each.labels[0]: target for each in stream})
    run = Labeller(stream, PRACTICES["all"], review)
    passed = np.array([None if each.review else each.label for each in run.predictions])
    classes = [each for each, count in Counter(passed).items() if each and count >= 500]
    precisions = [1 - run.wrong[passed == each].mean() for each in classes]
    print(
        f"{name}, {target}: {len(classes)} classes, {min(precisions):.1%} to {max(precisions):.1%}"
    )
    assert min(precisions) >= target - 0.01


@SLOW
def test_wrong_labels_head_the_list_of_mistakes(corpora, streamclf, tmp_path):
    rows, chance = lines(corpora, "banking77"), random.Random(0)
    train, test = (
        [Document(row["id"], row["text"], (row["label"],)) for row in rows if row["split"] == split]
        for split in ("TRAIN", "TEST")
    )
    classes, spoiled = sorted({each.labels for each in test}), chance.sample(test, len(test) // 20)
    for each in spoiled:
        each.labels = chance.choice([labels for labels in classes if labels != each.labels])
    for name, part in {"train": train, "test": test}.items():
        (tmp_path / f"{name}.jsonl").write_bytes(b"\n".join(encode(each, False) for each in part))
    streamclf("replay", "train.jsonl", "--state=model", cwd=tmp_path)
    listed = streamclf("evaluate", "test.jsonl", "--state=model", "--errors=-", cwd=tmp_path).stdout
    first = {json.loads(line)["id"] for line in listed.splitlines()[:100]}
    print(found := len(first & {each.id for each in spoiled}), "of the first 100")
    assert found >= 80
