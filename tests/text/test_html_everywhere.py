"""HTML reaches the model alike by every way in."""

import gzip
import html
import json
import random

import pytest
from msgspec.structs import replace

from benchmarks.markup import as_mail, one_pass
from streamclf import Classifier
from streamclf.model.model import Model
from streamclf.records import without_labels
from streamclf.settings import ModelSettings
from streamclf.text.html.reader import HtmlReader
from streamclf_connectors.synthetic import tickets
from tests.cli.conftest import cli  # noqa: F401
from tests.corpus.samples import HEADER, table
from tests.corpus_streams import documents
from tests.http.conftest import served  # noqa: F401
from tests.streams import Script

PLAIN = list(tickets(1000))[:200]


def padded(text):
    hidden = f'<div style="display:none">{html.escape(PLAIN[0].text) * 5}</div>'
    return f'<div dir="ltr" style="font-family: Arial">{hidden}<p>{html.escape(text)}</p></div>'


WRAPPED = [replace(each, text=padded(each.text)) for each in PLAIN]


def taught(examples, reads_html=True):
    snapshot = Model(ModelSettings(learners=("perceptron",))).snapshot()
    model = Model.restore(snapshot if reads_html else snapshot | {"html": None})
    model.process(examples)
    return Model.restore(model.snapshot())


def test_a_model_learns_and_answers_html_as_it_does_the_plain_text():
    expected = taught(PLAIN).probabilities(without_labels(PLAIN))
    assert taught(PLAIN).probabilities(without_labels(WRAPPED)) == expected
    assert taught(WRAPPED).probabilities(without_labels(PLAIN)) == expected


def test_a_model_that_learned_markup_as_words_goes_on_reading_it():
    model = taught(WRAPPED, reads_html=False)
    assert model.probabilities(WRAPPED[:20]) != model.probabilities(PLAIN[:20])


def test_the_format_is_a_term_where_examples_come_in_both_formats_whatever_the_batches():
    mixed = [
        replace(forms[at % 2], labels=(("plain", "html")[at % 2],))
        for at, forms in enumerate(zip(PLAIN, WRAPPED, strict=True))
    ]
    questions = without_labels([PLAIN[1], WRAPPED[1]])
    plain, wrapped = expected = taught(mixed).probabilities(questions)
    assert plain["html"] < wrapped["html"]
    model = taught(mixed[:30])
    for example in mixed[30:]:
        model.process([example])
    assert model.probabilities(questions) == expected


def test_the_domain_of_a_link_is_a_term_where_examples_come_in_both_formats():
    def linked(document, host):
        text = f'<p><a href="https://www.{host}/x">{html.escape(document.text)}</a></p>'
        return replace(document, text=text, labels=(host,))

    hosts = ["a.example", "b.example"]
    examples = [linked(each, hosts[at % 2]) for at, each in enumerate(PLAIN)]
    model = taught([replace(each, labels=("plain",)) for each in PLAIN[:20]] + examples)
    first, second = model.probabilities([linked(PLAIN[50], host) for host in hosts])
    assert first[hosts[0]] > second[hosts[0]]


def test_python_answers_html_as_it_does_the_plain_text():
    model, text = Classifier("perceptron"), PLAIN[1].text
    model.learn_many([each.text for each in PLAIN], [each.labels[0] for each in PLAIN])
    assert model.predict_proba_one(padded(text)) == model.predict_proba_one(text)


def test_a_table_with_html_gives_the_figures_of_the_plain_one(cli, tmp_path):  # noqa: F811
    errors = []
    for form in (PLAIN, WRAPPED):
        rows = [("subject", "body", "label"), *(("Help", d.text, *d.labels) for d in form)]
        (tmp_path / "a.csv").write_text(table(rows))
        fields = ["--text-field=subject", "--text-field=body"]
        [summary] = cli("replay", "a.csv", *fields, "--learner=perceptron", "--json").lines
        errors.append((summary["errors"], summary["calibration_error"]))
    assert errors[0] == errors[1]


def test_a_service_reads_html_and_refuses_a_compressed_body_by_name(served):  # noqa: F811
    served.start()
    examples = [{"id": d.id, "text": d.text, "label": d.labels[0]} for d in PLAIN]
    served.post("/documents", examples)
    questions = [{"id": "a", "text": each[1].text} for each in (PLAIN, WRAPPED)]
    plain, wrapped = served.post("/predict", questions)
    assert plain["label"]
    assert wrapped["scores"] == pytest.approx(plain["scores"])

    packed = gzip.compress(json.dumps(questions).encode())
    reply = served.request("POST", "/predict", packed, {"Content-Encoding": "gzip"})
    assert reply.status == 415
    assert "compressed" in str(reply.body)


@pytest.mark.parametrize("with_base", [False, True])
def test_a_rebuild_makes_an_earlier_model_read_html(cli, tmp_path, monkeypatch, with_base):  # noqa: F811
    def reads_html():
        model = Classifier.load(tmp_path / "state")
        return model.predict_proba_one(WRAPPED[1].text) == model.predict_proba_one(PLAIN[1].text)

    (tmp_path / "a.csv").write_text(table([HEADER, *((d.text, *d.labels) for d in PLAIN)]))
    with monkeypatch.context() as earlier:
        earlier.setattr(HtmlReader, "snapshot", lambda _: None)
        cli("replay", "a.csv", "--learner=perceptron", "--state=state")
        if with_base:
            Classifier.load(tmp_path / "state").save(tmp_path / "earlier.model")
            Script([(1, None)]).run(tmp_path / "state", adopt=tmp_path / "earlier.model")
    assert not reads_html()
    cli("rebuild", "--state=state")
    assert reads_html()


@pytest.mark.on_demand
@pytest.mark.parametrize("stream", ["banking77", "github-issues"])
def test_a_mail_programs_html_costs_under_half_a_point(corpora, stream):
    plain = documents(corpora, stream)
    (_, error), (_, in_html) = one_pass([(plain, True), (list(map(as_mail, plain)), True)])
    assert in_html - error < 0.005


@pytest.mark.on_demand
def test_where_html_is_mostly_spam_a_wrapped_mail_is_still_judged_by_its_words(corpora):
    stream = documents(corpora, "spamassassin")
    stream, model = random.Random(0).sample(stream, len(stream)), Model(ModelSettings())
    model.process(stream[:5000])
    wrapped = [as_mail(d) for d in stream[5000:] if d.labels == ("ham",) and "<" not in d.text]
    assert model.process(without_labels(wrapped)).chosen.count(("spam",)) < 0.03 * len(wrapped)
