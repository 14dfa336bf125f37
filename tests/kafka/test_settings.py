import pytest
from kafka import KafkaConsumer, KafkaProducer

from streamclf.errors import SettingsError
from streamclf_connectors.kafka.client.options import ClientOptions
from streamclf_connectors.kafka.settings import ConnectionSettings, ReadingSettings, TopicSettings


def options(client, **settings):
    return ClientOptions(ConnectionSettings("a:1, b:2", **settings)).of(client)


def test_a_password_travels_under_tls_unless_told_otherwise():
    signed_in = {"sasl_username": "me", "sasl_password": "hunter2"}
    assert options(KafkaConsumer, **signed_in)["security_protocol"] == "SASL_SSL"
    assert options(KafkaConsumer, **signed_in)["ssl_context"].check_hostname
    assert "hunter2" not in repr(ConnectionSettings("a:1", **signed_in))


@pytest.mark.parametrize(
    "half",
    [
        {"sasl_username": "me"},
        {"sasl_password": "hunter2"},
        {"security_protocol": "SASL_SSL"},
        {"security_protocol": "PLAINTEXT", "sasl_username": "me", "sasl_password": "hunter2"},
    ],
)
def test_half_a_sign_in_is_refused(half):
    with pytest.raises(SettingsError, match="go together"):
        ConnectionSettings("a:1", **half)


def test_an_option_reaches_the_clients_that_know_it_in_either_spelling():
    tuned = {"kafka_options": {"compression.type": "zstd", "request_timeout_ms": "20000"}}
    assert options(KafkaProducer, **tuned)["compression_type"] == "zstd"
    assert options(KafkaConsumer, **tuned)["request_timeout_ms"] == 20_000
    assert "compression_type" not in options(KafkaConsumer, **tuned)


@pytest.mark.parametrize(
    "key", ["isolation_level", "acks", "sasl_plain_password", "batch_size", "compression_type"]
)
def test_an_option_that_is_unsafe_or_wrong_is_refused_without_its_value(key):
    with pytest.raises(SettingsError, match=key) as refusal:
        options(KafkaProducer, kafka_options={key: "hunter2"})
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("flag", ["ssl-cafile", "ssl-certfile"])
def test_a_file_that_holds_no_certificate_is_named_at_once(flag, tmp_path):
    (tmp_path / "notes.txt").write_text("no certificate")
    with pytest.raises(SettingsError, match=f"--{flag} .*notes.txt"):
        options(KafkaConsumer, **{flag.replace("-", "_"): tmp_path / "notes.txt"})


def test_one_topic_cannot_be_both_input_and_output():
    with pytest.raises(SettingsError, match="both documents and predictions"):
        TopicSettings(predictions_topic="streamclf.documents")


def test_a_start_is_a_word_or_a_time_in_utc():
    assert ReadingSettings(start_from="1970-01-02").start_time().timestamp() == 86_400
    with pytest.raises(SettingsError, match="--start-from"):
        ReadingSettings(start_from="yesterday")
