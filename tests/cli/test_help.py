import re

import pytest
from click.testing import CliRunner

from streamclf.cli.app import app
from streamclf.cli.config.help import EVERYDAY
from tests.cli.flag_table import flag_table

COMMANDS = app.all_commands()


def shown(command, flag):
    result = CliRunner().invoke(app, [*command.split(), flag], terminal_width=78)
    assert result.exit_code == 0
    return result.output


def described(text):
    return re.findall(r"^  --([a-z-]+)", text.partition("\nEveryday:")[2], re.MULTILINE)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_is_short_names_every_flag_and_describes_those_that_are_needed(command):
    text, settings = shown(command, "--help"), COMMANDS[command].settings
    assert len(text.splitlines()) <= 100
    assert set(settings) <= set(re.findall(r"--([a-z-]+)", text))
    assert {name for name, each in settings.items() if each.field.required} <= set(described(text))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_full_help_describes_every_flag_once(command):
    expected = [*COMMANDS[command].settings, "config", "help-all"]
    assert sorted(described(shown(command, "--help-all"))) == sorted(expected)


def test_the_everyday_flags_come_first():
    assert described(shown("run", "--help"))[:3] == ["state", "brokers", "name"]


def test_every_everyday_flag_exists():
    assert set(EVERYDAY) <= {setting.name for setting in app.settings()}


def test_the_table_has_every_flag_and_a_shared_flag_once_with_its_default():
    table = flag_table()
    flags = re.findall(r"^- `--([a-z-]+)", table, re.MULTILINE)
    assert set(flags) == {"config", "help-all", *(setting.name for setting in app.settings())}
    [row] = re.findall(r"^- `--target-precision X`.*", table, re.MULTILINE)
    assert row.endswith("Default: 0.95.")
