import json

import pytest

from streamclf.errors import StreamclfError
from tests.corpus.samples import EXPECTED, ROWS, corpus, gist, read, table


def test_a_change_feed_gives_one_prediction_a_ticket_and_no_rejection(save, streamclf):
    rows = [{"id": id, "body": text, "team": label} for id, (text, label) in enumerate(ROWS)]
    changes = [{"op": op, "after": None if op == "d" else row} for row in rows for op in "cuud"]
    feed = save("feed.jsonl", "".join(json.dumps(each) + "\n" for each in changes))
    fields = "--text-field", "after.body", "--id-field", "after.id", "--label-field", "after.team"
    done = streamclf(
        "replay", feed, *fields, "--where", "op=c", "--learner", "perceptron", "--json"
    )
    summary = json.loads(done.stdout)
    assert (summary["documents"], summary["filtered"], summary["rejected"]) == (6, 18, 0)


def test_rows_of_a_table_are_chosen_by_any_column_and_counted(save):
    [batch] = corpus(save("a.csv", table()), where=("label!=billing",)).batches()
    assert (gist(batch.records), batch.filtered) == (EXPECTED[::2], 3)


@pytest.mark.parametrize(
    ("condition", "message"),
    [("lable=billing", "no column 'lable'.*--where"), ("label=x", "--where left out all 6")],
)
def test_a_condition_that_nothing_meets_is_named(save, condition, message):
    with pytest.raises(StreamclfError, match=message):
        read(save("a.csv", table()), where=(condition,))
