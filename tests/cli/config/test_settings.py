import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamclf.cli.app import app
from streamclf.cli.config.setting import settings_of
from streamclf.cli.config.sources import SettingSources
from streamclf.errors import SettingsError
from streamclf.settings import LabelSettings


def emitted(cli, *arguments):
    return len(cli("demo", "--emit", *arguments).lines)


def setting(name):
    return next(each for each in app.settings() if each.name == name)


def test_a_flag_beats_a_variable_which_beats_the_file(cli, tmp_path, monkeypatch):
    (tmp_path / "a.toml").write_text("documents = 1")
    assert emitted(cli, "--config", "a.toml") == 1
    monkeypatch.setenv("STREAMCLF_DOCUMENTS", "2")
    assert emitted(cli, "--config", "a.toml") == 2
    assert emitted(cli, "--config", "a.toml", "--documents", 3) == 3


def test_a_variable_can_name_the_file(cli, tmp_path, monkeypatch):
    (tmp_path / "a.toml").write_text("documents = 4\nlog_level = 'ERROR'")
    monkeypatch.setenv("STREAMCLF_CONFIG", "a.toml")
    assert emitted(cli) == 4


def test_an_unknown_setting_is_an_error_that_suggests_the_nearest(cli, tmp_path, monkeypatch):
    (tmp_path / "a.toml").write_text("documnets = 1")
    assert "Did you mean documents?" in cli("demo", "--config", "a.toml", code=2).err
    assert "--documents" in cli("demo", "--documnets", 1, code=2).err
    monkeypatch.setenv("STREAMCLF_LEARNERS", "knn")
    assert "Did you mean STREAMCLF_LEARNER?" in cli("demo", code=2).err


@pytest.mark.parametrize("service", ["STREAMCLF", "STREAMCLF_LEARNER", "STREAMCLF_METRICS"])
def test_the_variables_that_kubernetes_sets_for_a_service_are_no_settings(
    service, cli, monkeypatch
):
    for name, value in {
        "SERVICE_HOST": "127.0.0.1",
        "SERVICE_PORT": "9464",
        "SERVICE_PORT_METRICS": "9464",
        "PORT": "tcp://127.0.0.1:9464",
        "PORT_9464_TCP": "tcp://127.0.0.1:9464",
        "PORT_9464_TCP_ADDR": "127.0.0.1",
        "PORT_9464_TCP_PORT": "9464",
        "PORT_9464_TCP_PROTO": "tcp",
    }.items():
        monkeypatch.setenv(f"{service}_{name}", value)
    assert emitted(cli, "--documents", 1) == 1
    assert SettingSources({"metrics-port": None}, None).value(setting("metrics-port")) is None
    monkeypatch.setenv("STREAMCLF_PORT", "9464")
    assert "STREAMCLF_PORT is not a setting" in cli("demo", code=2).err


def test_the_settings_of_other_commands_are_let_be(cli, tmp_path, monkeypatch):
    (tmp_path / "a.toml").write_text("documents = 1\nshuffle = 7")
    monkeypatch.setenv("STREAMCLF_BROKERS", "127.0.0.1:9092")
    assert emitted(cli, "--config", "a.toml") == 1


@pytest.mark.parametrize("value", ["0", "1.5", "true", "'many'", "[1]", "{a = 1}"])
def test_a_bad_value_is_refused_with_its_source_and_what_would_do(cli, tmp_path, value):
    (tmp_path / "a.toml").write_text(f"documents = {value}")
    message = cli("demo", "--config", "a.toml", code=2).err
    assert "a.toml: documents must be a whole number, at least 1." in message


@pytest.mark.parametrize("choice", ["sasl_ssl", "SASL_SSL"])
def test_a_choice_may_be_given_in_any_case(choice):
    assert setting("security-protocol").parse(choice, "--security-protocol") == "SASL_SSL"


def test_a_required_setting_is_asked_for(cli):
    assert "--state DIR is needed" in cli("inspect", code=2).err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_config_file_saved_on_windows_is_read(cli, tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes("# café\r\ndocuments = 2\r\n".encode(encoding))
    assert emitted(cli, "--config", "a.toml") == 2


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_a_config_file_in_another_encoding_is_refused_for_that(cli, tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes("# café\r\ndocuments = 2\r\n".encode(encoding))
    assert "Save it as UTF-8" in cli("demo", "--config", "a.toml", code=2).err


def test_a_missing_or_broken_config_file_is_named(cli, tmp_path):
    assert "a.toml cannot be read" in cli("demo", "--config", "a.toml", code=2).err
    (tmp_path / "a.toml").write_text("seed = 1\ndocuments: 2")
    assert "line 2" in cli("demo", "--config", "a.toml", code=2).err


def test_a_learner_keeps_its_commas_in_every_source(tmp_path, monkeypatch):
    specs = ("knn:k=5,window=20000", "winnow")
    config = tmp_path / "a.toml"
    config.write_text(f"learner = {list(specs)}")
    assert SettingSources({"learner": specs}, None).value(setting("learner")) == specs
    assert SettingSources({"learner": ()}, config).value(setting("learner")) == specs
    monkeypatch.setenv("STREAMCLF_LEARNER", " ".join(specs))
    assert SettingSources({"learner": ()}, None).value(setting("learner")) == specs


def test_tables_merge_and_a_bad_entry_is_not_repeated(tmp_path, monkeypatch):
    table = next(each for each in app.settings() if each.metavar == "KEY=VALUE")
    config = tmp_path / "a.toml"
    config.write_text(f"[{table.name}]\na = 1\nb = true")
    monkeypatch.setenv(table.variable, "c='x y=z'")
    merged = SettingSources({table.name: ("a=2",)}, config).value(table)
    assert merged == {"a": "2", "b": "true", "c": "x y=z"}
    with pytest.raises(SettingsError, match="KEY=VALUE") as refusal:
        table.parse(["hunter2"], table.flag)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "seconds"), [("250ms", 0.25), ("90", 90), ("1.5m", 90), ("7d", 604_800)]
)
def test_a_duration_takes_a_unit(text, seconds):
    assert settings_of(LabelSettings)[0].parse(text, "--retention") == seconds


@given(st.sampled_from(app.settings()), st.text() | st.floats() | st.integers() | st.booleans())
def test_any_value_is_either_taken_or_refused_by_name(each, value):
    try:
        outcome = each.parse(value, each.flag)
    except SettingsError as error:
        assert str(error).startswith(f"{each.flag} must be ")  # noqa: PT017
    else:
        assert outcome is not None
