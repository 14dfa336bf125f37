import re

from streamclf_connectors.synthetic import tickets


def test_the_demo_notices_the_change_recovers_and_says_that_it_is_synthetic(cli):
    done = cli("demo", "--documents", 8000, "--rate", 0)
    assert done.out.startswith("Synthetic")
    assert re.search(r"http://127\.0\.0\.1:\d+/", done.err)
    assert "8,000 documents, 8,000 labelled, 6 classes" in done.out
    drift = int(re.search(r"at document ([\d,]+)", done.out)[1].replace(",", ""))
    assert 3200 < drift < 3500
    assert float(re.search(r"served .* ([\d.]+)%", done.out)[1]) < 15


def test_emitted_tickets_are_messages_that_follow_the_seed(cli):
    [first, *_] = lines = cli("demo", "--emit", "--documents", 5, "--seed", 3).lines
    assert first.keys() == {"id", "text", "label"}
    assert [line["text"] for line in lines] == [ticket.text for ticket in tickets(5, seed=3)]
    assert [line["text"] for line in lines] != [ticket.text for ticket in tickets(5, seed=4)]
