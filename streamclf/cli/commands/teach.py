"""The `teach` command."""

from pathlib import Path
from typing import Annotated

import click
from msgspec import Struct
from msgspec.structs import replace

from streamclf.cli.app import command
from streamclf.cli.features import ClassSettings
from streamclf.errors import SettingsError
from streamclf.options import option
from streamclf.teaching.figures import TeacherFigures
from streamclf.teaching.settings import TeacherSettings


class TeachSettings(Struct, frozen=True):
    state: Annotated[Path, option("A state directory that no service holds.", "DIR")]


@command
def teach(options: TeachSettings, teacher: TeacherSettings, classes: ClassSettings) -> None:
    """Have an LLM label a state's waiting documents, the most useful first.

    It stops when the documents or the budget run out. Run it again to go on: no answer is paid
    for twice, even after a kill.
    """
    if not teacher.teacher_url:
        raise SettingsError("--teacher-url URL is needed: the base of an OpenAI-compatible API.")
    import asyncio

    from streamclf.cli.views.progress import progress_bar
    from streamclf.cli.views.summary import count
    from streamclf.examples.entries import WAITING
    from streamclf.service.recovery import editable_state
    from streamclf.teaching.archive import Archive
    from streamclf.teaching.backlog import MostUseful
    from streamclf.teaching.teacher import Teacher

    with editable_state(options.state) as state:
        rules, counts = state.task.rules, state.task.ledger.cursors.counts
        archive = Archive(state, replace(rules, classes=classes.read() or rules.classes))
        llm, waiting = Teacher(teacher, options.state, MostUseful), counts[WAITING]
        total = max(1, min(waiting, llm.figures.budget_left))
        with progress_bar(
            lambda: (min(total, sum(llm.figures.requests.values())), total),
            lambda: _tokens(llm.figures),
        ):
            asyncio.run(archive.teach(llm))
    figures, left = llm.figures, counts[WAITING]
    click.echo(
        f"The teacher labelled {count(waiting - left, 'document')}, for {_tokens(figures)}. "
        f"Still waiting: {left:,}."
    )
    if unusable := figures.requests["unusable"]:
        click.echo(f"{count(unusable, 'answer')} named no allowed class.")
    if left and not figures.budget_left:
        click.echo(f"The budget of {teacher.teacher_budget} is spent. --teacher-budget raises it.")


def _tokens(figures: TeacherFigures) -> str:
    return f"{sum(figures.tokens.values()):,} tokens"
