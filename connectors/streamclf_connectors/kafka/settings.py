"""The settings of the commands that use Kafka."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import replace

from streamclf.errors import SettingsError
from streamclf.messages import MessageSettings, Where
from streamclf.options import option

Role = Literal["documents", "labels", "predictions", "metrics", "rejected", "journal", "model"]
ROLES: tuple[Role, ...] = get_args(Role)

_ADDRESSES = r"^[^\s,/@]+( *, *[^\s,/@]+)*$"
_TOPIC = Meta(pattern=r"^[A-Za-z0-9._-]{1,200}\Z")
Topic = Annotated[str, _TOPIC]


class ConnectionSettings(Struct, frozen=True):
    brokers: Annotated[
        str,
        option("Brokers to connect to, with commas between them.", "HOST:PORT", pattern=_ADDRESSES),
    ]
    connect_timeout: Annotated[
        float, option("How long to keep trying the brokers at start.", "DURATION", gt=0)
    ] = 60.0
    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None,
        option("By default SASL_SSL with a sign-in, and SSL with a certificate."),
    ] = None
    sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"],
        option("How to sign in. --oauth-token-url implies OAUTHBEARER."),
    ] = "PLAIN"
    sasl_username: Annotated[str | None, option("The user to sign in as.")] = None
    sasl_password: Annotated[
        str | None, option("The user's password. Prefer STREAMCLF_SASL_PASSWORD.", "TEXT")
    ] = None
    oauth_token_url: Annotated[
        str | None, option("Sign in with a token from this OAuth endpoint.", "URL")
    ] = None
    oauth_client_id: Annotated[str | None, option("The client to ask as.")] = None
    oauth_client_secret: Annotated[
        str | None, option("Its secret. Prefer STREAMCLF_OAUTH_CLIENT_SECRET.", "TEXT")
    ] = None
    oauth_scope: Annotated[str | None, option("The scope to ask for.", "TEXT")] = None
    oauth_extensions: Annotated[
        dict[str, str],
        option(
            "Sent to the broker with the token, such as logicalCluster=lkc-1.",
            flag="oauth-extension",
        ),
    ] = {}
    oauth_cafile: Annotated[
        Path | None, option("Certificates to trust for the token endpoint.", "FILE")
    ] = None
    ssl_cafile: Annotated[
        Path | None, option("Certificates to trust, not the system's.", "FILE")
    ] = None
    ssl_certfile: Annotated[Path | None, option("This client's certificate.", "FILE")] = None
    ssl_keyfile: Annotated[Path | None, option("The key of this client's certificate.", "FILE")] = (
        None
    )
    ssl_password: Annotated[
        str | None, option("The key's password. Prefer STREAMCLF_SSL_PASSWORD.", "TEXT")
    ] = None
    kafka_options: Annotated[
        dict[str, str],
        option("Another kafka-python setting, such as compression_type=zstd.", flag="kafka-option"),
    ] = {}

    def __post_init__(self) -> None:
        signs_in = self.protocol.startswith("SASL")
        oauth = self.oauth_token_url, self.oauth_client_id, self.oauth_client_secret
        if any(oauth) or self.sasl_mechanism == "OAUTHBEARER":
            if not (self.oauth_token_url and signs_in) or self.sasl_username or self.sasl_password:
                raise SettingsError(
                    "OAuth takes --oauth-token-url and a --security-protocol with SASL, and no "
                    "--sasl-username or --sasl-password."
                )
        elif {bool(self.sasl_username), bool(self.sasl_password)} != {signs_in}:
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
        if self.sasl_username or self.oauth_token_url:
            return "SASL_SSL"
        return "SSL" if self.ssl_cafile or self.ssl_certfile else "PLAINTEXT"


class OptionalConnectionSettings(ConnectionSettings, frozen=True):
    """For a command that can also work without Kafka."""

    brokers: Annotated[
        str,
        option(
            "The brokers of a live deployment, in place of --state.",
            "HOST:PORT",
            pattern=_ADDRESSES,
        ),
    ] = ""


class TopicSettings(Struct, frozen=True):
    name: Annotated[
        str, _TOPIC, option("The deployment: its group, and the prefix of its topics.")
    ] = "streamclf"
    documents_topics: Annotated[
        tuple[Topic, ...], option("An existing topic for NAME.documents.")
    ] = ()
    labels_topic: Annotated[Topic | None, option("An existing topic for NAME.labels.")] = None
    predictions_topic: Annotated[
        Topic | None, option("An existing topic for NAME.predictions.")
    ] = None
    metrics_topic: Annotated[Topic | None, option("An existing topic for NAME.metrics.")] = None
    rejected_topic: Annotated[Topic | None, option("An existing topic for NAME.rejected.")] = None
    journal_topic: Annotated[Topic | None, option("An existing topic for NAME.journal.")] = None
    model_topic: Annotated[Topic | None, option("An existing topic for NAME.model.")] = None
    partitions: Annotated[
        Annotated[int, Meta(ge=1, le=10_000)] | None,
        option("Partitions of the topics that are created. By default, the broker's."),
    ] = None

    def __post_init__(self) -> None:
        roles: dict[str, Role] = {}
        for role in ROLES:
            for topic in self.of(role):
                if (other := roles.setdefault(topic, role)) != role:
                    instead = ", or use --labels-in-documents" * (role == "labels")
                    raise SettingsError(
                        f"The topic {topic} cannot hold both {other} and {role}. "
                        f"Give another --{other}-topic or --{role}-topic{instead}."
                    )

    def of(self, role: Role) -> list[str]:
        """Only documents may have several topics."""
        given = self.documents_topics if role == "documents" else [getattr(self, f"{role}_topic")]
        return list(dict.fromkeys(filter(None, given))) or [self.default_topic(role)]

    def topic(self, role: Role) -> str:
        return self.of(role)[0]

    def all(self) -> list[str]:
        return [topic for role in ROLES for topic in self.of(role)]

    def default_topic(self, role: Role) -> str:
        return f"{self.name}.{role}"


class RegistrySettings(Struct, frozen=True):
    schema_registry: Annotated[
        str | None, option("Read Avro, Protobuf and JSON Schema through this registry.", "URL")
    ] = None
    schema_registry_username: Annotated[
        str | None, option("The user or API key to sign in to the registry as.")
    ] = None
    schema_registry_password: Annotated[
        str | None, option("Its password. Prefer STREAMCLF_SCHEMA_REGISTRY_PASSWORD.", "TEXT")
    ] = None
    schema_registry_token: Annotated[
        str | None, option("A bearer token. Prefer STREAMCLF_SCHEMA_REGISTRY_TOKEN.", "TEXT")
    ] = None
    schema_registry_headers: Annotated[
        dict[str, str],
        option(
            "An HTTP header for the registry, such as target-sr-cluster=lsrc-1.",
            flag="schema-registry-header",
        ),
    ] = {}
    schema_registry_cafile: Annotated[
        Path | None, option("Certificates to trust for the registry.", "FILE")
    ] = None
    schema_registry_certfile: Annotated[
        Path | None, option("This client's certificate for the registry.", "FILE")
    ] = None
    schema_registry_keyfile: Annotated[
        Path | None, option("The key of that certificate.", "FILE")
    ] = None

    def __repr__(self) -> str:
        """Without the credentials, which the URL may hold too."""
        return "RegistrySettings(...)"


class OutputSettings(Struct, frozen=True):
    keep_key: Annotated[
        bool, option("Key each prediction as its document was keyed, not by id.")
    ] = False
    copy_headers: Annotated[bool, option("Give each prediction its document's headers.")] = False
    include_document: Annotated[
        bool, option("Put the incoming message in its prediction, under 'document'.")
    ] = False
    route: Annotated[
        str | None,
        option("Publish to each class's existing topic, such as 'tickets.{label}'.", "TEMPLATE"),
    ] = None
    review_topic: Annotated[
        Topic | None, option("An existing topic for the predictions that need review.")
    ] = None
    route_reviewed: Annotated[
        bool,
        option("Publish a document of --review-topic to its class's topic once it is labelled."),
    ] = False
    predictions_format: Annotated[
        Literal["json", "avro"], option("Avro takes --schema-registry.")
    ] = "json"

    def __post_init__(self) -> None:
        if self.route and not re.fullmatch(r"[\w.-]*\{label\}[\w.-]*", self.route, re.ASCII):
            raise SettingsError(
                "--route takes a topic's name with {label} in it, such as 'tickets.{label}'."
            )
        if self.route_reviewed and not (self.route and self.review_topic):
            raise SettingsError("--route-reviewed needs --route and --review-topic.")

    @property
    def routes(self) -> bool:
        return bool(self.route or self.review_topic)

    @property
    def passes_through(self) -> bool:
        return self.keep_key or self.copy_headers or self.include_document

    def check_for_scaling(self) -> None:
        """Raise if a learner or a scorer cannot follow these settings."""
        if self.route_reviewed:
            raise SettingsError(
                "--route-reviewed cannot work with scorers: a scorer sees no labels, and the "
                "learner does not know which documents went to review. Leave it out, or use one "
                "`streamclf run` without --learn-only."
            )

    def check(self, topics: TopicSettings, registry: RegistrySettings) -> None:
        if self.review_topic in topics.all() and self.review_topic != topics.topic("predictions"):
            raise SettingsError(f"--review-topic {self.review_topic} has another use already.")
        if self.predictions_format == "avro" and not registry.schema_registry:
            raise SettingsError("--predictions-format avro needs --schema-registry.")


class LabelFieldSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where labels keep their fields, if not where documents do. Journals save these."""

    labels_id_fields: Annotated[tuple[str, ...], option("For labels, in place of --id-field.")] = ()
    labels_label_fields: Annotated[
        tuple[str, ...],
        option("For labels, in place of --label-field. Where it is empty is no label."),
    ] = ()
    labels_text_fields: Annotated[
        tuple[str, ...], option("For labels, in place of --text-field.")
    ] = ()
    labels_time_field: Annotated[str | None, option("For labels, in place of --time-field.")] = None
    labels_labelled_by_field: Annotated[
        str | None, option("For labels, in place of --labelled-by-field.")
    ] = None
    labels_where: Annotated[
        tuple[str, ...], option("For labels, as --where is for documents.", "FIELD=VALUE")
    ] = ()
    labels_in_documents: Annotated[
        bool, option("Read what --where leaves out of the documents topics as labels.")
    ] = False

    def __post_init__(self) -> None:
        Where(self.labels_where, "--labels-where")

    def check(self, documents: MessageSettings) -> None:
        if self.labels_in_documents and not documents.where:
            raise SettingsError(
                "--labels-in-documents needs --where, to tell documents from labels."
            )

    def over(self, documents: MessageSettings) -> MessageSettings:
        """The settings that labels are read with."""
        named = self.labels_label_fields
        # A change feed has a row for every change, and most say nothing of the class.
        is_labelled = (f"{named[0]}!=",) if len(named) == 1 else ()
        return replace(
            documents,
            id_field=self.labels_id_fields or documents.id_fields,
            label_field=named or documents.label_fields,
            class_columns=() if named else documents.class_columns,
            text_fields=self.labels_text_fields or documents.text_fields,
            time_field=self.labels_time_field or documents.time_field,
            labelled_by_field=self.labels_labelled_by_field or documents.labelled_by_field,
            where=self.labels_where + is_labelled,
        )


class RecordSettings(Struct, frozen=True):
    id_from_key: Annotated[
        bool, option("Take the Kafka key as the id of a message that has none.")
    ] = False
    accept_gaps: Annotated[
        bool, option("Go on although records that are needed are gone from Kafka.")
    ] = False


class ReadingSettings(RecordSettings, frozen=True):
    start_from: Annotated[
        str, option("Where a new deployment starts to read.", "earliest|latest|TIME")
    ] = "earliest"
    forget_on_tombstone: Annotated[
        bool, option("Erase the document whose id is the key of a record with no value.")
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


class LearningSettings(Struct, frozen=True):
    learn_only: Annotated[
        bool, option("Answer nothing, and publish the model for `streamclf score`.")
    ] = False
    publish_every: Annotated[
        float, option("With --learn-only, the time between models.", "DURATION", gt=0)
    ] = 30.0
    skip_documents: Annotated[
        bool, option("With --learn-only, read the labels alone. They must carry their text.")
    ] = False

    def __post_init__(self) -> None:
        if self.skip_documents and not self.learn_only:
            raise SettingsError("--skip-documents would leave them unanswered. Add --learn-only.")
