"""The settings of the commands that use Kafka."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from streamclf.errors import SettingsError

Role = Literal["documents", "labels", "predictions", "metrics", "rejected", "journal", "model"]
ROLES: tuple[Role, ...] = get_args(Role)

_FILE = {"metavar": "FILE"}
_TEXT = {"metavar": "TEXT"}
_ADDRESSES = r"^[^\s,/@]+( *, *[^\s,/@]+)*$"
_TOPIC = Meta(pattern=r"^[A-Za-z0-9._-]{1,200}\Z")


class ConnectionSettings(Struct, frozen=True):
    brokers: Annotated[
        str,
        Meta(
            pattern=_ADDRESSES,
            description="Brokers to connect to, with commas between them.",
            extra={"metavar": "HOST:PORT"},
        ),
    ]
    connect_timeout: Annotated[
        float,
        Meta(
            gt=0,
            description="How long to keep trying the brokers at start.",
            extra={"metavar": "DURATION"},
        ),
    ] = 60.0
    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None,
        Meta(description="By default SASL_SSL with a user name, and SSL with a certificate."),
    ] = None
    sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"],
        Meta(description="How the user name and password are checked."),
    ] = "PLAIN"
    sasl_username: Annotated[str | None, Meta(description="The user to sign in as.")] = None
    sasl_password: Annotated[
        str | None,
        Meta(description="The user's password. Prefer STREAMCLF_SASL_PASSWORD.", extra=_TEXT),
    ] = None
    ssl_cafile: Annotated[
        Path | None, Meta(description="Certificates to trust, not the system's.", extra=_FILE)
    ] = None
    ssl_certfile: Annotated[
        Path | None, Meta(description="This client's certificate.", extra=_FILE)
    ] = None
    ssl_keyfile: Annotated[
        Path | None, Meta(description="The key of this client's certificate.", extra=_FILE)
    ] = None
    ssl_password: Annotated[
        str | None,
        Meta(description="The key's password. Prefer STREAMCLF_SSL_PASSWORD.", extra=_TEXT),
    ] = None
    kafka_options: Annotated[
        dict[str, str],
        Meta(
            description="Another kafka-python setting, such as compression_type=zstd.",
            extra={"flag": "kafka-option"},
        ),
    ] = {}

    def __post_init__(self) -> None:
        signs_in = self.protocol.startswith("SASL")
        if {bool(self.sasl_username), bool(self.sasl_password)} != {signs_in}:
            raise SettingsError(
                "--sasl-username, --sasl-password and a --security-protocol with SASL go together."
            )

    def __repr__(self) -> str:
        """Without the passwords."""
        return f"ConnectionSettings(brokers={self.brokers!r}, ...)"

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.brokers.split(",")]

    @property
    def protocol(self) -> str:
        if self.security_protocol:
            return self.security_protocol
        if self.sasl_username:
            return "SASL_SSL"
        return "SSL" if self.ssl_cafile or self.ssl_certfile else "PLAINTEXT"


class OptionalConnectionSettings(ConnectionSettings, frozen=True):
    """For a command that can also work without Kafka."""

    brokers: Annotated[
        str,
        Meta(
            pattern=_ADDRESSES,
            description="The brokers of a live deployment, in place of --state.",
            extra={"metavar": "HOST:PORT"},
        ),
    ] = ""


class TopicSettings(Struct, frozen=True):
    name: Annotated[
        str, _TOPIC, Meta(description="The deployment: its group, and the prefix of its topics.")
    ] = "streamclf"
    documents_topic: Annotated[
        Annotated[str, _TOPIC] | None, Meta(description="An existing topic for NAME.documents.")
    ] = None
    labels_topic: Annotated[
        Annotated[str, _TOPIC] | None, Meta(description="An existing topic for NAME.labels.")
    ] = None
    predictions_topic: Annotated[
        Annotated[str, _TOPIC] | None, Meta(description="An existing topic for NAME.predictions.")
    ] = None
    metrics_topic: Annotated[
        Annotated[str, _TOPIC] | None, Meta(description="An existing topic for NAME.metrics.")
    ] = None
    rejected_topic: Annotated[
        Annotated[str, _TOPIC] | None, Meta(description="An existing topic for NAME.rejected.")
    ] = None
    journal_topic: Annotated[
        Annotated[str, _TOPIC] | None, Meta(description="An existing topic for NAME.journal.")
    ] = None
    model_topic: Annotated[
        Annotated[str, _TOPIC] | None, Meta(description="An existing topic for NAME.model.")
    ] = None
    partitions: Annotated[
        Annotated[int, Meta(ge=1, le=10_000)] | None,
        Meta(description="Partitions of the topics that are created. By default, the broker's."),
    ] = None

    def __post_init__(self) -> None:
        roles: dict[str, Role] = {}
        for role in ROLES:
            if (other := roles.setdefault(self.topic(role), role)) != role:
                raise SettingsError(
                    f"The topic {self.topic(role)} cannot hold both {other} and {role}. "
                    f"Give another --{other}-topic or --{role}-topic."
                )

    def topic(self, role: Role) -> str:
        return getattr(self, f"{role}_topic") or self.default_topic(role)

    def default_topic(self, role: Role) -> str:
        return f"{self.name}.{role}"


class RecordSettings(Struct, frozen=True):
    id_from_key: Annotated[
        bool, Meta(description="Take the Kafka key as the id of a message that has none.")
    ] = False
    accept_gaps: Annotated[
        bool, Meta(description="Go on although records that are needed are gone from Kafka.")
    ] = False


class ReadingSettings(RecordSettings, frozen=True):
    start_from: Annotated[
        str,
        Meta(
            description="Where a new deployment starts to read.",
            extra={"metavar": "earliest|latest|TIME"},
        ),
    ] = "earliest"
    forget_on_tombstone: Annotated[
        bool, Meta(description="Erase the document whose id is the key of a record with no value.")
    ] = False

    def __post_init__(self) -> None:
        self.start_time()

    def start_time(self) -> datetime | None:
        """The time that `start_from` names, in UTC unless it says otherwise."""
        if self.start_from in ("earliest", "latest"):
            return None
        try:
            time = datetime.fromisoformat(self.start_from)
        except ValueError:
            raise SettingsError(
                "--start-from must be earliest, latest, or a time such as 2026-05-01T09:30:00Z."
            ) from None
        return time if time.tzinfo else time.replace(tzinfo=UTC)


class ProbeSettings(Struct, frozen=True):
    stuck_after: Annotated[
        float,
        Meta(
            gt=0,
            description="How long the loop may make no progress before /healthz fails.",
            extra={"metavar": "DURATION"},
        ),
    ] = 180.0


class LearningSettings(Struct, frozen=True):
    learn_only: Annotated[
        bool, Meta(description="Answer nothing, and publish the model for `streamclf score`.")
    ] = False
    publish_every: Annotated[
        float,
        Meta(
            gt=0,
            description="With --learn-only, the time between models.",
            extra={"metavar": "DURATION"},
        ),
    ] = 30.0
    skip_documents: Annotated[
        bool,
        Meta(description="With --learn-only, read the labels alone. They must carry their text."),
    ] = False

    def __post_init__(self) -> None:
        if self.skip_documents and not self.learn_only:
            raise SettingsError("--skip-documents would leave them unanswered. Add --learn-only.")
