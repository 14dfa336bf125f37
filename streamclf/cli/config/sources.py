"""Where settings come from: flags, then STREAMCLF_* variables, then the config file."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from streamclf.cli.config.setting import VARIABLE_PREFIX, Setting
from streamclf.errors import SettingsError

CONFIG_VARIABLE = "STREAMCLF_CONFIG"
# The first names the file, and the test suite reads the others.
_NOT_SETTINGS = {CONFIG_VARIABLE, "STREAMCLF_CORPORA", "STREAMCLF_REQUIRE_ALL"}
# Kubernetes sets these for each Service whose name starts with streamclf. The last kind can have a
# setting's name, such as STREAMCLF_METRICS_PORT, and is told apart by its value.
_SERVICE_LINK = re.compile(
    r"\w+_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?)="
    r"|\w+_PORT=(tcp|udp|sctp)://"
)


class SettingSources:
    """The flags, variables and config file of one invocation."""

    def __init__(self, flags: Mapping[str, object], config: Path | None) -> None:
        self._flags = flags
        self._variables = {
            name: text
            for name, text in os.environ.items()
            if name.startswith(VARIABLE_PREFIX)
            and text
            and name not in _NOT_SETTINGS
            and not _SERVICE_LINK.match(f"{name}={text}")
        }
        self._config = config
        self._keys = _read_config(config) if config else {}

    def value(self, setting: Setting) -> Any | None:
        """Return the user's value, or None. Tables merge, so that a secret can stand apart."""
        values = [setting.parse(given, source) for given, source in self._given(setting)]
        if values and isinstance(values[0], dict):
            return {key: each for table in values for key, each in table.items()}
        return values[-1] if values else None

    def unknown(self, settings: Collection[Setting]) -> str | None:
        """A sentence about the first variable or key that is none of these settings."""
        variables = {setting.variable for setting in settings}
        for variable in sorted(self._variables.keys() - variables):
            return f"The variable {variable} is not a setting.{_hint(variable, variables)}"
        names = {setting.name for setting in settings}
        for key in sorted(self._keys.keys() - names):
            return f"{self._config}: {key} is not a setting.{_hint(key, names)}"
        return None

    def _given(self, setting: Setting) -> Iterator[tuple[object, str]]:
        """Each value with the name of its source, the weakest source first."""
        if setting.name in self._keys:
            yield self._keys[setting.name], f"{self._config}: {setting.name}"
        if setting.variable in self._variables:
            yield setting.split(self._variables[setting.variable]), setting.variable
        if self._flags[setting.name] not in (None, ()):
            yield self._flags[setting.name], setting.flag


def _read_config(path: Path) -> dict[str, object]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"The config file {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not in UTF-8, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    return {key.replace("_", "-"): value for key, value in table.items()}


def _hint(name: str, known: Collection[str]) -> str:
    stem = name.removeprefix(VARIABLE_PREFIX)
    stems = {each.removeprefix(VARIABLE_PREFIX): each for each in known}
    close = difflib.get_close_matches(stem, stems, n=1)
    return f" Did you mean {stems[close[0]]}?" if close else " --help lists the settings."
