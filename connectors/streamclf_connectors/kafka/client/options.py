"""Turns the connection settings into the keyword arguments of kafka-python's clients."""

import ssl
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from streamclf.errors import SettingsError
from streamclf_connectors.kafka.client.oauth import Tokens
from streamclf_connectors.kafka.endpoint import tls_context
from streamclf_connectors.kafka.settings import ConnectionSettings

_TUNABLE: dict[str, type] = {
    "batch_size": int,
    "bootstrap_timeout_ms": int,
    "client_dns_lookup": str,
    "client_id": str,
    "client_rack": str,
    "compression_type": str,
    "connections_max_idle_ms": int,
    "fetch_max_bytes": int,
    "fetch_max_wait_ms": int,
    "fetch_min_bytes": int,
    "heartbeat_interval_ms": int,
    "max_partition_fetch_bytes": int,
    "max_request_size": int,
    "metadata_max_age_ms": int,
    "proxy_url": str,
    "receive_buffer_bytes": int,
    "reconnect_backoff_max_ms": int,
    "reconnect_backoff_ms": int,
    "request_timeout_ms": int,
    "retry_backoff_ms": int,
    "send_buffer_bytes": int,
    "session_timeout_ms": int,
    "transaction_timeout_ms": int,
}
"""What --kafka-option may set. The rest have flags of their own, or would break a guarantee."""

_CODECS = ("gzip", "snappy", "lz4", "zstd")

_DEFAULTS = {
    "client_id": "streamclf",
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
    "bootstrap_timeout_ms": 5000,
    "request_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 1000,
    # Each transaction that follows close upon another is told to back off once.
    "retry_backoff_ms": 10,
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    # An offset that is out of range raises, where any other policy would skip records.
    "auto_offset_reset": "none",
    "enable_incremental_fetch_sessions": False,
    # The broker gathers a batch for us: it answers at 64 KB, or after 40 ms.
    "fetch_min_bytes": 1 << 16,
    "fetch_max_wait_ms": 40,
    "fetch_max_bytes": 16 << 20,
    "batch_size": 1 << 18,
    "linger_ms": 20,
    # A slow link keeps records queued for long. We give up after a silence instead.
    "delivery_timeout_ms": 3_600_000,
    # An open transaction stalls every read_committed reader of our topics.
    "transaction_timeout_ms": 10_000,
}

Client = type[KafkaAdminClient] | type[KafkaConsumer] | type[KafkaProducer]


class ClientOptions:
    def __init__(self, settings: ConnectionSettings) -> None:
        self._defaults = _DEFAULTS | {"bootstrap_servers": settings.addresses}
        self.tokens = Tokens(settings) if settings.oauth_token_url else None
        self._chosen = {
            "security_protocol": settings.protocol,
            "ssl_context": _tls(settings) if settings.protocol.endswith("SSL") else None,
            "sasl_mechanism": "OAUTHBEARER" if self.tokens else settings.sasl_mechanism,
            "sasl_oauth_token_provider": self.tokens,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.sasl_password,
            **dict(_tuned(key, text) for key, text in settings.kafka_options.items()),
        }

    def of(self, client: Client, **own: Any) -> dict[str, Any]:
        options = self._defaults | own | self._chosen
        return {key: value for key, value in options.items() if key in client.DEFAULT_CONFIG}


def _tuned(key: str, text: str) -> tuple[str, int | str]:
    key = key.replace(".", "_").replace("-", "_")
    if key not in _TUNABLE:
        raise SettingsError(
            f"--kafka-option cannot set {key}. TLS and SASL have flags of their own, "
            f"and it can set: {', '.join(_TUNABLE)}."
        )
    if _TUNABLE[key] is int and not text.isdecimal():
        raise SettingsError(f"--kafka-option {key} must be a whole number.")
    if key == "compression_type" and text not in _CODECS:
        raise SettingsError(f"--kafka-option {key} must be one of {', '.join(_CODECS)}.")
    return key, _TUNABLE[key](text)


def _tls(settings: ConnectionSettings) -> ssl.SSLContext:
    certificate = settings.ssl_certfile, settings.ssl_keyfile, settings.ssl_password
    return tls_context("--ssl", settings.ssl_cafile, *certificate)
