"""Requests to an HTTP service that answers in JSON: a Schema Registry or a token endpoint."""

import base64
import re
import ssl
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

import msgspec

from streamclf.errors import SettingsError
from streamclf_connectors.kafka.errors import EndpointError

_TIMEOUT = 5.0
_UNSTATED_WAIT, _LONGEST_WAIT = 2.0, 3600.0
"""Seconds to leave an endpoint alone that says it has too many requests."""
_URL = re.compile(r"(https?://)(?:(.*)@)?([!-?A-~]+)", re.IGNORECASE)


class Answer(NamedTuple):
    status: int
    body: dict[str, Any]
    """Empty unless it was a JSON object."""
    content: bytes


class Endpoint:
    """An HTTP service. No message shows its credentials, even if the URL holds them."""

    def __init__(self, title: str, flag: str, url: str, tls: ssl.SSLContext) -> None:
        try:
            if not (found := _URL.fullmatch(url.strip())):
                raise ValueError
            self._url = urlsplit(found[1] + found[3])
            if not self._url.hostname or self._url.port == 0:
                raise ValueError
        except ValueError:
            raise SettingsError(f"{flag} must be one URL, with http:// or https://.") from None
        self.name = f"{title} at {self._url.scheme}://{self._url.netloc}{self._url.path}"
        self.user, _, self.password = map(unquote, (found[2] or "").partition(":"))
        self.authorization = ""
        self.headers: dict[str, str] = {}
        self._flag = flag
        self._not_before = 0.0
        self._opener = build_opener(HTTPSHandler(context=tls), _NoRedirects)

    def sign_in(self, user: str, password: str) -> None:
        self.authorization = f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"

    def request(
        self, path: str = "", query: str = "", body: bytes | None = None, kind: str = ""
    ) -> Answer:
        """A GET, or with a body a POST. Raises EndpointError for no answer, or one to wait."""
        self._respect_wait()
        url = self._url._replace(
            path=self._url.path.rstrip("/") + path if path else self._url.path,
            query="&".join(filter(None, [self._url.query, query])),
        )
        headers = {"Authorization": self.authorization, "Content-Type": kind, **self.headers}
        request = Request(url.geturl(), body, {key: each for key, each in headers.items() if each})
        try:
            try:
                response = self._opener.open(request, timeout=_TIMEOUT)
            except HTTPError as refusal:
                response = refusal
            with response:
                status, content = response.status, response.read()
        except OSError as error:
            raise self.failure(f"cannot be reached ({getattr(error, 'reason', error)})") from None
        except (HTTPException, ValueError) as error:  # Their text may quote the request.
            raise self.failure(f"cannot be reached ({type(error).__name__})") from None
        stated = response.headers.get("Retry-After")
        if status == 429 or (status == 503 and stated):
            self._not_before = time.monotonic() + min(_seconds_in(stated or ""), _LONGEST_WAIT)
            self._respect_wait()
        with suppress(ValueError, RecursionError):
            return Answer(status, msgspec.json.decode(content, type=dict[str, Any]), content)
        return Answer(status, {}, content.strip())

    def failure(self, what: str) -> EndpointError:
        return EndpointError(f"{self.name} {what}.", self._flag)

    def _respect_wait(self) -> None:
        if (seconds := self._not_before - time.monotonic()) > 0:
            message = f"{self.name} is overloaded, and asks for a wait of {seconds:.0f} s."
            raise EndpointError(message, self._flag, seconds)


def _seconds_in(retry_after: str) -> float:
    """The header holds a number of seconds, or a date."""
    with suppress(ValueError):
        if retry_after.strip().isdecimal():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return _UNSTATED_WAIT


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the credentials to another host."""

    def redirect_request(self, *_: Any) -> None:
        return None


def tls_context(
    prefix: str,
    cafile: Path | None,
    certfile: Path | None = None,
    keyfile: Path | None = None,
    password: str | None = None,
) -> ssl.SSLContext:
    """Loaded once, so that a bad file is an error at start. `prefix` is that of the flags."""
    try:
        context = ssl.create_default_context(cafile=cafile)
    except OSError as error:
        raise SettingsError(f"Cannot use {prefix}-cafile {cafile}: {error}.") from None
    try:
        if certfile:
            context.load_cert_chain(certfile, keyfile, password or "")
    except OSError as error:
        raise SettingsError(
            f"Cannot use {prefix}-certfile {certfile}: {error}. "
            f"Check it, {prefix}-keyfile and --ssl-password."
        ) from None
    return context
