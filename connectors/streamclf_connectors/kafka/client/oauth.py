"""Access tokens for SASL OAUTHBEARER, by the client credentials grant (RFC 6749, 4.4)."""

import logging
import math
import re
import time
from threading import Lock
from urllib.parse import quote_plus, urlencode

from kafka.errors import KafkaConnectionError
from kafka.net.sasl.oauth import AbstractTokenProvider

from streamclf.errors import SettingsError, StreamclfError
from streamclf_connectors.kafka.endpoint import Endpoint, tls_context
from streamclf_connectors.kafka.errors import RefusedError
from streamclf_connectors.kafka.settings import ConnectionSettings

log = logging.getLogger(__name__)

_RENEW_AT = 0.7
"""The share of a token's life at which to renew. The client signs in again from 0.85 on."""
_GIVE_UP_AT = 0.95
"""The share past which a broker might find the token expired, and refuse the sign-in."""
_UNSTATED_LIFE = 10.0
_RETRY_AFTER = 2.0
_REFUSALS = (400, 401, 403)


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """One token for all of a process's connections, renewed on demand."""

    def __init__(self, settings: ConnectionSettings) -> None:
        tls, url = tls_context("--oauth", settings.oauth_cafile), settings.oauth_token_url or ""
        self._endpoint = endpoint = Endpoint("The token endpoint", "--oauth-token-url", url, tls)
        client = settings.oauth_client_id or endpoint.user
        secret = settings.oauth_client_secret or endpoint.password
        if not (client and secret):
            raise SettingsError(
                "--oauth-token-url needs --oauth-client-id and --oauth-client-secret."
            )
        endpoint.sign_in(quote_plus(client), quote_plus(secret))
        scope = {"scope": settings.oauth_scope} if settings.oauth_scope else {}
        self._form = urlencode({"grant_type": "client_credentials", **scope}).encode()
        self._extensions = settings.oauth_extensions
        self._lock = Lock()
        self._token = ""
        self._renew_at = self._expires_at = -math.inf

    def current(self) -> str:
        """Return a valid token. While the endpoint fails, the last token serves until expiry."""
        with self._lock:
            if time.time() >= self._renew_at:
                try:
                    self._renew()
                except StreamclfError as error:
                    if time.time() >= self._expires_at:
                        raise
                    log.warning("%s The last token is still used.", error)
                    self._renew_at = min(time.time() + _RETRY_AFTER, self._expires_at)
            return self._token

    def token(self) -> str:
        """Return a token to the client, which takes a failure for a lost connection."""
        try:
            return self.current()
        except StreamclfError as error:
            raise KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def _renew(self) -> None:
        asked_at, form = time.time(), "application/x-www-form-urlencoded"
        status, body, _ = self._endpoint.request(body=self._form, kind=form)
        if status in _REFUSALS:
            # Only the error's code is shown, since its description may quote what was sent.
            code = re.fullmatch(
                r"(invalid|unauthorized|unsupported|access)_[a-z_]+", str(body.get("error"))
            )
            raise RefusedError(
                f"{self._endpoint.name} refused the sign-in ({code[0] if code else status}). "
                "Check --oauth-client-id, --oauth-client-secret and --oauth-scope."
            )
        if status != 200 or not isinstance(token := body.get("access_token"), str):
            raise self._endpoint.failure(f"gave no token (HTTP {status})")
        stated = str(body.get("expires_in"))
        life = float(stated) if re.fullmatch(r"\d+(\.\d+)?", stated) else _UNSTATED_LIFE
        self._token = token
        self._renew_at, self._expires_at = (
            asked_at + _RENEW_AT * life,
            asked_at + _GIVE_UP_AT * life,
        )
