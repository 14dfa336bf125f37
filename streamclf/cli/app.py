"""Finds the commands, and builds the settings of each from flags, variables and a file."""

import gc
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar, get_args, get_origin, get_type_hints

import click
from msgspec import Meta, Struct

from streamclf.cli import commands
from streamclf.cli.config.help import FlagGroup, heading_of, write_flags
from streamclf.cli.config.setting import Setting, settings_of
from streamclf.cli.config.sources import CONFIG_VARIABLE, SettingSources
from streamclf.cli.views.terminal import start_logging
from streamclf.errors import SettingsError

S = TypeVar("S", bound=Struct)

_CONFIG = click.Option(
    ["--config"],
    type=click.Path(path_type=Path),
    metavar="FILE.toml",
    envvar=CONFIG_VARIABLE,
    help="Settings, named as the flags are. STREAMCLF_* variables and flags override them.",
)


def _show_full_help(ctx: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked:
        ctx.meta["help_all"] = True
        click.echo(ctx.get_help())
        ctx.exit()


_HELP_ALL = click.Option(
    ["--help-all"],
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_full_help,
    help="Describe every flag.",
)


class GeneralSettings(Struct, frozen=True):
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        Meta(description="The lowest level that is logged.", extra={"metavar": "LEVEL"}),
    ] = "info"


@dataclass(frozen=True)
class Given(Generic[S]):
    """Settings, with the names of the fields that the user set."""

    settings: S
    fields: frozenset[str]

    def chosen(self) -> dict[str, Any]:
        """The values that the user set, by field."""
        return {name: getattr(self.settings, name) for name in self.fields}

    def agree_with(self, saved: S, where: object) -> S:
        """Return the settings saved in `where`. Raises if the user set any to another value."""
        for setting in settings_of(type(saved)):
            asked, held = (getattr(each, setting.field.name) for each in (self.settings, saved))
            same = set(asked) == set(held) if isinstance(asked, tuple) else asked == held
            if setting.field.name in self.fields and not same:
                raise SettingsError(
                    f"The model in {where} was made with {setting.spell(held)}, not "
                    f"{setting.spell(asked)}. Leave {setting.flag} out to go on with it, "
                    f"change it with `streamclf rebuild {setting.spell(asked)}`, "
                    "or use another --state."
                )
        return saved


class Command(click.Command):
    """A function whose parameters are click arguments, Structs of settings, or `Given[Struct]`.

    Each field of a Struct becomes a flag, and each Struct a group in the help, headed by the
    parameter's name. The short help describes the Structs of the command's own module.
    """

    def __init__(self, name: str, callback: Callable[..., None], **details: Any) -> None:
        super().__init__(name, callback=callback, **details)
        self._function = callback
        self._hints = {
            parameter: hint
            for parameter, hint in get_type_hints(callback).items()
            if isinstance(_struct_in(hint), type) and issubclass(_struct_in(hint), Struct)
        }
        self.settings: dict[str, Setting] = {}
        self._options: dict[str, click.Option] = {}
        self.groups: list[FlagGroup] = []
        for parameter, hint in {**self._hints, "general": GeneralSettings}.items():
            struct = _struct_in(hint)
            new = {
                each.name: each for each in settings_of(struct) if each.name not in self.settings
            }
            options = {name: setting.option() for name, setting in new.items()}
            self.settings |= new
            self._options |= options
            is_main = struct.__module__ in (callback.__module__, __name__)
            self.groups.append(FlagGroup(heading_of(parameter), options, is_main))
        self.groups[-1].options.update({"config": _CONFIG, "help-all": _HELP_ALL})
        self.params += [option for group in self.groups for option in group.options.values()]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_flags(self.groups, ctx, formatter, in_full="help_all" in ctx.meta)

    def invoke(self, ctx: click.Context) -> None:
        arguments = dict(ctx.params)
        flags = {name: arguments.pop(str(option.name)) for name, option in self._options.items()}
        sources = SettingSources(flags, arguments.pop("config"))
        # One file or environment may serve several commands, so their settings count as known.
        if sources.unknown(self.settings.values()) and (fault := sources.unknown(app.settings())):
            raise SettingsError(fault)
        start_logging(_gather(GeneralSettings, sources).settings.log_level)
        for parameter, hint in self._hints.items():
            given = _gather(_struct_in(hint), sources)
            arguments[parameter] = given if get_origin(hint) is Given else given.settings
        # A batch is thousands of short-lived objects, and few cycles. Looking for those after every
        # 700 objects, as Python would, takes a tenth of a replay's time.
        gc.set_threshold(100_000)
        self._function(**arguments)


def command(function: Callable[..., None]) -> Command:
    """Make a function the command of the same name. Its docstring is the help."""
    summary = (function.__doc__ or "").partition("\n")[0]
    return click.command(cls=Command, short_help=summary)(function)


def _struct_in(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Given else get_origin(hint) or hint


def _gather(struct: type[S], sources: SettingSources) -> Given[S]:
    values = {}
    for setting in settings_of(struct):
        if (value := sources.value(setting)) is not None:
            values[setting.field.name] = value
        elif setting.field.required:
            raise SettingsError(
                f"{setting.flag} {setting.metavar} is needed. {setting.description}"
            )
    return Given(struct(**values), frozenset(values))


class App(click.Group):
    """Every module in `commands` is a command or a group of commands, imported on demand."""

    def list_commands(self, ctx: click.Context | None = None) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in self.list_commands() else None

    def all_commands(self) -> dict[str, Command]:
        """Import every command, and return each by its full name, such as `labels undo`."""
        found = {name: _load(name) for name in self.list_commands()}
        for name, group in list(found.items()):
            found |= {f"{name} {sub}": each for sub, each in getattr(group, "commands", {}).items()}
        return {name: each for name, each in sorted(found.items()) if isinstance(each, Command)}

    def settings(self) -> list[Setting]:
        commands = self.all_commands().values()
        return [setting for each in commands for setting in each.settings.values()]


def _load(name: str) -> click.Command:
    found: click.Command = getattr(importlib.import_module(f"{commands.__name__}.{name}"), name)
    return found


app = App(
    help="Classify a stream of text, and learn from its labels as they come.",
    epilog="Start with `streamclf demo`. `streamclf COMMAND --help` lists a command's settings.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
click.version_option(package_name="streamclf", message="%(prog)s %(version)s")(app)
