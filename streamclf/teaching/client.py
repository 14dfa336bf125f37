"""Asks an OpenAI-compatible server about one document."""

import asyncio
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Protocol

import msgspec
import openai
from msgspec import Struct

from streamclf.errors import StreamclfError
from streamclf.teaching.settings import LONGEST_PERIOD, TeacherSettings

TIMEOUT = 60.0
LONGEST_TEXT = 4000
"""The characters of a document that are sent."""

_REFUSED_REQUEST = 400, 413, 422
_MOST_REFUSALS = 4
"""More refusals in a row are the server's fault, and not the documents'."""
_REMEDIES = {
    401: "It does not accept the key. Check --teacher-key.",
    403: "The key may not use this model. Check --teacher-key and --teacher-model.",
    404: "It has no such model or path. Check --teacher-model, and that --teacher-url ends in /v1.",
    **dict.fromkeys(_REFUSED_REQUEST, "It refuses. Check --teacher-model, and the account."),
    **dict.fromkeys((301, 302, 307, 308), "Give --teacher-url the address that it redirects to."),
}


class TeacherError(StreamclfError):
    """A request failed. The server's own words are left out: they may quote the key or the text."""

    def __init__(self, cause: str, retry_after: float = 0.0, lasting: bool = False) -> None:
        """A `lasting` fault needs a change of the settings."""
        super().__init__(cause)
        self.retry_after, self.lasting = retry_after, lasting


class Request(Protocol):
    """What the server is asked to do with a text."""

    def instructions(self) -> str: ...

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of an answer."""


class Reply(NamedTuple):
    text: str
    tokens: dict[str, int]


class _Message(Struct):
    content: str | None = None


class _Choice(Struct):
    message: _Message


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(Struct):
    """The part of a response that is used. The client itself checks no response's shape."""

    choices: list[_Choice]
    usage: _Usage | None = None


class TeacherClient:
    """Makes one request for each `ask`, so that the caller can count every one."""

    def __init__(self, settings: TeacherSettings) -> None:
        assert settings.teacher_url
        self._url, self._model = settings.teacher_url, settings.teacher_model
        # Left to itself, the client would send OPENAI_API_KEY and its kin to any server.
        self._client = openai.AsyncOpenAI(
            base_url=self._url,
            api_key=settings.teacher_key or "none",
            default_headers=dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], openai.omit),  # type: ignore[arg-type]
            max_retries=0,
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
        )
        self._constrained, self._has_answered, self._refusals = True, False, 0

    async def close(self) -> None:
        await self._client.close()

    async def ask(self, prompt: Request, text: str) -> Reply:
        """The reply is empty if the server refuses this very document."""
        try:
            async with asyncio.timeout(TIMEOUT):
                completion = msgspec.json.decode(await self._post(prompt, text), type=_Completion)
        except openai.APIStatusError as error:
            if error.status_code in _REFUSED_REQUEST and self._has_answered:
                self._refusals += 1
                if self._refusals <= _MOST_REFUSALS:
                    return Reply("", {})
            raise self._failure(error) from None
        except (TimeoutError, openai.APITimeoutError):
            raise self._error(f"gave no answer within {TIMEOUT:g} s.") from None
        except openai.APIError:
            raise self._error("cannot be reached.") from None
        except (ValueError, RecursionError):
            raise self._error("answered with no chat completion. Check --teacher-url.") from None
        self._has_answered, self._refusals, usage = True, 0, completion.usage or _Usage()
        tokens = {"prompt": usage.prompt_tokens or 0, "completion": usage.completion_tokens or 0}
        return Reply("".join(each.message.content or "" for each in completion.choices[:1]), tokens)

    async def _post(self, prompt: Request, text: str) -> bytes:
        schema = {"name": "label", "strict": True, "schema": prompt.schema()}
        constraints: dict[str, Any] = {
            "temperature": 0,
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        response = await self._client.chat.completions.with_raw_response.create(
            model=self._model,
            messages=[
                {"role": "system", "content": prompt.instructions()},
                {"role": "user", "content": text[:LONGEST_TEXT]},
            ],
            **(constraints if self._constrained else {}),
        )
        return bytes(response.content)

    def _failure(self, error: openai.APIStatusError) -> TeacherError:
        code, remedy = error.status_code, _REMEDIES.get(error.status_code)
        if code in _REFUSED_REQUEST and not self._has_answered:
            # Some servers take no schema, and some models no temperature, so try the other way.
            self._constrained = not self._constrained
            remedy = remedy if self._constrained else None
        wait = _seconds_to_wait(error.response.headers.get("Retry-After", ""))
        return self._error(f"answered {code}. {remedy or ''}".strip(), wait, remedy is not None)

    def _error(self, what: str, retry_after: float = 0.0, lasting: bool = False) -> TeacherError:
        return TeacherError(f"The teacher at {self._url} {what}", retry_after, lasting)


def _seconds_to_wait(retry_after: str) -> float:
    """The header holds either seconds or a date."""
    for parse in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        with suppress(ValueError):
            return min(max(0.0, parse(retry_after)), LONGEST_PERIOD)
    return 0.0
