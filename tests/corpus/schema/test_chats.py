import json

import pytest

from streamclf.errors import StreamclfError
from tests.corpus.samples import EXPECTED, ROWS, gist, json_lines, parquet, read

SYSTEM = {"role": "system", "content": "Which team?"}


def turns(text, answer):
    return [{"role": "user", "content": text}, {"role": "assistant", "content": answer}]


CHATS = [{"messages": [SYSTEM] * (at % 2) + turns(*row)} for at, row in enumerate(ROWS)]


@pytest.mark.parametrize(
    "chat",
    [
        lambda text, label: {"messages": turns([{"type": "text", "text": text}], f" {label}\n")},
        lambda text, label: {"messages": turns(text, json.dumps({"team": label}))},
        lambda text, label: {"messages": turns(text, "Sorry to hear that."), "label": label},
        lambda text, label: {
            "conversations": [{"from": "human", "value": text}, {"from": "gpt", "value": label}]
        },
    ],
)
def test_the_user_gives_the_text_and_the_assistant_the_label(save, chat):
    assert gist(read(save("a.jsonl", json_lines([chat(*row) for row in ROWS])))) == EXPECTED


@pytest.mark.parametrize(("name", "write"), [("a.jsonl", json_lines), ("a.parquet", parquet)])
def test_a_system_message_may_be_there_or_not(save, name, write):
    assert gist(read(save(name, write(CHATS)))) == EXPECTED


def test_a_chat_that_ends_with_the_user_has_no_label(save):
    chat = {"messages": [*turns("Hi", "Hello"), {"role": "user", "content": "It is late"}]}
    assert gist(read(save("a.jsonl", json_lines([*CHATS, chat]))))[-1] == ("Hi\nIt is late", None)


def test_a_position_that_different_speakers_have_is_refused(save):
    with pytest.raises(StreamclfError, match=r"'assistant' or 'user'.*Without --text-field"):
        read(save("a.jsonl", json_lines(CHATS)), text_fields=("messages.1.content",))
