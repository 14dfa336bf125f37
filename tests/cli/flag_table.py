"""Generates the reference's list of flags from the commands."""

import re
from collections import Counter, defaultdict

from streamclf.cli.app import app

_NOTES = re.compile(r" \[(repeatable)?(?:; )?(?:required|default: (.*))?\]$")


def flag_table() -> str:
    """Return Markdown with a section for each group of flags, and an item for each flag's meaning.

    A flag joins the first group that has it. The commands that most of a group's flags are for are
    named under the heading, and a flag's item names any difference.
    """
    commands = app.all_commands()
    takers, groups = defaultdict(dict), defaultdict(list)
    for name, command in sorted(commands.items(), key=lambda each: -len(each[1].settings)):
        for group in command.groups:
            for option in group.options.values():
                item, default = _item_and_default(option)
                if item not in takers:
                    groups[group.heading].append(item)
                takers[item][name] = default

    sections = []
    for heading, items in groups.items():
        [(usual, _)] = Counter(frozenset(takers[item]) for item in items).most_common(1)
        scope = "every command" if usual == set(commands) else _names(usual)
        lines = [
            item + _defaults(takers[item]) + _scope(set(takers[item]), usual) for item in items
        ]
        sections.append("\n".join([f"## {heading}", "", f"For {scope}.", "", *lines]))
    return "\n\n".join(sections) + "\n"


def _item_and_default(option):
    meaning, default = option.help, ""
    if notes := _NOTES.search(meaning):
        meaning = meaning[: notes.start()] + (" Repeatable." if notes[1] else "")
        default = notes[2] or ""
    flag = " ".join(filter(None, [option.opts[0], option.metavar]))
    return f"- `{flag}`: " + meaning.replace("*", r"\*"), default


def _defaults(by_command):
    """Return a sentence with the first command's default, and any defaults that differ."""
    usual = next(iter(by_command.values()))
    others = [f"{each or 'none'} in `{name}`" for name, each in by_command.items() if each != usual]
    said = "; ".join(filter(None, [usual, *others]))
    return f" Default: {said}." if said else ""


def _scope(commands, usual):
    if commands == usual:
        return ""
    if commands > usual:
        return f" Also for {_names(commands - usual)}."
    return f" Only for {_names(commands)}."


def _names(commands):
    return ", ".join(f"`{name}`" for name in sorted(commands))
