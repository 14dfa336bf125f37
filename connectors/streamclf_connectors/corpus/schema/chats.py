"""Chats, as language models are tuned on: the user's turns are the text, the answer the label."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from streamclf.messages import Message, UnreadableError, nested_value, parse_message
from streamclf_connectors.corpus.file import FileError

_FIELDS = ("messages", "conversations", "conversation", "contents", "prompt", "completion")
_USERS, _ASSISTANTS = ("user", "human"), ("assistant", "gpt", "model")
_BY_POSITION = re.compile(rf"(?:{'|'.join(_FIELDS)})\.\d+(?=\.)")


def is_chat(message: Message) -> bool:
    return any(_role(turn) in _USERS for turn in _turns(message))


def chat_fields(message: Message, with_label: bool) -> Message:
    """Return a chat's `text`, and its `label` if the assistant has the last turn."""
    turns = _turns(message)
    if not any(asked := [_content(turn) for turn in turns if _role(turn) in _USERS]):
        return {}
    fields: Message = {"text": "\n".join(asked)}
    if with_label and _role(turns[-1]) in _ASSISTANTS:
        fields["label"] = _answer(_content(turns[-1]).strip())
    return fields


def check_positions(paths: Iterable[str], sample: Sequence[Message]) -> None:
    """A path such as `messages.1.content` must mean the same speaker in every chat."""
    for path in filter(None, map(_BY_POSITION.match, paths)):
        turns = (nested_value(message, path[0]) for message in sample)
        if len(roles := {_role(turn) for turn in turns if isinstance(turn, dict)} - {""}) > 1:
            raise FileError(
                f"{path[0]!r} is a turn of {' or '.join(map(repr, sorted(roles)))}, depending on "
                "the chat. Without --text-field and --label-field, the user's turns are the text "
                "and the assistant's last is the label."
            )


def _turns(message: Message) -> list[Message]:
    lists = (value for name in _FIELDS if isinstance(value := message.get(name), list))
    return [turn for turns in lists for turn in turns if isinstance(turn, dict)]


def _role(turn: Message) -> str:
    role = str(turn.get("role") or turn.get("from")).lower()
    return role if role in (*_USERS, *_ASSISTANTS, "system") else ""


def _content(turn: Message) -> str:
    """Return a turn's text, which may be spread over a list of parts."""
    content = turn.get("content") or turn.get("value") or turn.get("parts")
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str))


def _answer(content: str) -> object:
    """Return the label in an answer, which may be JSON, as in `{"team": "billing"}`."""
    if content.startswith("{"):
        with suppress(UnreadableError):
            [first, *others] = [*parse_message(content.encode()).values()] or [None]
            if not others and isinstance(first, str | list):
                return first
    return content
